/* The letters of a recipe, and its sums of products such as 2*c+1. */
#ifndef EBB_TOOLS_CONFORM_SIZES_H
#define EBB_TOOLS_CONFORM_SIZES_H

#include "tools/ebb/text.h"

enum { MOST_NUMBERS = 2 * EBB_MAX_RANK };

typedef struct sizes {
    int64_t of['z' - 'a' + 1];
} sizes;

sizes sizes_draw(uint64_t *random);
/* Makes zero the `nth` of the letters in the shapes of `text` that can be. False if it has fewer.
 */
bool sizes_make_empty(sizes *all, const char *text, size_t nth);

typedef struct number_list {
    size_t count;
    double at[MOST_NUMBERS];
    phrase names; /* for each, its sum if a model may leave that open, and then a comma */
} number_list;

/* Each moves `*cursor` past what it reads: a sum, and sums between brackets of any kind. */
double sizes_read(const sizes *all, const char **cursor);
number_list sizes_read_list(const sizes *all, const char **cursor);

#endif
