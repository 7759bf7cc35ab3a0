#include "api/values.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "ebb/plugin.h"

/* Returns how many digits it read, at most 15: so many are exact as a double too. */
static size_t read_digits(const char **text, uint64_t *out_number) {
    size_t count = 0;
    for (*out_number = 0; count < 15 && **text >= '0' && **text <= '9'; count++, ++*text) {
        *out_number = *out_number * 10 + (uint64_t)(**text - '0');
    }
    return count;
}

/* The position of `text` among words that end with NULL, in any letter case. */
static bool find_word(const char *text, const char *const *words, uint64_t *out_position) {
    for (*out_position = 0; words[*out_position]; ++*out_position) {
        if (strcasecmp(text, words[*out_position]) == 0) {
            return true;
        }
    }
    return false;
}

bool ebb_parse_count(const char *text, uint64_t *out_count) {
    return read_digits(&text, out_count) > 0 && *text == '\0';
}

typedef struct unit {
    const char *name; /* NULL ends a list */
    double size;
} unit;

/* A decimal number and a unit, which may be "" for a whole number. Not strtod, whose decimal point
 * is that of the application's locale. */
static bool parse_quantity(const char *text, const unit *units, uint64_t *out_amount) {
    uint64_t whole = 0;
    uint64_t digits = 0;
    if (read_digits(&text, &whole) == 0) {
        return false;
    }
    const bool has_point = *text == '.';
    text += has_point;
    size_t places = has_point ? read_digits(&text, &digits) : 0;
    double fraction = (double)digits;
    for (; places; places--) {
        fraction /= 10;
    }
    text += strspn(text, " \t");
    while (units->name && strcasecmp(text, units->name) != 0) {
        units++;
    }
    const double amount = ((double)whole + fraction) * units->size;
    const bool valid = units->name && !(has_point && units->size == 1) && amount < 0x1p62;
    *out_amount = valid ? (uint64_t)amount : 0;
    return valid;
}

bool ebb_parse_size(const char *text, uint64_t *out_bytes) {
    static const unit units[] = {{"", 1},       {"b", 1},       {"byte", 1},    {"bytes", 1},
                                 {"k", 0x1p10}, {"kb", 0x1p10}, {"ki", 0x1p10}, {"kib", 0x1p10},
                                 {"m", 0x1p20}, {"mb", 0x1p20}, {"mi", 0x1p20}, {"mib", 0x1p20},
                                 {"g", 0x1p30}, {"gb", 0x1p30}, {"gi", 0x1p30}, {"gib", 0x1p30},
                                 {"t", 0x1p40}, {"tb", 0x1p40}, {"ti", 0x1p40}, {"tib", 0x1p40},
                                 {NULL, 0}};
    return parse_quantity(text, units, out_bytes);
}

bool ebb_parse_duration(const char *text, uint64_t *out_nanoseconds) {
    static const unit units[] = {{"ms", 1e6}, {"s", 1e9}, {"min", 6e10}, {"h", 3.6e12}, {NULL, 0}};
    *out_nanoseconds = strcasecmp(text, "never") == 0 ? UINT64_MAX : 0;
    return *out_nanoseconds || strcmp(text, "0") == 0 ||
           parse_quantity(text, units, out_nanoseconds);
}

bool ebb_parse_limit(const char *text, uint64_t *out_bytes) {
    *out_bytes = 0;
    return strcasecmp(text, "none") == 0 || (ebb_parse_size(text, out_bytes) && *out_bytes > 0);
}

bool ebb_parse_switch(const char *text, uint64_t *out_on) {
    static const char *const words[] = {"no", "yes", "false", "true", "off", "on", "0", "1", NULL};
    const bool known = find_word(text, words, out_on);
    *out_on %= 2;
    return known;
}

bool ebb_parse_precision(const char *text, uint64_t *out_precision) {
    static const char *const words[] = {[EBB_PRECISION_FP32] = "fp32",
                                        [EBB_PRECISION_TF32] = "tf32",
                                        [EBB_PRECISION_BF16] = "bf16",
                                        [EBB_PRECISION_FP16] = "fp16",
                                        NULL};
    return find_word(text, words, out_precision);
}

bool ebb_items_next(ebb_items *list) {
    if (!list->rest) {
        return false;
    }
    const char *start = list->rest + strspn(list->rest, ", \t");
    size_t length = strcspn(start, ",");
    list->rest = start + length;
    while (length && (start[length - 1] == ' ' || start[length - 1] == '\t')) {
        length--;
    }
    snprintf(list->item, sizeof list->item, "%.*s", (int)length, start);
    return length > 0;
}

int ebb_items_position(const char *text, const char *item) {
    int position = 0;
    for (ebb_items list = {.rest = text}; ebb_items_next(&list); position++) {
        if (strcmp(list.item, item) == 0) {
            return position;
        }
    }
    return -1;
}
