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

/* Not strtod, whose decimal point is the application's locale's. */
bool ebb_parse_size(const char *text, uint64_t *out_bytes) {
    static const char *const units[] = {"",    "b", "bytes", "k",   "kb", "kib", "m",   "mb",
                                        "mib", "g", "gb",    "gib", "t",  "tb",  "tib", NULL};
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
    uint64_t unit = 0;
    if (!find_word(text + strspn(text, " \t"), units, &unit) || (has_point && unit < 3)) {
        return false;
    }
    const double bytes = ((double)whole + fraction) * (double)((uint64_t)1 << (10 * (unit / 3)));
    *out_bytes = bytes < 0x1p62 ? (uint64_t)bytes : 0;
    return bytes < 0x1p62;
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

bool ebb_list_next(ebb_list *list) {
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

int ebb_list_position(const char *text, const char *item) {
    int position = 0;
    for (ebb_list list = {.rest = text}; ebb_list_next(&list); position++) {
        if (strcmp(list.item, item) == 0) {
            return position;
        }
    }
    return -1;
}
