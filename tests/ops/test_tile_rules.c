/* Tiles of convolutions and poolings, checked tap by tap against the whole op. */
#include "tests/ops/trial.h"

/* What a tap meets, if it is no position of the input. */
enum { PADDING = -1, NOTHING = -2 };

/* A window over a span of the input, on the last axis. */
typedef struct view {
    const ebb_window *window;
    int64_t begin;
    int64_t end;
} view;

/* The position in the whole input that tap `k` joins to the view's `output`, as plugin.h says. */
typedef int64_t (*tap_rule)(view seen, int64_t output, int64_t k);

static int64_t sliding_tap(view seen, int64_t output, int64_t k) {
    const ebb_window *window = seen.window;
    const int32_t i = window->rank - 1;
    const int64_t at =
        seen.begin + output * window->strides[i] - window->pads_begin[i] + k * window->dilations[i];
    assert_true(window->pads_begin[i] >= 0 && window->pads_end[i] >= 0);
    if (at >= seen.end + window->pads_end[i]) {
        return NOTHING;
    }
    return at >= seen.begin && at < seen.end ? at : PADDING;
}

static int64_t transposed_tap(view seen, int64_t output, int64_t k) {
    const ebb_window *window = seen.window;
    const int32_t i = window->rank - 1;
    for (int64_t at = 0; at < seen.end - seen.begin; at++) {
        if (at * window->strides[i] - window->pads_begin[i] + k * window->dilations[i] == output) {
            return seen.begin + at;
        }
    }
    return NOTHING;
}

static void check_tile(const trial *self, ebb_span output, tap_rule tap) {
    const int32_t i = self->window.rank - 1;
    const view whole = {&self->window, 0, self->inputs[0].shape.dims[output.axis]};
    ebb_span inputs[MAX_OPERANDS];
    ebb_window window;
    assert_true(self->inference.schema->tile(&self->inference, output, inputs, &window));
    const view tile = {&window, inputs[0].begin, inputs[0].end};
    assert_int_equal(inputs[0].axis, output.axis);
    assert_true(0 <= tile.begin && tile.begin <= tile.end && tile.end <= whole.end);
    for (int64_t at = output.begin; at < output.end; at++) {
        for (int64_t k = 0; k < window.kernel[i]; k++) {
            assert_int_equal(tap(tile, at - output.begin, k), tap(whole, at, k));
        }
    }

    /* The span is no larger than the windows need, and libraries can derive the tile's size. */
    const int64_t reach = (window.kernel[i] - 1) * window.dilations[i] + 1;
    const int64_t pads = window.pads_begin[i] + window.pads_end[i];
    const int64_t taken = tile.end - tile.begin;
    const int64_t made = output.end - output.begin;
    if (tap == transposed_tap) {
        assert_int_equal((taken - 1) * window.strides[i] + reach - pads, made);
        assert_true(taken == 0 || (window.pads_begin[i] < reach && window.pads_end[i] < reach));
    } else if (tap(whole, output.end - 1, window.kernel[i] - 1) != NOTHING) {
        assert_int_equal((made - 1) * window.strides[i] + reach - pads, taken);
    }
}

static int64_t take_digit(int *number, int base) {
    const int digit = *number % base;
    *number /= base;
    return digit;
}

/* Every span, for small sizes, kernels, strides, dilations and pads on the second of two axes. */
static void check_all_tiles(trial *self, const char *op, const char *inputs, tap_rule tap) {
    ebb_text text = {""};
    append_text(&text, "%s kernel_shape=[1,1] strides=[1,1] dilations=[1,1] pads=[0,0,0,0]", op);
    op_use use = parse_use(text.text, inputs);
    use_attribute *added = &use.attributes[use.attribute_count - 4];
    int checked = 0;
    for (int geometry = 0; geometry < 6 * 3 * 3 * 2 * 4 * 4; geometry++) {
        int digits = geometry;
        use.inputs[0].shape.dims[3] = take_digit(&digits, 6);
        added[0].ints[1] = use.inputs[1].shape.dims[3] = 1 + take_digit(&digits, 3);
        added[1].ints[1] = 1 + take_digit(&digits, 3);
        added[2].ints[1] = 1 + take_digit(&digits, 2);
        added[3].ints[1] = take_digit(&digits, 4);
        added[3].ints[3] = take_digit(&digits, 4);
        const int64_t size =
            infer_in_run(self, &use) == EBB_OK ? self->outputs[0].shape.dims[3] : 0;
        for (int64_t end = 1; end <= size; end++) {
            for (int64_t begin = 0; begin < end; begin++, checked++) {
                check_tile(self, (ebb_span){3, begin, end}, tap);
            }
        }
    }
    assert_true(checked > 1000);
}

static void a_convolution_tile_sees_what_the_whole_does(void **state) {
    check_all_tiles(*state, "Conv", "1x1x2x1 1x1x1x1", sliding_tap);
    check_all_tiles(*state, "Conv auto_pad=SAME_LOWER", "1x1x2x1 1x1x1x1", sliding_tap);
}

static void a_pooling_tile_counts_the_same_padding_as_the_whole(void **state) {
    check_all_tiles(*state, "MaxPool", "1x1x2x1", sliding_tap);
    check_all_tiles(*state, "AveragePool ceil_mode=1", "1x1x2x1", sliding_tap);
}

static void a_transposed_tile_sees_what_the_whole_does(void **state) {
    check_all_tiles(*state, "ConvTranspose", "1x1x2x1 1x1x1x1", transposed_tap);
    check_all_tiles(*state, "ConvTranspose output_padding=[0,2]", "1x1x2x1 1x1x1x1",
                    transposed_tap);
    check_all_tiles(*state, "ConvTranspose output_shape=[2,7]", "1x1x2x1 1x1x1x1", transposed_tap);
}

static bool cut(trial *self, const char *op, const char *inputs, ebb_span output,
                ebb_span *out_inputs, ebb_window *out_window) {
    const op_use use = parse_use(op, inputs);
    assert_int_equal(infer_in_run(self, &use), EBB_OK);
    return use.schema->tile(&self->inference, output, out_inputs, out_window);
}

static void assert_span(ebb_span span, int32_t axis, int64_t begin, int64_t end) {
    assert_int_equal(span.axis, axis);
    assert_int_equal(span.begin, begin);
    assert_int_equal(span.end, end);
}

static void a_residual_follows_the_output_and_weights_stay_whole(void **state) {
    ebb_span spans[MAX_OPERANDS];
    ebb_window window;
    assert_true(cut(*state, "ebb.FusedConv pads=[1,1,1,1]", "4x3x8x8 2x3x3x3 2 4x2x8x8",
                    (ebb_span){2, 4, 8}, spans, &window));
    assert_span(spans[0], 2, 3, 8);
    assert_int_equal(spans[1].axis, -1);
    assert_int_equal(spans[2].axis, -1);
    assert_span(spans[3], 2, 4, 8);
    assert_memory_equal(window.pads_begin, ((int64_t[]){0, 1}), 2 * sizeof(int64_t));
    assert_memory_equal(window.pads_end, ((int64_t[]){1, 1}), 2 * sizeof(int64_t));
}

static void a_batch_tile_keeps_the_window(void **state) {
    trial *self = *state;
    ebb_span spans[MAX_OPERANDS];
    ebb_window window;
    assert_true(cut(self, "ebb.FusedConvTranspose pads=[1,0]", "4x3x8 3x2x3 _ 4x2x9",
                    (ebb_span){0, 1, 3}, spans, &window));
    assert_span(spans[0], 0, 1, 3);
    assert_span(spans[3], 0, 1, 3);
    assert_memory_equal(&window, &self->window, sizeof window);
}

static void channels_indices_and_spans_outside_the_output_are_not_cut(void **state) {
    static const ebb_span outputs[] = {{1, 0, 1}, {3, 0, 1}, {2, 2, 2}, {2, -1, 2}, {2, 0, 7}};
    ebb_span spans[MAX_OPERANDS];
    ebb_window window;
    for (size_t i = 0; i < EBB_COUNT_OF(outputs); i++) {
        assert_false(cut(*state, "Conv", "1x3x8 2x3x3", outputs[i], spans, &window));
    }
    assert_false(
        cut(*state, "MaxPool kernel_shape=[2] ->2", "1x1x8", (ebb_span){2, 0, 2}, spans, &window));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TRIAL_TEST(a_convolution_tile_sees_what_the_whole_does),
        TRIAL_TEST(a_pooling_tile_counts_the_same_padding_as_the_whole),
        TRIAL_TEST(a_transposed_tile_sees_what_the_whole_does),
        TRIAL_TEST(a_residual_follows_the_output_and_weights_stay_whole),
        TRIAL_TEST(a_batch_tile_keeps_the_window),
        TRIAL_TEST(channels_indices_and_spans_outside_the_output_are_not_cut),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
