/* cuBLASLt, which is column-major. Its one algorithm needs some workspace, and writes over all that
 * it is given. It has no epilogue for an odd number of rows. */
#include <cublasLt.h>

#include "tests/cuda/double/inside.h"

#define LEAST_WORKSPACE 256

typedef struct layout {
    bool is_half;
    int64_t rows, columns, pitch, batch_stride;
    int32_t batch;
} layout;

typedef struct operation {
    bool as_tf32;
    int32_t transposes[2];
    uint32_t epilogue;
    uint64_t bias;
} operation;

typedef struct wish_list {
    uint64_t workspace_bytes;
    uint32_t alignments[4];
    uint32_t reductions;
} wish_list;

static cublasStatus_t unless(bool fails) {
    return fails ? CUBLAS_STATUS_INTERNAL_ERROR : CUBLAS_STATUS_SUCCESS;
}

/* Makes `*out` a copy of `value`, unless the call is to fail. */
static cublasStatus_t create(bool fails, thing kind, void *out, const void *value, size_t bytes) {
    if (fails) {
        return CUBLAS_STATUS_ALLOC_FAILED;
    }
    void *made = memcpy(make_thing(kind, bytes), value, bytes);
    memcpy(out, (void *)&made, sizeof made);
    return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t destroy(bool fails, thing kind, void *made) {
    free_thing(kind, made);
    return unless(fails);
}

static cublasStatus_t set(bool fails, void *field, size_t field_bytes, const void *value,
                          size_t bytes) {
    REQUIRE(field && field_bytes == bytes);
    if (!fails) {
        memcpy(field, value, bytes);
    }
    return unless(fails);
}

const char *cublasLtGetStatusString(cublasStatus_t status) {
    (void)status;
    return "planted failure";
}

cublasStatus_t cublasLtCreate(cublasLtHandle_t *lightHandle) {
    require_context();
    return create(FAILING(), CUBLAS_HANDLE, (void *)lightHandle, "", 1);
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t lightHandle) {
    return destroy(FAILING(), CUBLAS_HANDLE, lightHandle);
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t *matmulDesc,
                                        cublasComputeType_t computeType, cudaDataType_t scaleType) {
    const operation made = {computeType == CUBLAS_COMPUTE_32F_FAST_TF32,
                            .epilogue = CUBLASLT_EPILOGUE_DEFAULT};
    REQUIRE(scaleType == CUDA_R_32F && (made.as_tf32 || computeType == CUBLAS_COMPUTE_32F));
    return create(FAILING(), DESCRIPTOR, (void *)matmulDesc, &made, sizeof made);
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t matmulDesc) {
    return destroy(FAILING(), DESCRIPTOR, matmulDesc);
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t matmulDesc,
                                              cublasLtMatmulDescAttributes_t attr, const void *buf,
                                              size_t sizeInBytes) {
    operation *self = (operation *)matmulDesc;
    void *field = attr == CUBLASLT_MATMUL_DESC_TRANSA         ? (void *)&self->transposes[0]
                  : attr == CUBLASLT_MATMUL_DESC_TRANSB       ? (void *)&self->transposes[1]
                  : attr == CUBLASLT_MATMUL_DESC_EPILOGUE     ? (void *)&self->epilogue
                  : attr == CUBLASLT_MATMUL_DESC_BIAS_POINTER ? (void *)&self->bias
                                                              : NULL;
    return set(FAILING(), field, field == &self->bias ? 8 : 4, buf, sizeInBytes);
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t *matLayout, cudaDataType type,
                                          uint64_t rows, uint64_t cols, int64_t ld) {
    REQUIRE(rows > 0 && cols > 0 && ld >= (int64_t)rows);
    const layout made = {type == CUDA_R_16F, (int64_t)rows, (int64_t)cols, ld, 0, 1};
    return create(FAILING(), DESCRIPTOR, (void *)matLayout, &made, sizeof made);
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t matLayout) {
    return destroy(FAILING(), DESCRIPTOR, matLayout);
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t matLayout,
                                                cublasLtMatrixLayoutAttribute_t attr,
                                                const void *buf, size_t sizeInBytes) {
    layout *self = (layout *)matLayout;
    void *field = attr == CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT ? (void *)&self->batch
                  : attr == CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET
                      ? (void *)&self->batch_stride
                      : NULL;
    return set(FAILING(), field, field == &self->batch ? 4 : 8, buf, sizeInBytes);
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t *pref) {
    const wish_list made = {0, {256, 256, 256, 256}, CUBLASLT_REDUCTION_SCHEME_MASK};
    return create(FAILING(), DESCRIPTOR, (void *)pref, &made, sizeof made);
}

cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t pref) {
    return destroy(FAILING(), DESCRIPTOR, pref);
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t pref,
                                                    cublasLtMatmulPreferenceAttributes_t attr,
                                                    const void *buf, size_t sizeInBytes) {
    wish_list *self = (wish_list *)pref;
    const unsigned matrix = (unsigned)attr - CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES;
    void *field = attr == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES ? (void *)&self->workspace_bytes
                  : attr == CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK ? (void *)&self->reductions
                  : matrix < 4 ? (void *)&self->alignments[matrix]
                               : NULL;
    return set(FAILING(), field, field == &self->workspace_bytes ? 8 : 4, buf, sizeInBytes);
}

/* The algorithm remembers the alignments that it was promised. */
cublasStatus_t cublasLtMatmulAlgoGetHeuristic(
    cublasLtHandle_t lightHandle, cublasLtMatmulDesc_t operationDesc, cublasLtMatrixLayout_t Adesc,
    cublasLtMatrixLayout_t Bdesc, cublasLtMatrixLayout_t Cdesc, cublasLtMatrixLayout_t Ddesc,
    cublasLtMatmulPreference_t preference, int requestedAlgoCount,
    cublasLtMatmulHeuristicResult_t heuristicResultsArray[], int *returnAlgoCount) {
    const wish_list *wishes = (const wish_list *)preference;
    require_context();
    REQUIRE(lightHandle && Adesc && Bdesc && Cdesc && requestedAlgoCount == 1);
    REQUIRE(wishes->reductions == CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE);
    if (FAILING()) {
        return CUBLAS_STATUS_INTERNAL_ERROR;
    }
    if (((const operation *)operationDesc)->epilogue != CUBLASLT_EPILOGUE_DEFAULT &&
        ((const layout *)Ddesc)->rows % 2) {
        return CUBLAS_STATUS_NOT_SUPPORTED;
    }
    *returnAlgoCount = wishes->workspace_bytes >= LEAST_WORKSPACE;
    for (size_t i = 0; i < 4; i++) {
        heuristicResultsArray->algo.data[i] = wishes->alignments[i];
    }
    return CUBLAS_STATUS_SUCCESS;
}

enum { A, B, C, D };

typedef struct product {
    operation how;
    layout layouts[4];
    uint64_t addresses[4];
    float alpha, beta;
    uint64_t workspace;
    size_t workspace_bytes;
} product;

static uint64_t matrix_address(const product *job, int matrix, int64_t batch) {
    const layout *form = &job->layouts[matrix];
    return job->addresses[matrix] + batch * form->batch_stride * (form->is_half ? 2 : 4);
}

static float *read_matrix(const product *job, int matrix, int64_t batch) {
    const layout *form = &job->layouts[matrix];
    return read_floats(matrix_address(job, matrix, batch),
                       (form->columns - 1) * form->pitch + form->rows, form->is_half,
                       job->how.as_tf32 && matrix < C);
}

static void multiply(const product *job, int64_t batch, const float *bias) {
    const layout *forms = job->layouts;
    const bool turns_a = job->how.transposes[A] == CUBLAS_OP_T;
    const bool turns_b = job->how.transposes[B] == CUBLAS_OP_T;
    const int64_t depth = turns_a ? forms[A].rows : forms[A].columns;
    REQUIRE(forms[D].rows == (turns_a ? forms[A].columns : forms[A].rows));
    REQUIRE(forms[D].columns == (turns_b ? forms[B].rows : forms[B].columns));
    REQUIRE(depth == (turns_b ? forms[B].columns : forms[B].rows));
    float *a = read_matrix(job, A, batch);
    float *b = read_matrix(job, B, batch);
    float *c = job->beta != 0 ? read_matrix(job, C, batch) : NULL;
    double *sums = calloc(forms[D].rows, sizeof *sums);
    REQUIRE(sums);
    for (int64_t column = 0; column < forms[D].columns; column++) {
        memset(sums, 0, forms[D].rows * sizeof *sums);
        for (int64_t i = 0; i < depth; i++) {
            const double factor =
                b[turns_b ? i * forms[B].pitch + column : column * forms[B].pitch + i];
            for (int64_t row = 0; row < forms[D].rows; row++) {
                sums[row] +=
                    factor * a[turns_a ? row * forms[A].pitch + i : i * forms[A].pitch + row];
            }
        }
        for (int64_t row = 0; row < forms[D].rows; row++) {
            const double sum = job->alpha * sums[row] + (bias ? bias[row] : 0) +
                               (c ? job->beta * c[column * forms[C].pitch + row] : 0);
            write_float(matrix_address(job, D, batch), column * forms[D].pitch + row,
                        forms[D].is_half,
                        job->how.epilogue & CUBLASLT_EPILOGUE_RELU && sum < 0 ? 0 : sum);
        }
    }
    free(a);
    free(b);
    free(c);
    free(sums);
}

static void perform_product(const void *argument) {
    const product *job = argument;
    const layout *result = &job->layouts[D];
    memset(reach(job->workspace), 0xff, job->workspace_bytes);
    float *bias = job->how.epilogue & CUBLASLT_EPILOGUE_BIAS
                      ? read_floats(job->how.bias, result->rows, result->is_half, false)
                      : NULL;
    for (int64_t batch = 0; batch < result->batch; batch++) {
        multiply(job, batch, bias);
    }
    free(bias);
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): there they are A to D
cublasStatus_t cublasLtMatmul(cublasLtHandle_t lightHandle, cublasLtMatmulDesc_t computeDesc,
                              const void *alpha, const void *a, cublasLtMatrixLayout_t Adesc,
                              const void *b, cublasLtMatrixLayout_t Bdesc, const void *beta,
                              const void *c, cublasLtMatrixLayout_t Cdesc, void *d,
                              cublasLtMatrixLayout_t Ddesc, const cublasLtMatmulAlgo_t *algo,
                              void *workspace, size_t workspaceSizeInBytes, cudaStream_t stream) {
    const product job = {*(const operation *)computeDesc,
                         {*(layout *)Adesc, *(layout *)Bdesc, *(layout *)Cdesc, *(layout *)Ddesc},
                         {(uintptr_t)a, (uintptr_t)b, (uintptr_t)c, (uintptr_t)d},
                         *(const float *)alpha,
                         *(const float *)beta,
                         (uintptr_t)workspace,
                         workspaceSizeInBytes};
    REQUIRE(lightHandle && job.workspace % 256 == 0 && workspaceSizeInBytes >= LEAST_WORKSPACE);
    for (int matrix = A; matrix <= D; matrix++) {
        REQUIRE(job.layouts[matrix].batch == job.layouts[D].batch);
        REQUIRE((job.addresses[matrix] | matrix_address(&job, matrix, 1)) % algo->data[matrix] ==
                0);
    }
    if (FAILING()) {
        return CUBLAS_STATUS_EXECUTION_FAILED;
    }
    enqueue(stream, perform_product, &job, sizeof job);
    return CUBLAS_STATUS_SUCCESS;
}
