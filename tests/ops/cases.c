#include "tests/ops/cases.h"

static void expect(const trial *self, const rule_case *item, const char *when, ebb_status status) {
    const ebb_text actual = result_text(self, status);
    const bool matches = item->expected[0] == '!'
                             ? status != EBB_OK && strstr(self->error.message, item->expected + 1)
                             : strcmp(actual.text, item->expected) == 0;
    if (!matches) {
        fail_msg("%s of %s, %s: expected %s, got %s", item->op, item->inputs, when, item->expected,
                 actual.text);
    }
}

static bool can_run(const op_use *use) {
    for (uint32_t i = 0; i < use->input_count; i++) {
        const use_input *input = &use->inputs[i];
        const bool needs_values = input->dtype && ebb_mask_has(use->schema->host_inputs, i);
        if (ebb_shape_elements(&input->shape) < 0 || (needs_values && !input->has_values)) {
            return false;
        }
    }
    return true;
}

/* What load says of `vague` must hold for the run whose outputs are `truth`. */
static void expect_compatible(trial *self, const op_use *vague, const ebb_tensor *truth) {
    const ebb_status status = infer_at_load(self, vague);
    bool compatible = status == EBB_OK;
    for (uint32_t i = 0; compatible && i < vague->output_count; i++) {
        const ebb_shape *said = &self->outputs[i].shape;
        compatible = said->rank < 0 || said->rank == truth[i].shape.rank;
        for (int32_t axis = 0; compatible && axis < said->rank; axis++) {
            compatible = said->dims[axis] < 0 || said->dims[axis] == truth[i].shape.dims[axis];
        }
    }
    if (!compatible) {
        fail_msg("%s of %s, partly hidden, gives %s", vague->op_text, vague->inputs_text,
                 result_text(self, status).text);
    }
}

/* Hides each input's values, then each of its dims, both alone and on top of those before. */
static void check_knowing_less(trial *self, const op_use *use) {
    ebb_tensor truth[MAX_OPERANDS];
    memcpy(truth, self->outputs, sizeof truth);
    op_use cumulative = *use;
    int64_t symbol = EBB_UNKNOWN - 1;
    for (uint32_t i = 0; i < use->input_count; i++) {
        for (int32_t axis = -1; axis < use->inputs[i].shape.rank; axis++) {
            op_use alone = *use;
            alone.inputs[i].has_values = cumulative.inputs[i].has_values = false;
            if (axis >= 0) {
                alone.inputs[i].shape.dims[axis] = cumulative.inputs[i].shape.dims[axis] = symbol--;
            }
            expect_compatible(self, &alone, truth);
            expect_compatible(self, &cumulative, truth);
        }
    }
}

static void check_extremes_of(trial *self, const op_use *use, int64_t *value) {
    static const int64_t extremes[] = {INT64_MIN, INT64_MIN + 1, -(1LL << 47), -1,       0,
                                       INT32_MAX, 1LL << 47,     1LL << 62,    INT64_MAX};
    const int64_t original = *value;
    for (size_t i = 0; i < EBB_COUNT_OF(extremes); i++) {
        *value = extremes[i];
        const bool runs = infer_in_run(self, use) == EBB_OK;
        const ebb_text in_run = result_text(self, runs ? EBB_OK : self->error.status);
        /* An unsettled dim shows as "?" in the result, or in the refusal of its size. */
        if (strpbrk(in_run.text, "?*") && (runs || strstr(in_run.text, "has no size"))) {
            fail_msg("%s of %s, with %lld, gives %s", use->op_text, use->inputs_text,
                     (long long)*value, in_run.text);
        }
        assert_int_equal(infer_at_load(self, use) == EBB_OK, runs);
    }
    *value = original;
}

static void check_extremes(trial *self, op_use *use) {
    for (uint32_t i = 0; i < use->attribute_count; i++) {
        for (int32_t j = 0; j < use->attributes[i].count; j++) {
            check_extremes_of(self, use, &use->attributes[i].ints[j]);
        }
    }
    for (uint32_t i = 0; i < use->input_count; i++) {
        use_input *input = &use->inputs[i];
        const bool has_longs = input->has_values && input->dtype == EBB_INT64;
        for (int64_t j = 0; has_longs && j < ebb_shape_elements(&input->shape); j++) {
            check_extremes_of(self, use, &input->values.longs[j]);
        }
    }
}

void check_cases(trial *self, const rule_case *cases, size_t count) {
    for (const rule_case *item = cases; item < cases + count; item++) {
        op_use use = parse_use(item->op, item->inputs);
        expect(self, item, "at load", infer_at_load(self, &use));
        if (!can_run(&use)) {
            continue;
        }
        const ebb_status status = infer_in_run(self, &use);
        expect(self, item, "in a run", status);
        if (status == EBB_OK) {
            check_knowing_less(self, &use);
            check_extremes(self, &use);
        }
    }
}
