/* Largest block first, each into the tightest gap among the placed blocks that it lives beside.
 * Workspaces can throw that order out, so it is tried with them last too, and the better is kept.
 */
#include "core/memory/offsets.h"

#include <stdlib.h>
#include <string.h>

#include "core/base/checked.h"
#include "core/base/text.h"

/* A block with more neighbours than this goes on top, which bounds the time for any graph. */
enum { MOST_NEIGHBOURS = 1024 };
enum { FEW_NEIGHBOURS = 48 };

typedef struct placement {
    ebb_block *const *blocks;
    size_t leaves; /* a power of two */
    /* A binary tree over the blocks: one past the latest step of any placed block below. */
    uint32_t *ends;
    const ebb_block **neighbours;
    size_t neighbour_count;
    uint64_t loan_bytes;
} placement;

typedef struct ranked_block {
    uint64_t bytes; /* or 0, to come last */
    size_t index;
} ranked_block;

static int larger_first(const void *left, const void *right) {
    const ranked_block *a = left;
    const ranked_block *b = right;
    if (a->bytes != b->bytes) {
        return a->bytes > b->bytes ? -1 : 1;
    }
    return a->index < b->index ? -1 : 1;
}

static int lower_first(const void *left, const void *right) {
    const uint64_t a = (*(const ebb_block *const *)left)->offset;
    const uint64_t b = (*(const ebb_block *const *)right)->offset;
    return (a > b) - (a < b);
}

/* Most blocks have a handful of neighbours, which qsort takes far longer over. */
static void sort_by_offset(const ebb_block **blocks, size_t count) {
    if (count > FEW_NEIGHBOURS) {
        qsort(blocks, count, sizeof *blocks, lower_first);
        return;
    }
    for (size_t i = 1; i < count; i++) {
        const ebb_block *block = blocks[i];
        size_t place = i;
        for (; place > 0 && blocks[place - 1]->offset > block->offset; place--) {
            blocks[place] = blocks[place - 1];
        }
        blocks[place] = block;
    }
}

/* The tree node `at` covers the `width` blocks from `first`. */
static void find_neighbours(placement *state, const ebb_block *block, size_t at, size_t first,
                            size_t width) {
    if (state->ends[at] <= block->first_step || state->neighbour_count == MOST_NEIGHBOURS ||
        state->blocks[first]->first_step > block->last_step) {
        return;
    }
    if (width == 1) {
        state->neighbours[state->neighbour_count++] = state->blocks[first];
        return;
    }
    find_neighbours(state, block, 2 * at, first, width / 2);
    find_neighbours(state, block, 2 * at + 1, first + width / 2, width / 2);
}

static uint64_t tightest_gap(placement *state, const ebb_block *block) {
    /* One more neighbour covers the loan, or only marks its end. */
    const ebb_block fence = block->may_borrow ? (ebb_block){.offset = state->loan_bytes}
                                              : (ebb_block){.bytes = state->loan_bytes};
    state->neighbours[state->neighbour_count++] = &fence;
    sort_by_offset(state->neighbours, state->neighbour_count);
    uint64_t top = 0;
    uint64_t best_offset = 0;
    uint64_t best_gap = UINT64_MAX;
    for (size_t i = 0; i < state->neighbour_count; i++) {
        const ebb_block *neighbour = state->neighbours[i];
        if (neighbour->offset >= top + block->bytes && neighbour->offset - top < best_gap) {
            best_gap = neighbour->offset - top;
            best_offset = top;
        }
        const uint64_t end = neighbour->offset + neighbour->bytes;
        top = end > top ? end : top;
    }
    return best_gap == UINT64_MAX ? top : best_offset;
}

static uint64_t place(placement *state, size_t index, uint64_t top) {
    ebb_block *block = state->blocks[index];
    state->neighbour_count = 0;
    find_neighbours(state, block, 1, 0, state->leaves);
    block->offset = state->neighbour_count == MOST_NEIGHBOURS ? top : tightest_gap(state, block);
    for (size_t at = state->leaves + index; at && state->ends[at] <= block->last_step; at /= 2) {
        state->ends[at] = block->last_step + 1;
    }
    const uint64_t end = block->offset + block->bytes;
    return end > top ? end : top;
}

/* Returns the arena's size. Blocks that live for one step come last, if `brief_last`. */
static uint64_t place_all(placement *state, ranked_block *order, size_t count, bool brief_last) {
    for (size_t i = 0; i < count; i++) {
        const ebb_block *block = state->blocks[i];
        const bool is_last = brief_last && block->first_step == block->last_step;
        order[i] = (ranked_block){is_last ? 0 : block->bytes, i};
    }
    qsort(order, count, sizeof *order, larger_first);
    memset(state->ends, 0, 2 * state->leaves * sizeof *state->ends);
    uint64_t top = state->loan_bytes;
    for (size_t i = 0; i < count && top - state->loan_bytes <= EBB_MAX_BYTES; i++) {
        top = place(state, order[i].index, top);
    }
    return top - state->loan_bytes;
}

ebb_status ebb_assign_offsets(ebb_tag tag, ebb_block *const *blocks, size_t count,
                              uint64_t loan_bytes, uint64_t *out_bytes, ebb_error *error) {
    placement state = {.blocks = blocks, .leaves = 1, .loan_bytes = loan_bytes};
    while (state.leaves < count) {
        state.leaves *= 2;
    }
    const size_t per_leaf =
        sizeof(ranked_block) + sizeof(uint64_t) + sizeof(ebb_block *) + 2 * sizeof(uint32_t);
    ranked_block *order = ebb_allocate_zeroed(tag, state.leaves, per_leaf, error);
    if (!order) {
        return EBB_ERROR_MEMORY;
    }
    uint64_t *first_offsets = (uint64_t *)(order + state.leaves);
    state.neighbours = (const ebb_block **)(first_offsets + state.leaves);
    state.ends = (uint32_t *)(state.neighbours + state.leaves);
    *out_bytes = place_all(&state, order, count, false);
    bool has_brief = false;
    for (size_t i = 0; i < count; i++) {
        first_offsets[i] = blocks[i]->offset;
        has_brief |= blocks[i]->first_step == blocks[i]->last_step;
    }
    const uint64_t second = has_brief ? place_all(&state, order, count, true) : *out_bytes;
    for (size_t i = 0; second >= *out_bytes && i < count; i++) {
        blocks[i]->offset = first_offsets[i];
    }
    *out_bytes = second < *out_bytes ? second : *out_bytes;
    ebb_free(order);
    if (*out_bytes > EBB_MAX_BYTES) {
        return EBB_FAIL(error, EBB_ERROR_MEMORY, "out of memory: the run needs more than %s",
                        ebb_bytes_text(EBB_MAX_BYTES).text);
    }
    return EBB_OK;
}
