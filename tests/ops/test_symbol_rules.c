/* Sizes that are unknown at load: which of them the rules prove equal, and that they are. */
#include "tests/ops/trial.h"

/* An op that takes 1x1xL to some other length. */
typedef struct step {
    const char *op;
    const char *inputs;
} step;

enum {
    KEEP,
    CONV_3,
    CONV_3_SAME,
    CONV_3_VALID,
    CONV_1_HALVE,
    CONV_2_HALVE,
    CONV_2_HALVE_PADDED,
    CONV_3_HALVE,
    CONV_7_HALVE,
    CONV_HALVE_SAME,
    CONV_QUARTER,
    POOL_2_HALVE,
    POOL_2_HALVE_CEIL,
    POOL_3_HALVE,
    POOL_3_HALVE_CEIL,
    SPREAD_DOUBLE,
    SPREAD_DOUBLE_PADDED,
    RESIZE_DOUBLE,
    RESIZE_QUADRUPLE,
    TILE_DOUBLE,
    PAD_1,
    PAD_2,
    EVERY_OTHER,
    STEP_COUNT
};

static const step steps[STEP_COUNT] = {
    [KEEP] = {"Relu", "1x1xL"},
    [CONV_3] = {"Conv pads=[1,1]", "1x1xL 1x1x3"},
    [CONV_3_SAME] = {"Conv auto_pad=SAME_UPPER dilations=[2]", "1x1xL 1x1x3"},
    [CONV_3_VALID] = {"Conv", "1x1xL 1x1x3"},
    [CONV_1_HALVE] = {"Conv strides=[2]", "1x1xL 1x1x1"},
    [CONV_2_HALVE] = {"Conv strides=[2]", "1x1xL 1x1x2"},
    [CONV_2_HALVE_PADDED] = {"Conv strides=[2] pads=[1,1]", "1x1xL 1x1x2"},
    [CONV_3_HALVE] = {"Conv strides=[2] pads=[1,1]", "1x1xL 1x1x3"},
    [CONV_7_HALVE] = {"Conv strides=[2] pads=[3,3]", "1x1xL 1x1x7"},
    [CONV_HALVE_SAME] = {"Conv strides=[2] auto_pad=SAME_LOWER", "1x1xL 1x1x4"},
    [CONV_QUARTER] = {"Conv strides=[4]", "1x1xL 1x1x1"},
    [POOL_2_HALVE] = {"MaxPool kernel_shape=[2] strides=[2]", "1x1xL"},
    [POOL_2_HALVE_CEIL] = {"AveragePool kernel_shape=[2] strides=[2] ceil_mode=1", "1x1xL"},
    [POOL_3_HALVE] = {"MaxPool kernel_shape=[3] strides=[2] pads=[1,1]", "1x1xL"},
    [POOL_3_HALVE_CEIL] = {"MaxPool kernel_shape=[3] strides=[2] ceil_mode=1", "1x1xL"},
    [SPREAD_DOUBLE] = {"ConvTranspose strides=[2]", "1x1xL 1x1x2"},
    [SPREAD_DOUBLE_PADDED] = {"ConvTranspose strides=[2] pads=[1,1]", "1x1xL 1x1x4"},
    [RESIZE_DOUBLE] = {"Resize", "1x1xL _ f:[1,1,2]"},
    [RESIZE_QUADRUPLE] = {"Resize", "1x1xL _ f:[1,1,4]"},
    [TILE_DOUBLE] = {"Tile", "1x1xL [1,1,2]"},
    [PAD_1] = {"Pad", "1x1xL [0,0,0,0,0,1]"},
    [PAD_2] = {"Pad mode=edge", "1x1xL [0,0,1,0,0,1]"},
    [EVERY_OTHER] = {"Slice", "1x1xL [0] [max] [2] [2]"},
};

#define ANY_LENGTH (EBB_UNKNOWN - 1)
#define REFUSED EBB_UNKNOWN

/* The length after two steps: a symbol if it starts as one. */
static int64_t follow(trial *self, const int path[2], int64_t length) {
    for (int i = 0; i < 2; i++) {
        op_use use = parse_use(steps[path[i]].op, steps[path[i]].inputs);
        use.inputs[0].shape.dims[2] = length;
        if ((length < 0 ? infer_at_load : infer_in_run)(self, &use) != EBB_OK) {
            return REFUSED;
        }
        length = self->outputs[0].shape.dims[2];
    }
    return length;
}

static void branches_that_meet_in_real_networks_get_one_symbol(void **state) {
    static const int pairs[][2][2] = {
        {{CONV_3, CONV_3_SAME}, {KEEP, KEEP}},
        {{PAD_2, CONV_3_VALID}, {KEEP, KEEP}},
        {{SPREAD_DOUBLE, CONV_2_HALVE}, {KEEP, KEEP}},
        {{CONV_3, CONV_3_HALVE}, {CONV_1_HALVE, KEEP}},
        {{CONV_3_HALVE, CONV_3}, {POOL_2_HALVE_CEIL, KEEP}},
        {{CONV_HALVE_SAME, KEEP}, {EVERY_OTHER, KEEP}},
        {{CONV_7_HALVE, POOL_3_HALVE}, {CONV_QUARTER, KEEP}},
        {{RESIZE_DOUBLE, TILE_DOUBLE}, {RESIZE_QUADRUPLE, KEEP}},
        {{CONV_3_HALVE, SPREAD_DOUBLE_PADDED}, {CONV_1_HALVE, RESIZE_DOUBLE}},
    };
    for (size_t i = 0; i < EBB_COUNT_OF(pairs); i++) {
        const int64_t symbol = follow(*state, pairs[i][0], ANY_LENGTH);
        if (symbol >= EBB_UNKNOWN || symbol != follow(*state, pairs[i][1], ANY_LENGTH)) {
            fail_msg("the branches of pair %zu are not proven equal", i);
        }
    }
}

static void equal_symbols_are_equal_sizes_in_every_run(void **state) {
    enum { PATHS = STEP_COUNT * STEP_COUNT, LENGTHS = 10 };
    int64_t symbols[PATHS];
    int64_t lengths[PATHS][LENGTHS];
    for (int i = 0; i < PATHS; i++) {
        const int path[] = {i / STEP_COUNT, i % STEP_COUNT};
        symbols[i] = follow(*state, path, ANY_LENGTH);
        assert_true(symbols[i] < EBB_UNKNOWN);
        for (int length = 0; length < LENGTHS; length++) {
            lengths[i][length] = follow(*state, path, length);
            for (int j = 0; j < i && lengths[i][length] != REFUSED; j++) {
                if (symbols[i] == symbols[j] && lengths[j][length] != REFUSED &&
                    lengths[i][length] != lengths[j][length]) {
                    fail_msg("steps %d, %d and steps %d, %d differ for length %d", path[0], path[1],
                             j / STEP_COUNT, j % STEP_COUNT, length);
                }
            }
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TRIAL_TEST(branches_that_meet_in_real_networks_get_one_symbol),
        TRIAL_TEST(equal_symbols_are_equal_sizes_in_every_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
