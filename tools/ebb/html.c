#include "tools/ebb/html.h"

#include <stdarg.h>
#include <string.h>

enum { LONGEST_TEXT = 1200 };

/* A class for each purpose sets its colour. */
static const char style[] =
    ":root{color-scheme:light dark;--page:#f5f6f8;--card:#fff;--ink:#1b2330;--soft:#5d6879;"
    "--rule:#e3e6eb;--alarm:#c92a3a}\n"
    "@media(prefers-color-scheme:dark){:root{--page:#12161c;--card:#1b212a;--ink:#e6eaf0;"
    "--soft:#9aa5b5;--rule:#2d3541;--alarm:#ff7b86}}\n"
    ".metadata{--colour:#8d97a6}.weights{--colour:#a9c2e0}.cache{--colour:#a083d4}"
    ".activations{--colour:#1f9e9a}.workspace{--colour:#f0a63c}\n"
    "body{margin:0 auto;padding:28px 20px;max-width:1040px;background:var(--page);"
    "color:var(--ink);font:15px/1.5 system-ui,sans-serif;overflow-wrap:anywhere}\n"
    "h1{margin:0 0 18px;font-size:26px;line-height:1.2}h2{margin:0;font-size:17px}\n"
    "p{margin:2px 0 10px;color:var(--soft)}.alarm{color:var(--alarm);font-weight:600}\n"
    "section,.tiles div{background:var(--card);border:1px solid var(--rule);border-radius:10px}\n"
    "section{margin:14px 0;padding:16px 20px;overflow-x:auto}\n"
    ".tiles{display:grid;gap:14px;grid-template-columns:repeat(auto-fit,minmax(180px,1fr));"
    "margin:14px 0}\n"
    ".tiles div{padding:12px 16px}.tiles b{display:block;font-size:24px}\n"
    "small{color:var(--soft);font-size:13px}.tiles small{display:block}\n"
    "table{width:100%;border-collapse:collapse;font-size:14px}\n"
    "th{color:var(--soft);font-weight:500;white-space:nowrap}\n"
    "th,td{padding:5px 14px 5px 0;border-bottom:1px solid var(--rule);text-align:left}\n"
    "tr:last-child td{border:0}.word{white-space:nowrap}\n"
    ".number{text-align:right;white-space:nowrap;width:1%;font-variant-numeric:tabular-nums}\n"
    ".bar{width:14%}.bar i{display:block;height:9px;border-radius:2px;background:var(--colour)}\n"
    ".legend{display:flex;flex-wrap:wrap;gap:2px 18px;font-size:13px}\n"
    ".legend span:before{content:'';display:inline-block;width:12px;height:12px;margin-right:6px;"
    "vertical-align:-1px;border-radius:3px;background:var(--colour)}\n"
    ".legend .resident:before,.legend .limit:before{height:0;width:18px;vertical-align:4px;"
    "border-radius:0;border-top:2px solid var(--ink)}\n"
    ".legend .limit:before{border-top:2px dashed var(--alarm)}\n"
    "figure{margin:14px 10px 50px 58px}figure>svg{display:block;width:100%;overflow:visible}\n"
    "svg text{fill:var(--soft);font-size:12px}\n"
    "path{fill:var(--colour)}line{stroke:var(--rule)}\n"
    "path.resident{fill:none;stroke:var(--ink);stroke-width:1.5;stroke-linejoin:round;"
    "vector-effect:non-scaling-stroke}\n"
    "line.limit{stroke:var(--alarm);stroke-width:1.5;stroke-dasharray:6 4}\n"
    "circle{fill:var(--card);stroke:var(--ink);stroke-width:1.5;pointer-events:none}\n"
    "rect{fill:var(--ink);opacity:0}rect:hover{opacity:.15}\n"
    "@media(max-width:720px){body{padding:16px 10px}section{padding:12px}.tiles b{font-size:20px}"
    ".tiles{grid-template-columns:1fr 1fr}table{font-size:13px}th,td{padding-right:8px}"
    ".extra{display:none}}\n";

EBB_PRINTF(2, 0) static void write_text(FILE *page, const char *format, va_list values) {
    char text[LONGEST_TEXT];
    vsnprintf(text, sizeof text, format, values);
    text_make_printable(text);
    for (const char *at = text; *at; at++) {
        if (strchr("<>&\"'", *at)) {
            fprintf(page, "&#%d;", *at);
        } else {
            fputc(*at, page);
        }
    }
}

void html_element(FILE *page, const char *opening, const char *format, ...) {
    va_list values;
    va_start(values, format);
    fprintf(page, "<%s>", opening);
    write_text(page, format, values);
    fprintf(page, "</%.*s>", (int)strcspn(opening, " "), opening);
    va_end(values);
}

void html_begin(FILE *page, const char *command_name, const char *model_path) {
    const char *slash = strrchr(model_path, '/');
    const char *name = slash ? slash + 1 : model_path;
    fputs("<!DOCTYPE html>\n<html lang=en><head><meta charset=utf-8>\n"
          "<meta name=viewport content=\"width=device-width,initial-scale=1\">\n"
          "<meta http-equiv=Content-Security-Policy "
          "content=\"default-src 'none';style-src 'unsafe-inline'\">\n",
          page);
    html_element(page, "title", "ebb %s %s", command_name, name);
    fprintf(page, "\n<style>\n%s</style></head><body>\n", style);
    html_element(page, "small", "ebb %s", command_name);
    html_element(page, "h1", "%s", name);
}

void html_end(FILE *page) {
    html_element(page, "small", "Ebb %s", ebb_version());
    fputs("</body></html>\n", page);
}

void html_tile(FILE *page, const char *title, const char *figure, const char *note_format, ...) {
    fputs("\n<div>", page);
    html_element(page, "small", "%s", title);
    html_element(page, "b", "%s", figure);
    va_list values;
    va_start(values, note_format);
    fputs("<small>", page);
    write_text(page, note_format, values);
    fputs("</small></div>", page);
    va_end(values);
}

void html_table_begin(FILE *page, const char *const *headings) {
    fputs("\n<table><tr>", page);
    for (; *headings; headings++) {
        const bool right = **headings == '>';
        const bool extra = **headings == '?';
        const char *opening = extra ? "th class=extra" : "th";
        html_element(page, right ? "th class=number" : opening, "%s", *headings + (right || extra));
    }
}

void html_table_end(FILE *page) {
    fputs("</table>\n", page);
}

void html_bar_cell(FILE *page, const char *purpose, double part, double whole) {
    fprintf(page, "<td class=\"bar extra\"><i class=%s style=\"width:%.1f%%\"></i></td>", purpose,
            whole > 0 ? 100 * part / whole : 0);
}
