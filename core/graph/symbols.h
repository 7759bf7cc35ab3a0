/* Names for dims that are unknown at load, so that passes can prove two of them equal.
 *
 * A symbol is a dim below EBB_UNKNOWN. Convolutions, poolings and whole-number scalings all have
 * the form floor((x * scale + offset) / divisor), which is kept in a canonical form: a strided 3x3
 * convolution and its strided 1x1 shortcut get the same symbol. */
#ifndef EBB_CORE_GRAPH_SYMBOLS_H
#define EBB_CORE_GRAPH_SYMBOLS_H

#include "core/memory/region.h"

typedef struct ebb_symbols {
    struct ebb_symbol *table; /* from the gate */
    uint32_t *buckets;
    uint32_t count;
    uint32_t capacity;
} ebb_symbols;

/* Makes room for `more` symbols, so that the two functions below cannot fail. Without room they
 * answer EBB_UNKNOWN, which is never wrong. */
EBB_MUST_CHECK ebb_status ebb_symbols_reserve(ebb_symbols *symbols, ebb_tag tag, size_t more,
                                              ebb_error *error);
void ebb_symbols_free(ebb_symbols *symbols);

/* A dim that is equal only to itself. */
int64_t ebb_symbol_new(ebb_symbols *symbols);

/* floor((dim * scale + offset) / divisor) for a negative `dim`, with scale and divisor above 0.
 * `symbols` may be NULL. */
int64_t ebb_symbol_affine(ebb_symbols *symbols, int64_t dim, int64_t scale, int64_t offset,
                          int64_t divisor);

#endif
