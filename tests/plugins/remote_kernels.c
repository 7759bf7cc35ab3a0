/* The device's kernels. Each leans on another part of the ABI. */
#include <stdlib.h>

#include "remote.h"

static int32_t accept_floats(const ebb_step *step) {
    return step->inputs[0]->dtype == EBB_FLOAT32;
}

static ebb_status enqueue(const ebb_step *step, remote_work work, ebb_error *error) {
    (void)error;
    work.output = remote_reach(step->outputs[0]->data);
    work.inputs[0] = remote_reach(step->inputs[0]->data);
    remote_enqueue(step->stream, work);
    return EBB_OK;
}

/* Relu: in place, and in either layout. */

static void perform_relu(const remote_work *work) {
    const float *input = work->inputs[0];
    for (int64_t i = 0; i < work->sizes[0]; i++) {
        ((float *)work->output)[i] = input[i] < 0 ? 0 : input[i];
    }
}

static ebb_status run_relu(const ebb_step *step, ebb_error *error) {
    const char *excess = step->host->setting(step->host, "relu_excess");
    const int64_t count =
        ebb_operand_elements(step->inputs[0]) + (excess ? strtol(excess, NULL, 10) : 0);
    return enqueue(step, (remote_work){perform_relu, .sizes = {count}}, error);
}

/* Add: its constants are uploaded by the core. It proves at load, from equal symbols, that the
 * second input is the last axes of the output and the first is all of it. */

static int32_t ends_like(const ebb_operand *part, const ebb_operand *whole) {
    int32_t same = part->rank >= 0 && part->rank <= whole->rank;
    for (int32_t back = 1; same && back <= part->rank; back++) {
        const int64_t dim = part->dims[part->rank - back];
        same = dim != -1 && dim == whole->dims[whole->rank - back];
    }
    return same;
}

static int32_t accept_add(const ebb_step *step) {
    return accept_floats(step) &&
           (step->inputs[1]->rank == 0 || ends_like(step->inputs[1], step->inputs[0]));
}

static void perform_add(const remote_work *work) {
    const float *left = work->inputs[0];
    const float *right = work->inputs[1];
    for (int64_t i = 0; i < work->sizes[0]; i++) {
        ((float *)work->output)[i] = left[i] + right[i % work->sizes[1]];
    }
}

static ebb_status run_add(const ebb_step *step, ebb_error *error) {
    const remote_work work = {
        perform_add, .inputs[1] = remote_reach(step->inputs[1]->data),
        .sizes = {ebb_operand_elements(step->inputs[0]), ebb_operand_elements(step->inputs[1])}};
    return enqueue(step, work, error);
}

/* MatMul: packs its weights on the device, and has per-shape state and a workspace, which must all
 * last until the stream is waited for. */

typedef struct product_shape {
    int64_t rows;
    int64_t depth;
    int64_t columns;
} product_shape;

static product_shape shape_of_product(const ebb_step *step) {
    return (product_shape){step->inputs[0]->dims[0], step->inputs[1]->dims[0],
                           step->inputs[1]->dims[1]};
}

static int32_t accept_matmul(const ebb_step *step) {
    return accept_floats(step) && step->inputs[0]->rank == 2 && step->inputs[1]->rank == 2 &&
           step->inputs[1]->constant;
}

static ebb_status create_matmul(const ebb_step *step, ebb_allocator *allocator,
                                ebb_created *out_created, ebb_error *error) {
    const product_shape shape = shape_of_product(step);
    const int64_t count = shape.depth * shape.columns;
    void *packed = allocator->allocate_on_device(allocator, (uint64_t)count * sizeof(float), error);
    if (!packed) {
        return EBB_ERROR_MEMORY;
    }
    for (int64_t i = 0; i < count; i++) {
        ((float *)remote_reach(packed))[i % shape.columns * shape.depth + i / shape.columns] =
            ((const float *)step->inputs[1]->data)[i];
    }
    out_created->instance = packed;
    out_created->packed_inputs = 1U << 1;
    return EBB_OK;
}

static ebb_status measure_matmul(const ebb_step *step, ebb_needs *out_needs, ebb_error *error) {
    (void)error;
    const product_shape shape = shape_of_product(step);
    out_needs->least_workspace_bytes = (uint64_t)(shape.rows * shape.columns) * sizeof(double);
    out_needs->state_bytes = sizeof shape;
    out_needs->vendor_bytes = 1000;
    out_needs->key_bytes = sizeof shape;
    memcpy(out_needs->key, &shape, sizeof shape);
    return EBB_OK;
}

static ebb_status specialize_matmul(const ebb_step *step, ebb_allocator *allocator,
                                    void **out_state, ebb_error *error) {
    product_shape *shape = *out_state = allocator->allocate(allocator, sizeof *shape, error);
    if (!shape) {
        return EBB_ERROR_MEMORY;
    }
    *shape = shape_of_product(step);
    return EBB_OK;
}

static void perform_matmul(const remote_work *work) {
    const product_shape *shape = work->state;
    double *sums = work->workspace;
    for (int64_t i = 0; i < shape->rows * shape->columns; i++) {
        const float *row = (const float *)work->inputs[0] + i / shape->columns * shape->depth;
        const float *column = (const float *)work->inputs[1] + i % shape->columns * shape->depth;
        sums[i] = 0;
        for (int64_t k = 0; k < shape->depth; k++) {
            sums[i] += (double)row[k] * column[k];
        }
    }
    for (int64_t i = 0; i < shape->rows * shape->columns; i++) {
        ((float *)work->output)[i] = (float)sums[i];
    }
}

static ebb_status run_matmul(const ebb_step *step, ebb_error *error) {
    if (step->inputs[1]->data) {
        return step->host->fail(error, EBB_ERROR_BACKEND, "a packed weight was kept as well");
    }
    const remote_work work = {perform_matmul, .inputs[1] = remote_reach(step->instance),
                              .workspace = remote_reach(step->workspace), .state = step->state};
    return enqueue(step, work, error);
}

/* Tile: reads its repeats on the host. */

static int32_t accept_tile(const ebb_step *step) {
    return accept_floats(step) && step->inputs[0]->rank == 2;
}

static void perform_tile(const remote_work *work) {
    const int64_t rows = work->sizes[0];
    const int64_t columns = work->sizes[1];
    const int64_t width = columns * work->sizes[3];
    for (int64_t i = 0; i < rows * work->sizes[2] * width; i++) {
        ((float *)work->output)[i] =
            ((const float *)work->inputs[0])[i / width % rows * columns + i % columns];
    }
}

static ebb_status run_tile(const ebb_step *step, ebb_error *error) {
    const int64_t *dims = step->inputs[0]->dims;
    const int64_t *repeats = step->inputs[1]->data;
    return enqueue(step,
                   (remote_work){perform_tile, .sizes = {dims[0], dims[1], repeats[0], repeats[1]}},
                   error);
}

/* NonZero: sizes its output from data, and leaves the positions in its workspace for `run`. */

static int32_t accept_nonzero(const ebb_step *step) {
    return accept_floats(step) && step->inputs[0]->rank == 1;
}

static ebb_status measure_nonzero(const ebb_step *step, ebb_needs *out_needs, ebb_error *error) {
    (void)error;
    out_needs->least_workspace_bytes = (uint64_t)step->inputs[0]->dims[0] * sizeof(int64_t);
    return EBB_OK;
}

static ebb_status size_nonzero(const ebb_step *step, ebb_result_shape *const *out_shapes,
                               ebb_error *error) {
    (void)error;
    remote_drain(step->stream);
    const float *input = remote_reach(step->inputs[0]->data);
    int64_t count = 0;
    for (int64_t i = 0; i < step->inputs[0]->dims[0]; i++) {
        if (input[i] != 0) {
            ((int64_t *)remote_reach(step->workspace))[count++] = i;
        }
    }
    out_shapes[0]->rank = 2;
    out_shapes[0]->dims[0] = 1;
    out_shapes[0]->dims[1] = count;
    return EBB_OK;
}

static void perform_nonzero(const remote_work *work) {
    memcpy(work->output, work->workspace, (size_t)work->sizes[0] * sizeof(int64_t));
}

static ebb_status run_nonzero(const ebb_step *step, ebb_error *error) {
    const remote_work work = {perform_nonzero, .workspace = remote_reach(step->workspace),
                              .sizes = {step->outputs[0]->dims[1]}};
    return enqueue(step, work, error);
}

ebb_status remote_add_kernels(const ebb_host *host, ebb_error *error) {
    const ebb_kernel kernels[] = {
        {.op = "Relu",
         .layouts = EBB_LAYOUT_BIT(EBB_LAYOUT_PLAIN) | EBB_LAYOUT_BIT(EBB_LAYOUT_CHANNELS_LAST),
         .in_place_inputs = 1,
         .accept = accept_floats,
         .run = run_relu},
        {.op = "Add", .in_place_inputs = 3, .accept = accept_add, .run = run_add},
        {.op = "MatMul",
         .accept = accept_matmul,
         .create = create_matmul,
         .measure = measure_matmul,
         .specialize = specialize_matmul,
         .run = run_matmul},
        {.op = "Tile", .accept = accept_tile, .run = run_tile},
        {.op = "NonZero",
         .accept = accept_nonzero,
         .measure = measure_nonzero,
         .output_shapes = size_nonzero,
         .run = run_nonzero},
    };
    ebb_status status = EBB_OK;
    for (size_t i = 0; i < sizeof kernels / sizeof kernels[0] && status == EBB_OK; i++) {
        ebb_kernel kernel = kernels[i];
        kernel.struct_size = sizeof kernel;
        kernel.device = "remote";
        status = host->add_kernel(host, &kernel, error);
    }
    return status;
}
