/* Choosing a cuBLASLt algorithm for a batch of matrix products, and running it. */
#ifndef EBB_PLUGINS_CUDA_CUBLAS_PRODUCT_H
#define EBB_PLUGINS_CUDA_CUBLAS_PRODUCT_H

#include "plugins/cuda/ops/map.h"

enum { CUDA_RESULT, CUDA_LEFT, CUDA_RIGHT, CUDA_MATRICES };

/* All that an algorithm depends on, so it serves as a key. Matrices are dense and row-major. */
typedef struct cuda_product {
    int64_t rows, columns, depth, batch;
    int64_t batch_strides[CUDA_MATRICES];
    ebb_dtype dtype;
    int32_t transposes_left, transposes_right;
    int32_t allows_tf32;
    uint32_t alignment; /* of every matrix */
    uint32_t wanted;    /* the CUDA_WITH_ parts of its epilogue that the library may do */
} cuda_product;

typedef struct cuda_algorithm {
    bool found;
    uint32_t fused; /* those of the wanted parts that it does */
    cublasLtMatmulAlgo_t choice;
    cublasLtMatmulDesc_t operation;
    cublasLtMatrixLayout_t layouts[CUDA_MATRICES];
} cuda_algorithm;

#define CUDA_ALGORITHM_BYTES 1024 /* of cuBLASLt's descriptors for one, rounded up */

/* Takes the best by the library's heuristics that fits. Destroy it even if none is found. */
EBB_MUST_CHECK ebb_status cuda_algorithm_choose(const cuda_backend *backend,
                                                const cuda_product *product, cuda_address bias,
                                                uint64_t allowance, cuda_algorithm *out_algorithm,
                                                ebb_error *error);
void cuda_algorithm_destroy(const cuda_calls *calls, const cuda_algorithm *algorithm);

typedef struct cuda_product_addresses {
    cuda_address matrices[CUDA_MATRICES];
    cuda_address bias, residual;
} cuda_product_addresses;

/* The result is the product times `scale`, and what is fused. One thread at a time may run one. */
EBB_MUST_CHECK ebb_status cuda_algorithm_run(const ebb_step *step, const cuda_algorithm *algorithm,
                                             const cuda_product_addresses *addresses, float scale,
                                             ebb_error *error);

#endif
