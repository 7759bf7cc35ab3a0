#include "tools/ebb/chart.h"

#include <math.h>

/* Shapes lie in a square of this side, which is stretched to the page's width. Text and marks are
 * placed by percentages around it, so they keep their size. */
enum { SIDE = 1000 };
enum { MOST_COLUMNS = 600, MOST_TICKS = 6 };
/* A limit that is further above the data would flatten it. */
enum { HIGHEST_LIMIT_FACTOR = 4 };

/* From the bottom: what stays put, then what moves. */
static const ebb_purpose layers[] = {EBB_PURPOSE_WEIGHTS, EBB_PURPOSE_METADATA, EBB_PURPOSE_CACHE,
                                     EBB_PURPOSE_ACTIVATIONS, EBB_PURPOSE_WORKSPACE};

typedef struct column {
    double end;
    double tops[COUNT_OF(layers)];
    double resident_bytes;
    size_t point;
} column;

typedef struct layout {
    column columns[MOST_COLUMNS];
    size_t count, peak;
    double most_position, most_bytes;
    bool has_resident, has_limit;
    bool has_purpose[EBB_MAX_PURPOSES];
} layout;

static double total_of(const column *shown) {
    return shown->tops[COUNT_OF(layers) - 1];
}

static column column_of(const chart *content, size_t first, size_t end) {
    column highest = {0};
    for (size_t i = first; i < end; i++) {
        const chart_point point = content->point_at(content->source, i);
        column stacked = {.point = i};
        for (size_t layer = 0; layer < COUNT_OF(layers); layer++) {
            stacked.tops[layer] =
                (layer ? stacked.tops[layer - 1] : 0) + point.purpose_bytes[layers[layer]];
        }
        const double resident = fmax(highest.resident_bytes, point.resident_bytes);
        if (i == first || total_of(&stacked) > total_of(&highest)) {
            highest = stacked;
        }
        highest.end = point.position;
        highest.resident_bytes = resident;
    }
    return highest;
}

static void lay_out(const chart *content, layout *plot) {
    plot->count = content->count < MOST_COLUMNS ? content->count : MOST_COLUMNS;
    for (size_t i = 0; i < plot->count; i++) {
        const column added = column_of(content, i * content->count / plot->count,
                                       (i + 1) * content->count / plot->count);
        plot->columns[i] = added;
        plot->peak = total_of(&added) > total_of(&plot->columns[plot->peak]) ? i : plot->peak;
        plot->most_position = fmax(added.end, 1e-6);
        plot->most_bytes = fmax(plot->most_bytes, fmax(total_of(&added), added.resident_bytes));
        plot->has_resident |= added.resident_bytes > 0;
        for (size_t layer = 0; layer < COUNT_OF(layers); layer++) {
            plot->has_purpose[layers[layer]] |=
                added.tops[layer] > (layer ? added.tops[layer - 1] : 0);
        }
    }
    plot->has_limit =
        content->limit_bytes > 0 && content->limit_bytes <= HIGHEST_LIMIT_FACTOR * plot->most_bytes;
    plot->most_bytes = 1.06 * fmax(plot->most_bytes, plot->has_limit ? content->limit_bytes : 1);
}

static double x_of(const layout *plot, double position) {
    return SIDE * position / plot->most_position;
}

static double y_of(const layout *plot, double bytes) {
    return SIDE - SIDE * bytes / plot->most_bytes;
}

static double left_of(const layout *plot, size_t index) {
    return x_of(plot, index ? plot->columns[index - 1].end : 0);
}

/* 1, 2 or 5 times a power of ten. */
static double tick_interval(double most) {
    const double least = most / MOST_TICKS;
    const double power = pow(10, floor(log10(least)));
    static const double factors[] = {1, 2, 5};
    for (size_t i = 0; i < COUNT_OF(factors); i++) {
        if (factors[i] * power >= least) {
            return factors[i] * power;
        }
    }
    return 10 * power;
}

static double percent(double coordinate) {
    return 100 * coordinate / SIDE;
}

static void draw_level(FILE *page, const char *kind, double y) {
    fprintf(page, "<line class=%s x2=100%% y1=%.2f%% y2=%.2f%% />\n", kind, percent(y), percent(y));
}

/* `placing` is attributes that set it off from the point. */
static void draw_label(FILE *page, double x, double y, const char *placing, const char *text) {
    phrase opening = {0};
    phrase_add(&opening, "text x=%.2f%% y=%.2f%% %s", percent(x), percent(y), placing);
    html_element(page, opening.text, "%s", text);
}

static void draw_axes(FILE *page, const chart *content, const layout *plot) {
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    const int power = (int)(log2(plot->most_bytes) / 10);
    const double unit = pow(1024, power);
    const double rise = tick_interval(plot->most_bytes / unit);
    for (int tick = 0; tick * rise * unit <= plot->most_bytes; tick++) {
        const double y = y_of(plot, tick * rise * unit);
        phrase size = {0};
        phrase_add(&size, "%g %s", tick * rise, units[power]);
        draw_level(page, "grid", y);
        draw_label(page, 0, y, "dx=-8 dy=4 text-anchor=end", tick ? size.text : "0");
    }
    const double stride = fmax(tick_interval(plot->most_position), content->whole_positions);
    for (int tick = 0; tick * stride <= plot->most_position; tick++) {
        phrase number = {0};
        phrase_add(&number, "%.10g", tick * stride);
        draw_label(page, x_of(plot, tick * stride), SIDE, "dy=18 text-anchor=middle", number.text);
    }
    draw_label(page, SIDE / 2.0, SIDE, "dy=36 text-anchor=middle", content->axis_title);
}

/* Each layer reaches down to the axis, and the lower ones are drawn over it. */
static void draw_layers(FILE *page, const layout *plot) {
    for (size_t layer = COUNT_OF(layers); layer-- > 0;) {
        fprintf(page, "\n<path class=%s d=\"M0 %d", ebb_purpose_name(layers[layer]), SIDE);
        for (size_t i = 0; i < plot->count; i++) {
            const column *shown = &plot->columns[i];
            fprintf(page, "V%.1fH%.1f", y_of(plot, shown->tops[layer]), x_of(plot, shown->end));
        }
        fprintf(page, "V%dZ\"/>", SIDE);
    }
}

static void draw_resident(FILE *page, const layout *plot) {
    fprintf(page, "\n<path class=resident d=\"M0 %.1f",
            y_of(plot, plot->columns[0].resident_bytes));
    for (size_t i = 0; i < plot->count; i++) {
        const column *shown = &plot->columns[i];
        fprintf(page, "V%.1fH%.1f", y_of(plot, shown->resident_bytes), x_of(plot, shown->end));
    }
    fputs("\"/>", page);
}

/* Browsers show an element's title under the pointer. */
static void draw_tips(FILE *page, const chart *content, const layout *plot) {
    for (size_t i = 0; i < plot->count; i++) {
        const column *shown = &plot->columns[i];
        const chart_point point = content->point_at(content->source, shown->point);
        phrase figures = bytes_phrase((uint64_t)total_of(shown));
        const char *separator = " =";
        for (size_t layer = 0; layer < COUNT_OF(layers); layer++) {
            if (plot->has_purpose[layers[layer]]) {
                phrase_add(&figures, "%s %s %s", separator, ebb_purpose_name(layers[layer]),
                           bytes_phrase((uint64_t)point.purpose_bytes[layers[layer]]).text);
                separator = ",";
            }
        }
        if (plot->has_resident) {
            phrase_add(&figures, "; resident %s",
                       bytes_phrase((uint64_t)shown->resident_bytes).text);
        }
        fprintf(page, "\n<rect x=%.1f width=%.1f height=%d>", left_of(plot, i),
                x_of(plot, shown->end) - left_of(plot, i), SIDE);
        html_element(page, "title", "%s: %s", point.label.text, figures.text);
        fputs("</rect>", page);
    }
}

static void draw_legend(FILE *page, const chart *content, const layout *plot) {
    fputs("<div class=legend>", page);
    for (ebb_purpose purpose = 0; ebb_purpose_name(purpose); purpose++) {
        const char *name = ebb_purpose_name(purpose);
        if (plot->has_purpose[purpose]) {
            fprintf(page, "<span class=%s>%s</span>", name, name);
        }
    }
    if (plot->has_resident) {
        html_element(page, "span class=resident", "resident");
    }
    const phrase limit = bytes_phrase((uint64_t)content->limit_bytes);
    if (plot->has_limit) {
        html_element(page, "span class=limit", "limit, %s", limit.text);
    } else if (content->limit_bytes > 0) {
        html_element(page, "small", "the limit, %s, is far above", limit.text);
    }
    fputs("</div>\n", page);
}

void chart_draw(FILE *page, const chart *content) {
    if (content->count == 0) {
        return;
    }
    layout plot = {0};
    lay_out(content, &plot);
    draw_legend(page, content, &plot);
    fputs("<figure><svg height=260 role=img aria-label=\"Memory by purpose\">\n", page);
    draw_axes(page, content, &plot);
    fprintf(page, "<svg viewBox=\"0 0 %d %d\" preserveAspectRatio=none>", SIDE, SIDE);
    draw_layers(page, &plot);
    if (plot.has_resident) {
        draw_resident(page, &plot);
    }
    draw_tips(page, content, &plot);
    fputs("</svg>\n", page);
    if (plot.has_limit) {
        draw_level(page, "limit", y_of(&plot, content->limit_bytes));
    }
    const column *peak = &plot.columns[plot.peak];
    fprintf(page, "<circle cx=%.2f%% cy=%.2f%% r=4 /></svg></figure>\n",
            percent((left_of(&plot, plot.peak) + x_of(&plot, peak->end)) / 2),
            percent(y_of(&plot, total_of(peak))));
}
