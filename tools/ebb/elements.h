/* A tensor's elements as numbers, whatever their type. */
#ifndef EBB_TOOLS_ELEMENTS_H
#define EBB_TOOLS_ELEMENTS_H

#include "tools/ebb/text.h"

typedef struct shape {
    size_t rank;
    int64_t dims[EBB_MAX_RANK];
} shape;

typedef struct elements {
    ebb_dtype dtype;
    void *data;
    size_t count;
} elements;

bool is_floating(ebb_dtype dtype);

elements elements_of(const ebb_tensor *tensor);
double element_get(elements all, size_t index);
/* For a type that is not floating, `value` must round to a number from 0 to 255 that it holds. */
void element_set(elements all, size_t index, double value);
/* Integers appear exactly, even those that a double cannot hold. */
phrase element_phrase(elements all, size_t index);

/* The SplitMix64 generator: the same numbers with every C library. */
uint64_t next_random(uint64_t *state);

/* Standard normal numbers, or for other types 0 and 1, which are valid as ids and masks alike.
 * Each `stream` of a seed is a different sequence. */
void elements_randomize(elements all, uint64_t seed, uint64_t stream);

#endif
