/* The ops whose outputs are sizes, positions and sequences: Shape, Size, Range and NonZero. */
#include "plugins/ref/values.h"

static ebb_status run_shape(const ebb_step *step, ebb_error *error) {
    (void)error;
    const ebb_operand *input = step->inputs[0];
    const ebb_operand *output = step->outputs[0];
    int64_t start = ebb_max(ebb_from_end(ebb_op_int(step->op, "start"), input->rank), 0);
    memcpy(output->data, input->dims + start, output->dims[0] * sizeof(int64_t));
    return EBB_OK;
}

static ebb_status run_size(const ebb_step *step, ebb_error *error) {
    (void)error;
    *(int64_t *)step->outputs[0]->data = ebb_operand_elements(step->inputs[0]);
    return EBB_OK;
}

static void real_range(const ebb_step *step, int64_t first, int64_t count, double *values) {
    double start = ref_real_at(step->inputs[0], 0);
    double delta = ref_real_at(step->inputs[2], 0);
    for (int64_t i = 0; i < count; i++) {
        values[i] = start + (double)(first + i) * delta;
    }
}

/* Every value is in range, but a product on the way may have to wrap. */
static void integer_range(const ebb_step *step, int64_t first, int64_t count, uint64_t *values) {
    uint64_t start = (uint64_t)ref_integer_at(step->inputs[0], 0);
    uint64_t delta = (uint64_t)ref_integer_at(step->inputs[2], 0);
    for (int64_t i = 0; i < count; i++) {
        values[i] = start + (uint64_t)(first + i) * delta;
    }
}

static ebb_status run_range(const ebb_step *step, ebb_error *error) {
    (void)error;
    const ebb_operand *output = step->outputs[0];
    for (int64_t first = 0; first < output->dims[0]; first += REF_BLOCK) {
        int64_t count = ebb_min(REF_BLOCK, output->dims[0] - first);
        ref_buffer values;
        if (ref_is_real(output->dtype)) {
            real_range(step, first, count, values.reals);
        } else {
            integer_range(step, first, count, values.bits);
        }
        ref_convert(ref_span_of(output, first, 1), ref_dense(&values, ref_wide_type(output->dtype)),
                    count);
    }
    return EBB_OK;
}

/* Writes the index on each axis of the element at `position`, down one column of the output. */
static void write_indices(const ebb_operand *input, int64_t position, const ebb_operand *output,
                          int64_t column) {
    int64_t *indices = output->data;
    for (int32_t axis = input->rank - 1; axis >= 0; axis--) {
        indices[axis * output->dims[1] + column] = position % input->dims[axis];
        position /= input->dims[axis];
    }
}

/* Counts the elements that are not zero, and lists them if there is an `output`. */
static int64_t find_nonzero(const ebb_operand *input, const ebb_operand *output) {
    int64_t elements = ebb_operand_elements(input);
    int64_t found = 0;
    for (int64_t first = 0; first < elements; first += REF_BLOCK) {
        int64_t count = ebb_min(REF_BLOCK, elements - first);
        uint8_t is_set[REF_BLOCK];
        ref_convert(ref_dense(is_set, EBB_BOOL), ref_span_of(input, first, 1), count);
        for (int64_t i = 0; i < count; i++) {
            if (output && is_set[i] && found < output->dims[1]) {
                write_indices(input, first + i, output, found);
            }
            found += is_set[i] != 0;
        }
    }
    return found;
}

static ebb_status nonzero_shape(const ebb_step *step, ebb_result_shape *const *out_shapes,
                                ebb_error *error) {
    (void)error;
    out_shapes[0]->rank = 2;
    out_shapes[0]->dims[0] = step->inputs[0]->rank;
    out_shapes[0]->dims[1] = find_nonzero(step->inputs[0], NULL);
    return EBB_OK;
}

static ebb_status run_nonzero(const ebb_step *step, ebb_error *error) {
    (void)error;
    find_nonzero(step->inputs[0], step->outputs[0]);
    return EBB_OK;
}

const ebb_kernel ref_generator_kernels[] = {
    {.op = "NonZero", .output_shapes = nonzero_shape, .run = run_nonzero},
    {.op = "Range", .run = run_range},
    {.op = "Shape", .run = run_shape},
    {.op = "Size", .run = run_size},
    {0},
};
