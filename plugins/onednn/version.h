/* Asks oneDNN for a primitive. Its 2.x and 3.x APIs differ in nothing else that the plugin uses,
 * so version.c is the only file that tells them apart. */
#ifndef EBB_PLUGINS_ONEDNN_VERSION_H
#define EBB_PLUGINS_ONEDNN_VERSION_H

#include <oneapi/dnnl/dnnl.h>
#include <stdbool.h>

typedef enum onednn_operation {
    ONEDNN_NOTHING, /* the kernel fills its output without a primitive */
    ONEDNN_CONVOLUTION,
    ONEDNN_MATMUL,
    ONEDNN_MAX_POOL,
    ONEDNN_AVERAGE_POOL, /* of the taps that fall inside the input */
    ONEDNN_SOFTMAX,      /* these three along the rows of a matrix */
    ONEDNN_LOG_SOFTMAX,
    ONEDNN_LAYER_NORM,
    ONEDNN_ELEMENTWISE /* the request's first function */
} onednn_operation;

enum { ONEDNN_SOURCE, ONEDNN_WEIGHTS, ONEDNN_BIAS, ONEDNN_DESTINATION, ONEDNN_TENSORS };

/* A rank of 0 means that there is none. */
typedef struct onednn_tensor {
    int rank;
    dnnl_format_tag_t format;
    dnnl_dims_t dims;
    bool bfloat16; /* or else float32 */
} onednn_tensor;

typedef struct onednn_function {
    dnnl_alg_kind_t algorithm;
    float alpha;
    float beta;
} onednn_function;

typedef struct onednn_request {
    onednn_operation operation;
    onednn_tensor tensors[ONEDNN_TENSORS];
    dnnl_dims_t kernel;
    dnnl_dims_t strides;
    dnnl_dims_t gaps; /* between taps: one less than ONNX's dilations */
    dnnl_dims_t pads_begin;
    dnnl_dims_t pads_end;
    float epsilon;
    bool accumulates; /* adds what the destination holds, before the functions */
    int function_count;
    onednn_function functions[2];
} onednn_request;

/* Whether an implementation will do. */
typedef bool (*onednn_filter)(const_dnnl_primitive_desc_t candidate, const void *context);

/* Describes the first implementation, in oneDNN's order, that passes the filter, with a scratchpad
 * that the caller supplies. The result is the caller's to destroy; dnnl_unimplemented if none. */
dnnl_status_t onednn_search(dnnl_engine_t engine, const onednn_request *request,
                            onednn_filter filter, const void *context,
                            dnnl_primitive_desc_t *out_found);

#endif
