/* Finds the first few of many elements, in order, in memory that the caller gives. Equal elements
 * keep the order of their indices. */
#ifndef EBB_PLUGINS_REF_RANKING_H
#define EBB_PLUGINS_REF_RANKING_H

#include "plugins/ref/values.h"

typedef struct ref_ranked {
    uint64_t key;
    int64_t index;
} ref_ranked;

typedef struct ref_ranking {
    ref_ranked *entries;
    int64_t capacity;
    int64_t count;
    /* Optional: orders two indices whose keys are equal, with memcmp's signs. */
    int (*compare)(const void *context, int64_t left, int64_t right);
    const void *context;
} ref_ranking;

#define REF_NAN_KEY UINT64_MAX

/* Numbers that rise with the elements, of any type. The two zeros are equal, and so are all NaNs,
 * which come last. `count` is a block at most. */
void ref_order_keys(uint64_t *out_keys, ref_span elements, int64_t count);

/* Keeps the entry if there is room, or else in place of the last if it comes before that. */
void ref_ranking_offer(ref_ranking *ranking, ref_ranked entry);

/* Offers each element under its place in the span. */
void ref_ranking_offer_all(ref_ranking *ranking, ref_span elements, int64_t count, bool descending);

/* Puts the entries in order. None can be offered afterwards. */
void ref_ranking_sort(ref_ranking *ranking);

#endif
