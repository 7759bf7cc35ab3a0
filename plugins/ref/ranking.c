/* The entries are a heap with the last on top. The C library's sort may allocate. */
#include "plugins/ref/ranking.h"

#include <math.h>

#define SIGN_BIT (UINT64_C(1) << 63)

static uint64_t real_key(double value) {
    uint64_t bits = ((ref_element){.float64 = value == 0 ? 0 : value}).bits64;
    return isnan(value) ? REF_NAN_KEY : bits & SIGN_BIT ? ~bits : bits | SIGN_BIT;
}

void ref_order_keys(uint64_t *out_keys, ref_span elements, int64_t count) {
    ebb_dtype wide = ref_wide_type(elements.dtype);
    ref_buffer values;
    ref_convert(ref_dense(&values, wide), elements, count);
    for (int64_t i = 0; i < count; i++) {
        out_keys[i] = wide == EBB_FLOAT64 ? real_key(values.reals[i])
                      : wide == EBB_INT64 ? values.bits[i] ^ SIGN_BIT
                                          : values.bits[i];
    }
}

static bool precedes(const ref_ranking *ranking, ref_ranked left, ref_ranked right) {
    if (left.key != right.key) {
        return left.key < right.key;
    }
    int order = ranking->compare ? ranking->compare(ranking->context, left.index, right.index) : 0;
    return order ? order < 0 : left.index < right.index;
}

static void replace_top(const ref_ranking *ranking, int64_t count, ref_ranked entry) {
    ref_ranked *heap = ranking->entries;
    int64_t hole = 0;
    for (int64_t child = 1; child < count; child = 2 * hole + 1) {
        child += child + 1 < count && precedes(ranking, heap[child], heap[child + 1]);
        if (!precedes(ranking, entry, heap[child])) {
            break;
        }
        heap[hole] = heap[child];
        hole = child;
    }
    heap[hole] = entry;
}

void ref_ranking_offer(ref_ranking *ranking, ref_ranked entry) {
    ref_ranked *heap = ranking->entries;
    if (ranking->count < ranking->capacity) {
        int64_t hole = ranking->count++;
        for (; hole > 0 && precedes(ranking, heap[(hole - 1) / 2], entry); hole = (hole - 1) / 2) {
            heap[hole] = heap[(hole - 1) / 2];
        }
        heap[hole] = entry;
    } else if (ranking->count > 0 && precedes(ranking, entry, heap[0])) {
        replace_top(ranking, ranking->count, entry);
    }
}

void ref_ranking_offer_all(ref_ranking *ranking, ref_span elements, int64_t count,
                           bool descending) {
    for (int64_t first = 0; first < count; first += REF_BLOCK) {
        int64_t part = ebb_min(REF_BLOCK, count - first);
        uint64_t keys[REF_BLOCK];
        ref_order_keys(keys, ref_shift(elements, first * elements.stride), part);
        for (int64_t i = 0; i < part; i++) {
            ref_ranking_offer(ranking, (ref_ranked){descending ? ~keys[i] : keys[i], first + i});
        }
    }
}

void ref_ranking_sort(ref_ranking *ranking) {
    for (int64_t last = ranking->count - 1; last > 0; last--) {
        ref_ranked entry = ranking->entries[last];
        ranking->entries[last] = ranking->entries[0];
        replace_top(ranking, last, entry);
    }
}
