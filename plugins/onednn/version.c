#include "plugins/onednn/version.h"

#define INFERENCE dnnl_forward_inference

static dnnl_alg_kind_t algorithm_of(onednn_operation operation) {
    static const dnnl_alg_kind_t algorithms[ONEDNN_ELEMENTWISE + 1] = {
        [ONEDNN_CONVOLUTION] = dnnl_convolution_direct,
        [ONEDNN_MAX_POOL] = dnnl_pooling_max,
        [ONEDNN_AVERAGE_POOL] = dnnl_pooling_avg_exclude_padding,
        [ONEDNN_SOFTMAX] = dnnl_softmax_accurate,
        [ONEDNN_LOG_SOFTMAX] = dnnl_softmax_log,
    };
    return algorithms[operation];
}

static unsigned normalization_flags(const onednn_request *request) {
    return dnnl_use_scale | (request->tensors[ONEDNN_BIAS].rank ? dnnl_use_shift : 0);
}

static dnnl_data_type_t type_of(const onednn_tensor *tensor) {
    return tensor->bfloat16 ? dnnl_bf16 : dnnl_f32;
}

#if DNNL_VERSION_MAJOR >= 3

static dnnl_status_t make_layout(const onednn_tensor *tensor, dnnl_memory_desc_t *out_layout) {
    return dnnl_memory_desc_create_with_tag(out_layout, tensor->rank, tensor->dims, type_of(tensor),
                                            tensor->format);
}

static void destroy_layout(dnnl_memory_desc_t *layout) {
    dnnl_memory_desc_destroy(*layout);
}

static dnnl_status_t append_sum(dnnl_post_ops_t steps) {
    return dnnl_post_ops_append_sum(steps, 1.0F, 0, dnnl_data_type_undef);
}

static dnnl_status_t append_function(dnnl_post_ops_t steps, const onednn_function *function) {
    return dnnl_post_ops_append_eltwise(steps, function->algorithm, function->alpha,
                                        function->beta);
}

static dnnl_status_t describe(dnnl_engine_t engine, const onednn_request *request,
                              const dnnl_memory_desc_t *layouts,
                              const_dnnl_primitive_attr_t options, dnnl_primitive_desc_t *out) {
    const_dnnl_memory_desc_t from = layouts[ONEDNN_SOURCE];
    const_dnnl_memory_desc_t weights = layouts[ONEDNN_WEIGHTS];
    const_dnnl_memory_desc_t to = layouts[ONEDNN_DESTINATION];
    dnnl_alg_kind_t algorithm = algorithm_of(request->operation);
    const onednn_function *function = &request->functions[0];
    switch (request->operation) {
    case ONEDNN_CONVOLUTION:
        return dnnl_convolution_forward_primitive_desc_create(
            out, engine, INFERENCE, algorithm, from, weights, layouts[ONEDNN_BIAS], to,
            request->strides, request->gaps, request->pads_begin, request->pads_end, options);
    case ONEDNN_MATMUL:
        return dnnl_matmul_primitive_desc_create(out, engine, from, weights, NULL, to, options);
    case ONEDNN_MAX_POOL:
    case ONEDNN_AVERAGE_POOL:
        return dnnl_pooling_forward_primitive_desc_create(
            out, engine, INFERENCE, algorithm, from, to, request->strides, request->kernel,
            request->gaps, request->pads_begin, request->pads_end, options);
    case ONEDNN_SOFTMAX:
    case ONEDNN_LOG_SOFTMAX:
        return dnnl_softmax_forward_primitive_desc_create(out, engine, INFERENCE, algorithm, from,
                                                          to, 1, options);
    case ONEDNN_LAYER_NORM:
        return dnnl_layer_normalization_forward_primitive_desc_create(
            out, engine, INFERENCE, from, to, NULL, request->epsilon, normalization_flags(request),
            options);
    case ONEDNN_ELEMENTWISE:
        return dnnl_eltwise_forward_primitive_desc_create(out, engine, INFERENCE,
                                                          function->algorithm, from, to,
                                                          function->alpha, function->beta, options);
    default:
        return dnnl_invalid_arguments;
    }
}

static dnnl_status_t search(dnnl_engine_t engine, const onednn_request *request,
                            const dnnl_memory_desc_t *layouts, const_dnnl_primitive_attr_t options,
                            onednn_filter filter, const void *context,
                            dnnl_primitive_desc_t *out_found) {
    dnnl_primitive_desc_t candidate = NULL;
    dnnl_status_t status = describe(engine, request, layouts, options, &candidate);
    while (status == dnnl_success) {
        if (filter(candidate, context)) {
            *out_found = candidate;
            return dnnl_success;
        }
        status = dnnl_primitive_desc_next_impl(candidate);
    }
    dnnl_primitive_desc_destroy(candidate);
    return status == dnnl_last_impl_reached ? dnnl_unimplemented : status;
}

#else

static dnnl_status_t make_layout(const onednn_tensor *tensor, dnnl_memory_desc_t *out_layout) {
    return dnnl_memory_desc_init_by_tag(out_layout, tensor->rank, tensor->dims, type_of(tensor),
                                        tensor->format);
}

static void destroy_layout(dnnl_memory_desc_t *layout) {
    (void)layout; /* a plain struct in 2.x */
}

static dnnl_status_t append_sum(dnnl_post_ops_t steps) {
    return dnnl_post_ops_append_sum(steps, 1.0F);
}

static dnnl_status_t append_function(dnnl_post_ops_t steps, const onednn_function *function) {
    return dnnl_post_ops_append_eltwise(steps, 1.0F, function->algorithm, function->alpha,
                                        function->beta);
}

typedef union description {
    dnnl_convolution_desc_t convolution;
    dnnl_matmul_desc_t matmul;
    dnnl_pooling_v2_desc_t pooling;
    dnnl_softmax_v2_desc_t softmax;
    dnnl_layer_normalization_desc_t normalization;
    dnnl_eltwise_desc_t elementwise;
} description;

static dnnl_status_t describe(const onednn_request *request, const dnnl_memory_desc_t *layouts,
                              description *out) {
    const dnnl_memory_desc_t *from = &layouts[ONEDNN_SOURCE];
    const dnnl_memory_desc_t *weights = &layouts[ONEDNN_WEIGHTS];
    const dnnl_memory_desc_t *to = &layouts[ONEDNN_DESTINATION];
    dnnl_alg_kind_t algorithm = algorithm_of(request->operation);
    const onednn_function *function = &request->functions[0];
    switch (request->operation) {
    case ONEDNN_CONVOLUTION:
        return dnnl_dilated_convolution_forward_desc_init(
            &out->convolution, INFERENCE, algorithm, from, weights, &layouts[ONEDNN_BIAS], to,
            request->strides, request->gaps, request->pads_begin, request->pads_end);
    case ONEDNN_MATMUL:
        return dnnl_matmul_desc_init(&out->matmul, from, weights, NULL, to);
    case ONEDNN_MAX_POOL:
    case ONEDNN_AVERAGE_POOL:
        return dnnl_pooling_v2_forward_desc_init(&out->pooling, INFERENCE, algorithm, from, to,
                                                 request->strides, request->kernel, request->gaps,
                                                 request->pads_begin, request->pads_end);
    case ONEDNN_SOFTMAX:
    case ONEDNN_LOG_SOFTMAX:
        return dnnl_softmax_v2_forward_desc_init(&out->softmax, INFERENCE, algorithm, from, to, 1);
    case ONEDNN_LAYER_NORM:
        return dnnl_layer_normalization_forward_desc_init(&out->normalization, INFERENCE, from,
                                                          NULL, request->epsilon,
                                                          normalization_flags(request));
    case ONEDNN_ELEMENTWISE:
        return dnnl_eltwise_forward_desc_init(&out->elementwise, INFERENCE, function->algorithm,
                                              from, function->alpha, function->beta);
    default:
        return dnnl_invalid_arguments;
    }
}

static dnnl_status_t search(dnnl_engine_t engine, const onednn_request *request,
                            const dnnl_memory_desc_t *layouts, const_dnnl_primitive_attr_t options,
                            onednn_filter filter, const void *context,
                            dnnl_primitive_desc_t *out_found) {
    description operation;
    dnnl_primitive_desc_iterator_t iterator = NULL;
    dnnl_status_t status = describe(request, layouts, &operation);
    if (status == dnnl_success) {
        status = dnnl_primitive_desc_iterator_create(&iterator, &operation, options, engine, NULL);
    }
    while (status == dnnl_success) {
        dnnl_primitive_desc_t candidate = dnnl_primitive_desc_iterator_fetch(iterator);
        if (candidate && filter(candidate, context)) {
            *out_found = candidate;
            break;
        }
        status = candidate ? dnnl_primitive_desc_iterator_next(iterator) : dnnl_out_of_memory;
        dnnl_primitive_desc_destroy(candidate);
    }
    dnnl_primitive_desc_iterator_destroy(iterator);
    return status == dnnl_iterator_ends ? dnnl_unimplemented : status;
}

#endif

static dnnl_status_t set_options(const onednn_request *request, dnnl_primitive_attr_t options) {
    dnnl_post_ops_t steps = NULL;
    dnnl_status_t status = dnnl_post_ops_create(&steps);
    if (status == dnnl_success && request->accumulates) {
        status = append_sum(steps);
    }
    int count = request->operation == ONEDNN_ELEMENTWISE ? 0 : request->function_count;
    for (int i = 0; i < count && status == dnnl_success; i++) {
        status = append_function(steps, &request->functions[i]);
    }
    if (status == dnnl_success) {
        status = dnnl_primitive_attr_set_post_ops(options, steps);
    }
    if (status == dnnl_success) {
        status = dnnl_primitive_attr_set_scratchpad_mode(options, dnnl_scratchpad_mode_user);
    }
    if (status == dnnl_success) {
        /* The default is the process's, which the host program may have lowered. */
        status = dnnl_primitive_attr_set_fpmath_mode(options, dnnl_fpmath_mode_strict);
    }
    dnnl_post_ops_destroy(steps);
    return status;
}

dnnl_status_t onednn_search(dnnl_engine_t engine, const onednn_request *request,
                            onednn_filter filter, const void *context,
                            dnnl_primitive_desc_t *out_found) {
    dnnl_memory_desc_t layouts[ONEDNN_TENSORS] = {0};
    dnnl_primitive_attr_t options = NULL;
    dnnl_status_t status = dnnl_primitive_attr_create(&options);
    if (status == dnnl_success) {
        status = set_options(request, options);
    }
    for (int i = 0; i < ONEDNN_TENSORS && status == dnnl_success; i++) {
        if (request->tensors[i].rank > 0) {
            status = make_layout(&request->tensors[i], &layouts[i]);
        }
    }
    if (status == dnnl_success) {
        status = search(engine, request, layouts, options, filter, context, out_found);
    }
    for (int i = 0; i < ONEDNN_TENSORS; i++) {
        destroy_layout(&layouts[i]);
    }
    dnnl_primitive_attr_destroy(options);
    return status;
}
