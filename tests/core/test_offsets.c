#include "core/memory/offsets.h"
#include "tests/support/check.h"

enum { MOST_BLOCKS = 3000 };

static uint32_t next_random(uint32_t *seed, uint32_t below) {
    *seed = *seed * 1664525U + 1013904223U;
    return (*seed >> 8) % below;
}

/* Checks that no two blocks that are alive together overlap, and returns the arena's size. */
static uint64_t assign(ebb_block *blocks, size_t count, uint64_t loan_bytes) {
    ebb_block *pointers[MOST_BLOCKS] = {NULL};
    for (size_t i = 0; i < count; i++) {
        pointers[i] = &blocks[i];
    }
    ebb_error error;
    uint64_t bytes = 0;
    assert_ok(ebb_assign_offsets((ebb_tag){0}, pointers, count, loan_bytes, &bytes, &error));
    for (const ebb_block *a = blocks; a < blocks + count; a++) {
        assert_true(a->offset + a->bytes <= loan_bytes + bytes);
        assert_true(a->offset >= loan_bytes ||
                    (a->may_borrow && a->offset + a->bytes <= loan_bytes));
        for (const ebb_block *b = a + 1; b < blocks + count && b->first_step <= a->last_step; b++) {
            require(a->offset + a->bytes <= b->offset || b->offset + b->bytes <= a->offset,
                    "blocks %td and %td overlap", a - blocks, b - blocks);
        }
    }
    return bytes;
}

static void blocks_alive_together_never_overlap(void **state) {
    (void)state;
    static ebb_block blocks[MOST_BLOCKS];
    for (uint32_t trial = 0, seed = 1; trial < 200; trial++) {
        /* The last trials have more blocks alive at once than the planner compares. */
        const size_t count = trial < 198 ? trial : MOST_BLOCKS;
        const uint32_t longest = trial < 198 ? 1 + trial % 20 : MOST_BLOCKS;
        for (uint32_t i = 0, step = 0; i < count; i++, step += next_random(&seed, 2)) {
            blocks[i] = (ebb_block){(uint64_t)64 * (1 + next_random(&seed, 50)), step,
                                    step + next_random(&seed, longest), 0, next_random(&seed, 2)};
        }
        assign(blocks, count, (uint64_t)trial % 3 * 2048);
    }
}

static void a_chain_needs_room_for_two(void **state) {
    (void)state;
    ebb_block blocks[100];
    for (uint32_t i = 0; i < 100; i++) {
        blocks[i] = (ebb_block){4096, i, i + 1, 0, true};
    }
    assert_int_equal(assign(blocks, 100, 0), 2 * 4096);
    assert_int_equal(assign(blocks, 100, 6000), 4096); /* one of them fits the loan */
}

static void small_blocks_fill_the_gaps_between_large_ones(void **state) {
    (void)state;
    ebb_block blocks[] = {{1024, 0, 1, 0, false},
                          {1024, 1, 4, 0, false},
                          {512, 2, 3, 0, false},
                          {512, 3, 4, 0, false}};
    assert_int_equal(assign(blocks, 4, 0), 2048);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blocks_alive_together_never_overlap),
        cmocka_unit_test(a_chain_needs_room_for_two),
        cmocka_unit_test(small_blocks_fill_the_gaps_between_large_ones),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
