/* Matrix products, on cuBLASLt, or on a plain kernel if it has no algorithm. The variant is true
 * for Gemm. */
#include "plugins/cuda/cublas_product.h"

enum { LEFT, RIGHT, BIAS, RESIDUAL };

typedef struct matmul_state {
    cuda_algorithm algorithm;
    pthread_mutex_t lock;
} matmul_state;

typedef struct matmul {
    cuda_product product; /* of one call, which covers the innermost batch axis */
    cuda_walk calls;      /* the other batch axes */
    float scale;
    cuda_epilogue epilogue;
} matmul;

static int32_t accept_matmul(const ebb_step *step) {
    return cuda_accept_real(step) && ebb_op_activation(step->op).kind != EBB_ACTIVATION_UNKNOWN;
}

/* Every batch axis, with strides in elements. A vector is a matrix of one row or column. */
static cuda_walk walk_batches(const ebb_step *step, const cuda_product *product) {
    const ebb_operand *factors[] = {step->inputs[LEFT], step->inputs[RIGHT]};
    const ebb_operand *output = step->outputs[0];
    const int32_t rank = output->rank - (factors[0]->rank > 1) - (factors[1]->rank > 1);
    int64_t strides[CUDA_MATRICES] = {product->rows * product->columns,
                                      product->rows * product->depth,
                                      product->depth * product->columns};
    cuda_walk walk = {0};
    for (int32_t back = 1; back <= rank; back++) {
        cuda_walk_axis axis = {output->dims[rank - back], {strides[CUDA_RESULT]}};
        strides[CUDA_RESULT] *= axis.size;
        for (size_t i = 0; i < 2; i++) {
            const int32_t own = factors[i]->rank - 2 - back;
            if (own >= 0 && factors[i]->dims[own] > 1) {
                axis.strides[CUDA_LEFT + i] = strides[CUDA_LEFT + i];
                strides[CUDA_LEFT + i] *= axis.size;
            }
        }
        cuda_walk_add(&walk, axis);
    }
    cuda_walk_simplify(&walk);
    return walk;
}

static uint32_t alignment_over(const cuda_walk *batches, ebb_dtype dtype) {
    uint64_t bits = CUDA_ALIGNMENT;
    for (int32_t axis = 0; axis < batches->rank; axis++) {
        for (size_t i = 0; i < CUDA_MATRICES; i++) {
            bits |= (uint64_t)batches->axes[axis].strides[i] * ebb_dtype_bytes(dtype);
        }
    }
    return (uint32_t)(bits & (~bits + 1));
}

/* The library's bias is one row, and its Relu comes last. */
static uint32_t parts_to_fuse(const cuda_epilogue *epilogue, int64_t columns) {
    const ebb_operand *bias = epilogue->bias;
    const bool takes_bias = bias && epilogue->bias_scale == 1 && ebb_length_of(bias) == columns &&
                            bias->rank > 0 && bias->dims[bias->rank - 1] == columns;
    const bool takes_relu = epilogue->activation.formula == CUDA_RELU && (takes_bias || !bias);
    return (takes_bias ? CUDA_WITH_BIAS : 0) | (epilogue->residual ? CUDA_WITH_RESIDUAL : 0) |
           (takes_relu ? CUDA_WITH_RELU : 0);
}

static matmul describe(const ebb_step *step) {
    const ebb_operand *left = step->inputs[LEFT];
    const ebb_operand *right = step->inputs[RIGHT];
    const bool is_gemm = cuda_variant(step);
    matmul self = {
        .product = {.dtype = left->dtype,
                    .transposes_left = ebb_op_int(step->op, "transA") != 0,
                    .transposes_right = ebb_op_int(step->op, "transB") != 0,
                    .allows_tf32 = step->op->precision != EBB_PRECISION_FP32},
        .scale = is_gemm ? ebb_op_float(step->op, "alpha") : 1,
        .epilogue = {ebb_input_of(step, BIAS), is_gemm ? ebb_op_float(step->op, "beta") : 1,
                     ebb_input_of(step, RESIDUAL), cuda_activation(step->op)},
    };
    cuda_product *product = &self.product;
    product->depth = left->dims[left->rank - 1 - product->transposes_left];
    product->rows = left->rank > 1 ? left->dims[left->rank - 2 + product->transposes_left] : 1;
    product->columns =
        right->rank > 1 ? right->dims[right->rank - 1 - product->transposes_right] : 1;
    product->wanted = parts_to_fuse(&self.epilogue, product->columns);

    self.calls = walk_batches(step, product);
    cuda_walk_axis *inner = &self.calls.axes[0];
    if (inner->strides[CUDA_RIGHT] == 0) { /* so the left matrices are one tall one */
        product->rows *= inner->size;
        inner->size = 1;
        cuda_walk_simplify(&self.calls);
    }
    product->alignment = alignment_over(&self.calls, product->dtype);
    product->batch = inner->size;
    memcpy(product->batch_strides, inner->strides, sizeof product->batch_strides);
    inner->size = 1;
    cuda_walk_simplify(&self.calls);
    return self;
}

static ebb_status measure_matmul(const ebb_step *step, ebb_needs *out_needs, ebb_error *error) {
    (void)error;
    const cuda_product key = describe(step).product;
    if (key.depth == 0 || (key.rows | key.columns | key.depth | key.batch) > INT32_MAX) {
        return EBB_OK;
    }
    cuda_ask_for_workspace(step, 4 * ebb_length_of(step->outputs[0]) * sizeof(float), out_needs);
    memcpy(out_needs->key, &key, sizeof key);
    out_needs->key_bytes = sizeof key;
    out_needs->state_bytes = sizeof(matmul_state);
    out_needs->vendor_bytes = CUDA_ALGORITHM_BYTES;
    return EBB_OK;
}

static ebb_status specialize_matmul(const ebb_step *step, ebb_allocator *allocator,
                                    void **out_state, ebb_error *error) {
    const cuda_backend *backend = step->plugin;
    matmul_state *state = *out_state = allocator->allocate(allocator, sizeof *state, error);
    if (!state) {
        return EBB_ERROR_MEMORY;
    }
    const matmul self = describe(step);
    const ebb_status status =
        cuda_algorithm_choose(backend, &self.product, cuda_data(self.epilogue.bias),
                              step->workspace_bytes, &state->algorithm, error);
    if (status != EBB_OK) {
        cuda_algorithm_destroy(&backend->context.calls, &state->algorithm);
        return status;
    }
    pthread_mutex_init(&state->lock, NULL);
    return EBB_OK;
}

static void destroy_matmul_state(void *plugin, void *given) {
    const cuda_backend *backend = plugin;
    matmul_state *state = given;
    cuda_algorithm_destroy(&backend->context.calls, &state->algorithm);
    pthread_mutex_destroy(&state->lock);
}

static ebb_status call_library(const ebb_step *step, const matmul *self,
                               const cuda_algorithm *algorithm, ebb_error *error) {
    const uint64_t element = ebb_dtype_bytes(self->product.dtype);
    for (int64_t call = 0; call < self->calls.count; call++) {
        cuda_product_addresses addresses = {
            {cuda_data(step->outputs[0]), cuda_data(step->inputs[LEFT]),
             cuda_data(step->inputs[RIGHT])},
            cuda_data(self->epilogue.bias),
            cuda_data(self->epilogue.residual)}; /* a product with a residual is one call */
        for (int64_t i = 0, rest = call; i < self->calls.rank; rest /= self->calls.axes[i++].size) {
            const cuda_walk_axis *axis = &self->calls.axes[i];
            for (size_t matrix = 0; matrix < CUDA_MATRICES; matrix++) {
                addresses.matrices[matrix] += rest % axis->size * axis->strides[matrix] * element;
            }
        }
        CUDA_TRY(cuda_algorithm_run(step, algorithm, &addresses, self->scale, error));
    }
    return EBB_OK;
}

static ebb_status multiply_plainly(const ebb_step *step, const matmul *self, ebb_error *error) {
    const cuda_product *product = &self->product;
    const int64_t *strides = product->batch_strides;
    cuda_product_arguments job = {.walk = self->calls,
                                  .to = cuda_tensor_of(step->outputs[0]),
                                  .a = cuda_data(step->inputs[LEFT]),
                                  .b = cuda_data(step->inputs[RIGHT]),
                                  .depth = product->depth,
                                  .a_step = product->transposes_left ? product->rows : 1,
                                  .b_step = product->transposes_right ? 1 : product->columns,
                                  .scale = self->scale};
    cuda_walk_add(&job.walk,
                  (cuda_walk_axis){product->batch, {strides[0], strides[1], strides[2]}});
    cuda_walk_add(&job.walk, (cuda_walk_axis){product->rows,
                                              {product->columns,
                                               product->transposes_left ? 1 : product->depth, 0}});
    cuda_walk_add(
        &job.walk,
        (cuda_walk_axis){product->columns, {1, 0, product->transposes_right ? product->depth : 1}});
    cuda_walk_simplify(&job.walk);
    return CUDA_LAUNCH(step, multiply, &job, job.walk.count, 1, error);
}

static ebb_status run_matmul(const ebb_step *step, ebb_error *error) {
    const matmul self = describe(step);
    matmul_state *state = step->state;
    if (!state || !state->algorithm.found) {
        CUDA_TRY(multiply_plainly(step, &self, error));
        return cuda_finish(step, self.epilogue, 0, error);
    }
    pthread_mutex_lock(&state->lock);
    const ebb_status status = call_library(step, &self, &state->algorithm, error);
    pthread_mutex_unlock(&state->lock);
    CUDA_TRY(status);
    return cuda_finish(step, self.epilogue, state->algorithm.fused, error);
}

#define MULTIPLIES(in_domain, name)                                                                \
    .domain = (in_domain), .op = (name), .accept = accept_matmul, .measure = measure_matmul,       \
    .specialize = specialize_matmul, .destroy_state = destroy_matmul_state, .run = run_matmul,     \
    .narrowing = EBB_NARROW_ALWAYS

const cuda_op cuda_matmul_ops[] = {
    {{MULTIPLIES("", "Gemm")}, true},
    {{MULTIPLIES("", "MatMul")}, false},
    {{MULTIPLIES("ebb", "FusedMatMul")}, false},
    {{0}, 0},
};
