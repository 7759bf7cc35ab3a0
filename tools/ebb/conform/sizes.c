#include "tools/ebb/conform/sizes.h"

#include <stdlib.h>
#include <string.h>

#include "tools/ebb/elements.h"

static const char CHANNELS[] = "cm";
static const char VARYING[] = "nbdhwlt"; /* between the requests of a real model */

static bool is_letter(char character) {
    return character >= 'a' && character <= 'z';
}

sizes sizes_draw(uint64_t *random) {
    static const struct {
        const char *letters;
        int64_t least, most;
    } ranges[] = {{"pq", 0, 1}, {"nbgjks", 1, 3}, {"d", 1, 4}, {"hw", 1, 12}, {"lt", 1, 70}};
    /* Around the widths of vectors, where kernels change their ways. */
    static const int64_t channels[] = {1, 2, 3, 4, 7, 8, 16, 17, 24, 32, 35};
    sizes all = {0};
    for (size_t i = 0; i < COUNT_OF(ranges); i++) {
        const uint64_t count = (uint64_t)(ranges[i].most - ranges[i].least + 1);
        for (const char *letter = ranges[i].letters; *letter; letter++) {
            all.of[*letter - 'a'] = ranges[i].least + (int64_t)(next_random(random) % count);
        }
    }
    for (const char *letter = CHANNELS; *letter; letter++) {
        all.of[*letter - 'a'] = channels[next_random(random) % COUNT_OF(channels)];
    }
    return all;
}

bool sizes_make_empty(sizes *all, const char *text, size_t nth) {
    bool seen[COUNT_OF(all->of)] = {0};
    for (bool inside = false; *text; text++) {
        inside = strchr("[{", *text) || (inside && !strchr("]}", *text));
        if (!inside || !(strchr(VARYING, *text) || strchr(CHANNELS, *text)) || seen[*text - 'a']) {
            continue;
        }
        seen[*text - 'a'] = true;
        if (nth-- == 0) {
            all->of[*text - 'a'] = 0;
            return true;
        }
    }
    return false;
}

static double read_factor(const sizes *all, const char **cursor) {
    if (**cursor == '-' || **cursor == '+') {
        const double sign = *(*cursor)++ == '-' ? -1 : 1;
        return sign * read_factor(all, cursor);
    }
    if (is_letter(**cursor)) {
        return (double)all->of[*(*cursor)++ - 'a'];
    }
    char *end = NULL;
    const double number = strtod(*cursor, &end);
    *cursor = end;
    return number;
}

double sizes_read(const sizes *all, const char **cursor) {
    double sum = 0;
    do {
        double product = read_factor(all, cursor);
        while (**cursor == '*') {
            ++*cursor;
            product *= read_factor(all, cursor);
        }
        sum += product;
    } while (**cursor == '+' || **cursor == '-');
    return sum;
}

number_list sizes_read_list(const sizes *all, const char **cursor) {
    number_list list = {0};
    ++*cursor;
    while (!strchr("]}>", **cursor) && list.count < MOST_NUMBERS) {
        const char *sum = *cursor;
        list.at[list.count++] = sizes_read(all, cursor);
        const int length = (int)(*cursor - sum);
        phrase_add(&list.names, "%.*s,", (int)strcspn(sum, VARYING) < length ? length : 0, sum);
        *cursor += **cursor == ',';
    }
    *cursor += **cursor != '\0';
    return list;
}
