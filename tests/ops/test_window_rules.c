/* The output sizes and windows of convolutions and poolings. */
#include <inttypes.h>

#include "tests/ops/cases.h"

static void convolutions_count_whole_windows(void **state) {
    static const rule_case cases[] = {
        {"Conv strides=[2,2] pads=[3,3,3,3]", "1x3x224x225 64x3x7x7 64", "1x64x112x113"},
        {"Conv dilations=[3] kernel_shape=[3] group=2", "2x4x10 6x2x3", "2x6x4"},
        {"Conv pads=[0,1,2,0,0,0]", "1x1x3x3x3 1x1x2x2x2", "1x1x2x3x4"},
        {"Conv auto_pad=SAME_UPPER strides=[2]", "1x1x7 1x1x3", "1x1x4"},
        {"Conv pads=[1,1]", "0x2x0 3x2x3", "0x3x0"},
        {"Conv", "1x0x4 2x0x1", "1x2x4"},
        {"Conv pads=[1,1,1,1]", "Nx3xHxW 8x3x3x3", "Nx8xHxW"},
        {"Conv", "Nx3x8 Mx3xK", "NxMx?"},
        {"Conv kernel_shape=[3]", "Nx3x8 Mx3xK", "NxMx6"},
    };
    CHECK_CASES(state, cases);
}

static void convolutions_refuse_what_a_kernel_would_overrun(void **state) {
    static const rule_case cases[] = {
        {"Conv", "1x3 4x3", "!the input must have a rank from 3 to 5"},
        {"Conv", "1x1x2x2x2x2 1x1x1x1x1x1", "!the input must have a rank from 3 to 5"},
        {"Conv", "1x3x8x8 4x3x3", "!the weights must have rank 4"},
        {"Conv", "1x4x8 4x3x3", "!take 3 channels"},
        {"Conv group=0", "1x3x8 4x3x3", "!group must be from 1"},
        {"Conv group=3", "1x3x8 4x1x3", "!do not divide into 3 groups"},
        {"Conv", "1x3x8 4x3x3 3", "!the bias must have shape 4"},
        {"Conv", "1x3x8 4x3x0", "!kernel's size"},
        {"Conv kernel_shape=[2]", "1x3x8 4x3x3", "!kernel_shape is [2]"},
        {"Conv strides=[0]", "1x3x8 4x3x3", "!strides is [0]"},
        {"Conv strides=[1,1]", "1x3x8 4x3x3", "!strides must have length 1"},
        {"Conv dilations=[0]", "1x3x8 4x3x3", "!dilations is [0]"},
        {"Conv dilations=[2147483647]", "1x3xL 4x3x3", "!dilated kernel"},
        {"Conv pads=[-1,0]", "1x3x8 4x3x3", "!pads is [-1, 0]"},
        {"Conv pads=[1]", "1x3x8 4x3x3", "!pads must have length 2"},
        {"Conv strides=[2]", "1x3x2 4x3x3", "!too small on axis 2"},
        {"Conv pads=[9,9]", "Nx3x9223372036854775807 4x3x3", "!too large"},
    };
    CHECK_CASES(state, cases);
}

static void a_residual_never_broadcasts(void **state) {
    static const rule_case cases[] = {
        {"ebb.FusedConv activation=Clip alpha=0.0 beta=6.0", "2x3x8 4x3x3 4 2x4x6", "2x4x6"},
        {"ebb.FusedConv", "2x3x8 4x3x3 _ 1x4x6", "!the residual must have shape 2x4x6"},
        {"ebb.FusedConvTranspose strides=[2]", "2x3x4 3x5x2 5 2x5x8", "2x5x8"},
        {"ebb.FusedConvTranspose strides=[2]", "2x3x4 3x5x2 5 2x5x1", "!the residual"},
    };
    CHECK_CASES(state, cases);
}

static void transposed_convolutions_spread_their_input(void **state) {
    static const rule_case cases[] = {
        {"ConvTranspose", "1x1x3x3 1x2x3x3", "1x2x5x5"},
        {"ConvTranspose strides=[3,2] pads=[1,2,1,2]", "1x1x3x3 1x2x3x3", "1x2x7x3"},
        {"ConvTranspose strides=[3,2] output_padding=[1,1]", "1x1x3x3 1x2x3x3", "1x2x10x8"},
        {"ConvTranspose strides=[3,2] output_shape=[10,8]", "1x1x3x3 1x2x3x3", "1x2x10x8"},
        {"ConvTranspose strides=[2] auto_pad=SAME_LOWER", "1x1x3 1x2x3", "1x2x6"},
        {"ConvTranspose group=2 dilations=[2]", "1x4x3 4x3x2 6", "1x6x5"},
        {"ConvTranspose output_shape=[9]", "Nx1xL 1x2x3", "Nx2x9"},
        {"ConvTranspose group=2", "1x4x3 4x3x2 3", "!the bias must have shape 6"},
        {"ConvTranspose group=3", "1x4x3 4x3x2", "!do not divide"},
        {"ConvTranspose", "1x3x3 4x3x2", "!take 4 channels"},
        {"ConvTranspose pads=[3,3]", "1x1x3 1x1x2", "!would get the size -2"},
        {"ConvTranspose output_padding=[-1]", "1x1x3 1x1x2", "!output_padding is [-1]"},
        {"ConvTranspose output_shape=[4,4]", "1x1x3 1x1x2", "!output_shape must have length 1"},
    };
    CHECK_CASES(state, cases);
}

static void ceil_mode_adds_no_window_that_starts_in_the_padding(void **state) {
    static const rule_case cases[] = {
        {"MaxPool kernel_shape=[3,3] strides=[2,2] ->2", "1x2x4x5", "1x2x1x2 1x2x1x2"},
        {"MaxPool kernel_shape=[3,3] strides=[2,2] ceil_mode=1", "1x2x4x5", "1x2x2x2"},
        {"MaxPool kernel_shape=[1] strides=[2] ceil_mode=1", "1x1x2", "1x1x1"},
        {"AveragePool kernel_shape=[3] strides=[3] pads=[1,1] ceil_mode=1", "1x1x2", "1x1x1"},
        {"AveragePool kernel_shape=[2] dilations=[2] strides=[2] ceil_mode=1", "1x1x4", "1x1x2"},
        {"MaxPool kernel_shape=[2] strides=[2] auto_pad=VALID ceil_mode=1", "1x1x5", "1x1x3"},
        {"MaxPool kernel_shape=[2] strides=[2] auto_pad=SAME_UPPER ceil_mode=1", "1x1x5", "1x1x3"},
    };
    CHECK_CASES(state, cases);
}

static void a_pooling_window_may_overhang_by_less_than_a_stride(void **state) {
    static const rule_case cases[] = {
        {"MaxPool kernel_shape=[2,2] strides=[2,2]", "1x8x1x6", "1x8x1x3"},
        {"AveragePool kernel_shape=[3] strides=[3]", "1x1x2", "1x1x1"},
        {"MaxPool kernel_shape=[3] strides=[2]", "1x1x1", "1x1x0"},
        {"MaxPool kernel_shape=[2] strides=[2]", "1x1x0", "1x1x0"},
        {"MaxPool kernel_shape=[5] strides=[2]", "1x1x1", "!too small"},
    };
    CHECK_CASES(state, cases);
}

static void poolings_need_positions_to_pool(void **state) {
    static const rule_case cases[] = {
        {"GlobalAveragePool", "0x3x7x5", "0x3x1x1"},
        {"GlobalMaxPool", "NxCxL", "NxCx1"},
        {"GlobalAveragePool", "1x3x0x5", "!no position to pool"},
        {"GlobalMaxPool", "1x3", "!rank from 3 to 5"},
        {"MaxPool kernel_shape=[2]", "1x1x4x4", "!kernel_shape must have length 2"},
        {"MaxPool kernel_shape=[0]", "1x1x4", "!kernel_shape is [0]"},
        {"MaxPool kernel_shape=[999999,999999,999999] auto_pad=SAME_UPPER", "1x1x1x1x1", "!taps"},
    };
    CHECK_CASES(state, cases);
}

/* For each axis: kernel/stride/dilation, then the pads. */
static ebb_text window_text(const ebb_window *window) {
    ebb_text text = {""};
    for (int32_t i = 0; i < window->rank; i++) {
        append_text(&text, "%s%" PRId64 "/%" PRId64 "/%" PRId64 " %" PRId64 ",%" PRId64,
                    i > 0 ? "; " : "", window->kernel[i], window->strides[i], window->dilations[i],
                    window->pads_begin[i], window->pads_end[i]);
    }
    return text;
}

static void check_windows(trial *self, const rule_case *cases, size_t count,
                          ebb_status (*infer)(trial *, const op_use *)) {
    for (size_t i = 0; i < count; i++) {
        const op_use use = parse_use(cases[i].op, cases[i].inputs);
        assert_int_equal(infer(self, &use), EBB_OK);
        assert_string_equal(window_text(&self->window).text, cases[i].expected);
    }
}

static void the_window_has_every_kind_of_padding_resolved(void **state) {
    static const rule_case cases[] = {
        {"Conv pads=[1,2,3,4] strides=[2,1]", "1x1x8x8 1x1x3x2", "3/2/1 1,3; 2/1/1 2,4"},
        {"Conv auto_pad=VALID pads=[1,1]", "1x1x8 1x1x3", "3/1/1 0,0"},
        {"Conv auto_pad=SAME_UPPER strides=[2]", "1x1x8 1x1x3", "3/2/1 0,1"},
        {"Conv auto_pad=SAME_LOWER strides=[2]", "1x1x8 1x1x3", "3/2/1 1,0"},
        {"Conv auto_pad=SAME_UPPER dilations=[3]", "1x1x8 1x1x2", "2/1/3 1,2"},
        {"Conv auto_pad=SAME_LOWER strides=[4]", "1x1x8 1x1x1", "1/4/1 0,0"},
        {"AveragePool kernel_shape=[3] strides=[2] ceil_mode=1", "1x1x4", "3/2/1 0,0"},
        {"GlobalMaxPool", "1x1x7x5", "7/1/1 0,0; 5/1/1 0,0"},
        {"ConvTranspose strides=[3] pads=[1,1] output_padding=[2]", "1x1x3 1x1x3", "3/3/1 1,-1"},
        {"ConvTranspose strides=[3] output_shape=[7]", "1x1x3 1x1x2", "2/3/1 1,0"},
        {"ConvTranspose strides=[3] output_shape=[7] auto_pad=SAME_UPPER", "1x1x3 1x1x2",
         "2/3/1 0,1"},
        {"ConvTranspose strides=[3] output_shape=[10] pads=[1,1]", "1x1x3 1x1x2", "2/3/1 0,-2"},
        {"ConvTranspose strides=[2] auto_pad=SAME_UPPER output_padding=[1]", "1x1x3 1x1x3",
         "3/2/1 1,0"},
        {"ConvTranspose strides=[3] auto_pad=SAME_UPPER", "1x1x3 1x1x2", "2/3/1 0,0"},
    };
    check_windows(*state, cases, EBB_COUNT_OF(cases), infer_in_run);
}

static void load_gives_the_window_once_the_kernel_size_is_known(void **state) {
    static const rule_case cases[] = {
        {"Conv strides=[2] dilations=[3] pads=[1,2]", "NxCxL 4x3x5", "5/2/3 1,2"},
        {"MaxPool kernel_shape=[4] auto_pad=SAME_LOWER", "NxCxL", "4/1/1 2,1"},
        {"Conv", "1x3x8x8 4x3x3xK", ""},
        {"GlobalAveragePool", "1x3x8xW", ""},
    };
    check_windows(*state, cases, EBB_COUNT_OF(cases), infer_at_load);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TRIAL_TEST(convolutions_count_whole_windows),
        TRIAL_TEST(convolutions_refuse_what_a_kernel_would_overrun),
        TRIAL_TEST(a_residual_never_broadcasts),
        TRIAL_TEST(transposed_convolutions_spread_their_input),
        TRIAL_TEST(ceil_mode_adds_no_window_that_starts_in_the_padding),
        TRIAL_TEST(a_pooling_window_may_overhang_by_less_than_a_stride),
        TRIAL_TEST(poolings_need_positions_to_pool),
        TRIAL_TEST(the_window_has_every_kind_of_padding_resolved),
        TRIAL_TEST(load_gives_the_window_once_the_kernel_size_is_known),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
