#include "tools/ebb/text.h"

#include <ctype.h>
#include <errno.h>
#include <locale.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

enum { LONGEST_LINE = 4096, LAST_CODE_POINT = 0x10FFFF };

void text_use_utf8(void) {
    setlocale(LC_CTYPE, "C.UTF-8"); /* NOLINT(concurrency-mt-unsafe): there is one thread yet */
}

static void replace_unless(int (*allowed)(wint_t), char *text) {
    const char *end = text + strlen(text);
    while (text < end) {
        mbstate_t state = {0};
        wchar_t character = 0;
        const size_t left = (size_t)(end - text);
        /* NOLINTNEXTLINE(concurrency-mt-unsafe): it is safe with a state of the caller's */
        const size_t length = mbrtowc(&character, text, left, &state);
        if (length <= left && allowed((wint_t)character)) {
            text += length;
        } else {
            *text++ = '?';
        }
    }
}

/* The C library also decodes numbers beyond Unicode. */
static int is_unicode(wint_t character) {
    return character <= LAST_CODE_POINT;
}

void text_make_valid(char *text) {
    replace_unless(is_unicode, text);
}

void text_make_printable(char *text) {
    replace_unless(iswprint, text);
}

EBB_PRINTF(2, 0) static void format_line(char *line, const char *format, va_list values) {
    vsnprintf(line, LONGEST_LINE, format, values);
    text_make_printable(line);
}

void print_line(const char *format, ...) {
    char line[LONGEST_LINE];
    va_list values;
    va_start(values, format);
    format_line(line, format, values);
    va_end(values);
    puts(line);
}

void print_blank_line(void) {
    putchar('\n');
}

void print_message(const char *kind, const char *format, ...) {
    char line[LONGEST_LINE];
    va_list values;
    va_start(values, format);
    format_line(line, format, values);
    va_end(values);
    fprintf(stderr, "ebb: %s: %s\n", kind, line);
}

void phrase_add(phrase *words, const char *format, ...) {
    const size_t used = strlen(words->text);
    va_list values;
    va_start(values, format);
    vsnprintf(words->text + used, sizeof words->text - used, format, values);
    va_end(values);
}

phrase bytes_phrase(uint64_t bytes) {
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB", "TiB"};
    double amount = (double)bytes;
    size_t unit = 0;
    for (; amount >= 1024 && unit + 1 < COUNT_OF(units); unit++) {
        amount /= 1024;
    }
    phrase words = {0};
    phrase_add(&words, "%.*f %s", unit > 0, amount, units[unit]);
    return words;
}

phrase errno_phrase(void) {
    char buffer[128];
    phrase words = {0};
    phrase_add(&words, "%s", strerror_r(errno, buffer, sizeof buffer));
    return words;
}

bool scan_number(const char **cursor, int64_t *out_number) {
    if (!isdigit((unsigned char)**cursor)) {
        return false;
    }
    char *end = NULL;
    errno = 0;
    *out_number = strtoll(*cursor, &end, 10);
    *cursor = end;
    return errno == 0;
}
