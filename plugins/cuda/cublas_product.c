/* cuBLASLt is column-major, so it is asked for the transposed result: right' x left'. */
#include "plugins/cuda/cublas_product.h"

#define SET_ATTRIBUTE(calls, error, setter, descriptor, name, type, value)                         \
    CUDA_CUBLAS(calls, error, setter, descriptor, name, &(type){value}, sizeof(type))
#define SET_OPERATION(calls, error, ...)                                                           \
    SET_ATTRIBUTE(calls, error, cublasLtMatmulDescSetAttribute, __VA_ARGS__)
#define SET_LAYOUT(calls, error, ...)                                                              \
    SET_ATTRIBUTE(calls, error, cublasLtMatrixLayoutSetAttribute, __VA_ARGS__)
#define SET_PREFERENCE(calls, error, ...)                                                          \
    SET_ATTRIBUTE(calls, error, cublasLtMatmulPreferenceSetAttribute, __VA_ARGS__)

static ebb_status describe_matrices(const cuda_calls *calls, const cuda_product *product,
                                    cuda_algorithm *algorithm, ebb_error *error) {
    /* For each, as it is stored: the length of a row, and how many there are. */
    const int64_t left[] = {product->depth, product->rows};
    const int64_t right[] = {product->columns, product->depth};
    const int64_t sides[CUDA_MATRICES][2] = {
        {product->columns, product->rows},
        {left[product->transposes_left], left[!product->transposes_left]},
        {right[product->transposes_right], right[!product->transposes_right]}};
    for (size_t i = 0; i < CUDA_MATRICES; i++) {
        cublasLtMatrixLayout_t layout = NULL;
        CUDA_TRY(CUDA_CUBLAS(calls, error, cublasLtMatrixLayoutCreate, &layout,
                             product->dtype == EBB_FLOAT16 ? CUDA_R_16F : CUDA_R_32F, sides[i][0],
                             sides[i][1], sides[i][0]));
        algorithm->layouts[i] = layout;
        if (product->batch > 1) {
            CUDA_TRY(SET_LAYOUT(calls, error, layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, int32_t,
                                (int32_t)product->batch));
            CUDA_TRY(SET_LAYOUT(calls, error, layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
                                int64_t, product->batch_strides[i]));
        }
    }
    return EBB_OK;
}

static ebb_status describe_operation(const cuda_calls *calls, const cuda_product *product,
                                     cuda_algorithm *algorithm, ebb_error *error) {
    const bool uses_tf32 = product->allows_tf32 && product->dtype == EBB_FLOAT32;
    cublasLtMatmulDesc_t operation = NULL;
    CUDA_TRY(CUDA_CUBLAS(calls, error, cublasLtMatmulDescCreate, &operation,
                         uses_tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F,
                         CUDA_R_32F));
    algorithm->operation = operation;
    CUDA_TRY(SET_OPERATION(calls, error, operation, CUBLASLT_MATMUL_DESC_TRANSA, int32_t,
                           product->transposes_right ? CUBLAS_OP_T : CUBLAS_OP_N));
    return SET_OPERATION(calls, error, operation, CUBLASLT_MATMUL_DESC_TRANSB, int32_t,
                         product->transposes_left ? CUBLAS_OP_T : CUBLAS_OP_N);
}

/* Partial sums are kept in float32, and added in a fixed order. */
static ebb_status state_preferences(const cuda_calls *calls, cublasLtMatmulPreference_t preference,
                                    uint32_t alignment, uint64_t allowance, ebb_error *error) {
    static const cublasLtMatmulPreferenceAttributes_t alignments[] = {
        CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
        CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES};
    for (size_t i = 0; i < CUDA_COUNT_OF(alignments); i++) {
        CUDA_TRY(SET_PREFERENCE(calls, error, preference, alignments[i], uint32_t, alignment));
    }
    CUDA_TRY(SET_PREFERENCE(calls, error, preference, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
                            uint32_t, CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE));
    return SET_PREFERENCE(calls, error, preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                          uint64_t, allowance);
}

static ebb_status set_bias(const cuda_calls *calls, const cuda_algorithm *algorithm,
                           cuda_address bias, ebb_error *error) {
    return algorithm->fused & CUDA_WITH_BIAS
               ? SET_OPERATION(calls, error, algorithm->operation,
                               CUBLASLT_MATMUL_DESC_BIAS_POINTER, cuda_address, bias)
               : EBB_OK;
}

static ebb_status ask(const cuda_backend *backend, cublasLtMatmulPreference_t preference,
                      uint32_t fused, cuda_address bias, cuda_algorithm *algorithm,
                      ebb_error *error) {
    const cuda_calls *calls = &backend->context.calls;
    const uint32_t epilogue =
        fused & CUDA_WITH_BIAS
            ? (fused & CUDA_WITH_RELU ? CUBLASLT_EPILOGUE_RELU_BIAS : CUBLASLT_EPILOGUE_BIAS)
            : (fused & CUDA_WITH_RELU ? CUBLASLT_EPILOGUE_RELU : CUBLASLT_EPILOGUE_DEFAULT);
    algorithm->fused = fused;
    CUDA_TRY(SET_OPERATION(calls, error, algorithm->operation, CUBLASLT_MATMUL_DESC_EPILOGUE,
                           uint32_t, epilogue));
    CUDA_TRY(set_bias(calls, algorithm, bias, error)); /* the heuristics look at its alignment */
    const cublasLtMatrixLayout_t *layouts = algorithm->layouts;
    cublasLtMatmulHeuristicResult_t best;
    int count = 0;
    const cublasStatus_t status = calls->cublasLtMatmulAlgoGetHeuristic(
        backend->cublas, algorithm->operation, layouts[CUDA_RIGHT], layouts[CUDA_LEFT],
        layouts[CUDA_RESULT], layouts[CUDA_RESULT], preference, 1, &best, &count);
    algorithm->found = status == CUBLAS_STATUS_SUCCESS && count > 0;
    if (algorithm->found) {
        algorithm->choice = best.algo;
    }
    return status == CUBLAS_STATUS_NOT_SUPPORTED || status == CUBLAS_STATUS_INVALID_VALUE
               ? EBB_OK
               : cuda_cublas_status(calls, "cublasLtMatmulAlgoGetHeuristic", status, error);
}

ebb_status cuda_algorithm_choose(const cuda_backend *backend, const cuda_product *product,
                                 cuda_address bias, uint64_t allowance,
                                 cuda_algorithm *out_algorithm, ebb_error *error) {
    const cuda_calls *calls = &backend->context.calls;
    *out_algorithm = (cuda_algorithm){0};
    CUDA_TRY(describe_matrices(calls, product, out_algorithm, error));
    CUDA_TRY(describe_operation(calls, product, out_algorithm, error));
    cublasLtMatmulPreference_t preference = NULL;
    CUDA_TRY(CUDA_CUBLAS(calls, error, cublasLtMatmulPreferenceCreate, &preference));
    ebb_status status = state_preferences(calls, preference, product->alignment, allowance, error);
    if (status == EBB_OK) {
        status = ask(backend, preference, product->wanted, bias, out_algorithm, error);
    }
    if (status == EBB_OK && !out_algorithm->found && product->wanted) {
        status = ask(backend, preference, 0, bias, out_algorithm, error);
    }
    calls->cublasLtMatmulPreferenceDestroy(preference);
    return status;
}

void cuda_algorithm_destroy(const cuda_calls *calls, const cuda_algorithm *algorithm) {
    if (algorithm->operation) {
        calls->cublasLtMatmulDescDestroy(algorithm->operation);
    }
    for (size_t i = 0; i < CUDA_MATRICES && algorithm->layouts[i]; i++) {
        calls->cublasLtMatrixLayoutDestroy(algorithm->layouts[i]);
    }
}

ebb_status cuda_algorithm_run(const ebb_step *step, const cuda_algorithm *algorithm,
                              const cuda_product_addresses *addresses, float scale,
                              ebb_error *error) {
    const cuda_backend *backend = step->plugin;
    const cuda_calls *calls = &backend->context.calls;
    const cuda_stream *stream = step->stream;
    const cublasLtMatrixLayout_t *layouts = algorithm->layouts;
    const cuda_address *matrices = addresses->matrices;
    const bool adds = algorithm->fused & CUDA_WITH_RESIDUAL;
    const float residual_scale = adds ? 1 : 0;
    CUDA_TRY(set_bias(calls, algorithm, addresses->bias, error));
    return CUDA_CUBLAS(calls, error, cublasLtMatmul, backend->cublas, algorithm->operation, &scale,
                       cuda_pointer_to(matrices[CUDA_RIGHT]), layouts[CUDA_RIGHT],
                       cuda_pointer_to(matrices[CUDA_LEFT]), layouts[CUDA_LEFT], &residual_scale,
                       cuda_pointer_to(adds ? addresses->residual : matrices[CUDA_RESULT]),
                       layouts[CUDA_RESULT], cuda_pointer_to(matrices[CUDA_RESULT]),
                       layouts[CUDA_RESULT], &algorithm->choice, step->workspace,
                       step->workspace_bytes, stream->queue);
}
