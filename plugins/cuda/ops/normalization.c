/* The ops that work row by row, and BatchNormalization. */
#include <math.h>

#include "plugins/cuda/ops/map.h"

enum { DATA, SCALE, BIAS, MEAN, VARIANCE };

static cuda_row_arguments rows_of(const ebb_step *step, int64_t length, int64_t inner) {
    // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): a step with empty rows is never run
    const int64_t count = ebb_length_of(step->inputs[DATA]) / length;
    return (cuda_row_arguments){.to = cuda_data(step->outputs[0]),
                                .from = cuda_tensor_of(step->inputs[DATA]),
                                .count = count,
                                .length = length,
                                .inner = inner};
}

static cuda_row_arguments rows_along_axis(const ebb_step *step) {
    const ebb_operand *input = step->inputs[DATA];
    const int32_t axis = ebb_axis_attribute(step);
    return rows_of(step, input->dims[axis], ebb_dims_product(input, axis + 1, input->rank));
}

static int threads_for(const cuda_row_arguments *rows) {
    return rows->length > CUDA_LONG_ROW ? CUDA_THREADS : CUDA_WARP;
}

/* The variant is true for LogSoftmax. */
static ebb_status run_softmax(const ebb_step *step, ebb_error *error) {
    cuda_row_arguments job = rows_along_axis(step);
    job.gives_logs = cuda_variant(step);
    return CUDA_LAUNCH(step, softmax, &job, job.count, threads_for(&job), error);
}

/* The variant is true for ArgMin. */
static ebb_status run_extreme(const ebb_step *step, ebb_error *error) {
    cuda_row_arguments job = rows_along_axis(step);
    job.wants_least = cuda_variant(step);
    job.wants_last = ebb_op_int(step->op, "select_last_index") != 0;
    return CUDA_LAUNCH(step, find_extreme, &job, job.count, threads_for(&job), error);
}

/* ---- Layers and groups ---- */

/* Whether it is sure to have one element for each of a row's. */
static bool covers_a_row(const ebb_operand *parameter, const ebb_step *step) {
    const ebb_operand *input = step->inputs[DATA];
    const int32_t axis = ebb_axis_attribute(step);
    bool covers = parameter->dtype == input->dtype && parameter->rank == input->rank - axis;
    for (int32_t i = 0; covers && i < parameter->rank; i++) {
        const int64_t size = parameter->dims[i];
        covers = size > 1 || (size != -1 && size == input->dims[axis + i]);
    }
    return covers;
}

static int32_t accept_layer(const ebb_step *step) {
    const ebb_operand *bias = ebb_input_of(step, BIAS);
    return cuda_accept_real(step) && step->inputs[DATA]->rank > 0 &&
           covers_a_row(step->inputs[SCALE], step) && (!bias || covers_a_row(bias, step));
}

static ebb_status normalize(const ebb_step *step, int64_t length, int64_t groups, int64_t repeats,
                            ebb_error *error) {
    const cuda_normalize_arguments job = {.rows = rows_of(step, length, 1),
                                          .scale = cuda_data(step->inputs[SCALE]),
                                          .bias = cuda_data(ebb_input_of(step, BIAS)),
                                          .groups = groups,
                                          .repeats = repeats,
                                          .centres = cuda_variant(step),
                                          .epsilon = ebb_op_float(step->op, "epsilon")};
    return CUDA_LAUNCH(step, normalize, &job, job.rows.count, threads_for(&job.rows), error);
}

/* For these two the variant is true if the mean is taken away. */
static ebb_status run_layer(const ebb_step *step, ebb_error *error) {
    return normalize(step, ebb_length_of(step->inputs[SCALE]), 1, 1, error);
}

static ebb_status run_groups(const ebb_step *step, ebb_error *error) {
    const ebb_operand *input = step->inputs[DATA];
    const int64_t stated = ebb_op_int(step->op, "num_groups");
    const int64_t groups = stated ? stated : input->dims[1];
    const int64_t positions = ebb_dims_product(input, 2, input->rank);
    return normalize(step, input->dims[1] / groups * positions, groups, positions, error);
}

/* ---- BatchNormalization, as one factor and one term for each channel ---- */

typedef struct affine {
    cuda_address factors, terms;
} affine;

static int32_t accept_batch(const ebb_step *step) {
    for (uint32_t i = SCALE; i <= VARIANCE; i++) {
        const ebb_operand *input = step->inputs[i];
        if (!input->constant || !cuda_is_real(input->dtype) || ebb_length_of(input) == 0) {
            return false;
        }
    }
    return cuda_accept_real(step) && step->inputs[DATA]->rank >= 2;
}

static ebb_status create_batch(const ebb_step *step, ebb_allocator *allocator,
                               ebb_created *out_created, ebb_error *error) {
    const int64_t channels = ebb_length_of(step->inputs[SCALE]);
    const uint64_t bytes = channels * sizeof(float);
    affine *self = out_created->instance = allocator->allocate(allocator, sizeof *self, error);
    float *factors = self ? allocator->allocate(allocator, 2 * bytes, error) : NULL;
    if (!factors) {
        return EBB_ERROR_MEMORY;
    }
    float *terms = factors + channels;
    const ebb_operand *const *inputs = step->inputs;
    const double epsilon = ebb_op_float(step->op, "epsilon");
    for (int64_t i = 0; i < channels; i++) {
        const double factor =
            cuda_real_at(inputs[SCALE], i) / sqrt(cuda_real_at(inputs[VARIANCE], i) + epsilon);
        factors[i] = (float)factor;
        terms[i] = (float)(cuda_real_at(inputs[BIAS], i) - cuda_real_at(inputs[MEAN], i) * factor);
    }
    CUDA_TRY(cuda_upload(step->plugin, allocator, factors, bytes, &self->factors, error));
    CUDA_TRY(cuda_upload(step->plugin, allocator, terms, bytes, &self->terms, error));
    allocator->release(allocator, factors);
    out_created->packed_inputs = ~EBB_INPUT(DATA);
    return EBB_OK;
}

static ebb_status run_batch(const ebb_step *step, ebb_error *error) {
    const affine *self = step->instance;
    const ebb_operand *input = step->inputs[DATA];
    int64_t dims[EBB_MAX_RANK];
    const ebb_operand factors = cuda_by_channel(input, EBB_FLOAT32, self->factors, dims);
    const ebb_operand terms = cuda_by_channel(input, EBB_FLOAT32, self->terms, dims);
    return cuda_map(step, (cuda_function){.formula = CUDA_MULTIPLY_ADD}, step->outputs[0], input,
                    &factors, &terms, error);
}

#define BY_ROWS(name, accepts, runs)                                                               \
    .op = (name), .accept = (accepts), .run = (runs), .in_place_inputs = EBB_INPUT(DATA),          \
    .narrowing = EBB_NARROW_TO_FOLLOW

const cuda_op cuda_normalization_ops[] = {
    {{.op = "ArgMax", .accept = cuda_accept_real, .run = run_extreme}, false},
    {{.op = "ArgMin", .accept = cuda_accept_real, .run = run_extreme}, true},
    {{.op = "BatchNormalization",
      .accept = accept_batch,
      .create = create_batch,
      .run = run_batch,
      .layouts = EBB_ANY_LAYOUT,
      .in_place_inputs = EBB_INPUT(DATA)},
     0},
    {{BY_ROWS("GroupNormalization", cuda_accept_real, run_groups)}, true},
    {{BY_ROWS("InstanceNormalization", cuda_accept_real, run_groups)}, true},
    {{BY_ROWS("LayerNormalization", accept_layer, run_layer)}, true},
    {{BY_ROWS("LogSoftmax", cuda_accept_real, run_softmax)}, true},
    {{BY_ROWS("RMSNormalization", accept_layer, run_layer)}, false},
    {{BY_ROWS("Softmax", cuda_accept_real, run_softmax)}, false},
    {{0}, 0},
};
