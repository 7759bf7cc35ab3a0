#include "plugins/cuda/cudnn_descriptors.h"

#define CALL(set, name, ...)                                                                       \
    do {                                                                                           \
        if ((set)->status == CUDNN_STATUS_SUCCESS) {                                               \
            (set)->status = (set)->calls->name(__VA_ARGS__);                                       \
            (set)->failed_call = #name;                                                            \
        }                                                                                          \
    } while (0)

cudnnBackendDescriptor_t cuda_describe(cuda_descriptors *set, cudnnBackendDescriptorType_t type) {
    cudnnBackendDescriptor_t descriptor = NULL;
    CALL(set, cudnnBackendCreateDescriptor, type, &descriptor);
    return set->status == CUDNN_STATUS_SUCCESS ? set->made[set->count++] = descriptor : NULL;
}

void cuda_set(cuda_descriptors *set, cudnnBackendDescriptor_t descriptor,
              cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, int64_t count,
              const void *values) {
    CALL(set, cudnnBackendSetAttribute, descriptor, name, type, count, values);
}

void cuda_link(cuda_descriptors *set, cudnnBackendDescriptor_t descriptor,
               cudnnBackendAttributeName_t name, cudnnBackendDescriptor_t other) {
    cuda_set(set, descriptor, name, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, (const void *)&other);
}

int64_t cuda_get(cuda_descriptors *set, cudnnBackendDescriptor_t descriptor,
                 cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, int64_t room,
                 void *out_values) {
    int64_t count = 0;
    CALL(set, cudnnBackendGetAttribute, descriptor, name, type, room, &count, out_values);
    return set->status == CUDNN_STATUS_SUCCESS ? count : 0;
}

void cuda_finalize(cuda_descriptors *set, cudnnBackendDescriptor_t descriptor) {
    CALL(set, cudnnBackendFinalize, descriptor);
}

void cuda_keep(cuda_descriptors *set, cudnnBackendDescriptor_t descriptor) {
    for (size_t i = 0; i < set->count; i++) {
        set->made[i] = set->made[i] == descriptor ? NULL : set->made[i];
    }
}

void cuda_discard(cuda_descriptors *set) {
    while (set->count) {
        if (set->made[--set->count]) {
            set->calls->cudnnBackendDestroyDescriptor(set->made[set->count]);
        }
    }
}

/* ---- The graph. cuDNN has no 1-D convolution, so that is one of a single row. ---- */

typedef struct builder {
    cuda_descriptors *set;
    const cuda_convolution *convolution;
    int32_t first_axis; /* of the window's, that cuDNN is told of */
    int64_t next_virtual_id;
} builder;

typedef enum extent { OF_INPUTS, OF_OUTPUTS, OF_TAPS, OF_ONE } extent;

/* A channels-last tensor. One that never exists is float32, whatever the others are. */
static cudnnBackendDescriptor_t describe_tensor(const builder *self, int64_t id, int64_t outer,
                                                int64_t channels, extent spatial) {
    const int32_t rank = 2 + CUDA_SPATIAL - self->first_axis;
    int64_t dims[2 + CUDA_SPATIAL] = {outer, channels};
    int64_t strides[2 + CUDA_SPATIAL] = {channels, 1};
    for (int32_t axis = rank - 1; axis >= 2; axis--) {
        const cuda_window_axis *along =
            &self->convolution->window.axes[axis - 2 + self->first_axis];
        dims[axis] = (int64_t[]){along->inputs, along->outputs, along->taps, 1}[spatial];
        strides[axis] = strides[0];
        strides[0] *= dims[axis];
    }
    const bool is_virtual = id >= CUDA_ID_END;
    const cudnnDataType_t type =
        self->convolution->dtype == EBB_FLOAT16 && !is_virtual ? CUDNN_DATA_HALF : CUDNN_DATA_FLOAT;
    const int64_t alignment = 16;
    cuda_descriptors *set = self->set;
    cudnnBackendDescriptor_t tensor = cuda_describe(set, CUDNN_BACKEND_TENSOR_DESCRIPTOR);
    cuda_set(set, tensor, CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, 1, &type);
    cuda_set(set, tensor, CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, rank, dims);
    cuda_set(set, tensor, CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64, rank, strides);
    cuda_set(set, tensor, CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, 1, &id);
    cuda_set(set, tensor, CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, 1, &alignment);
    cuda_set(set, tensor, CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, 1, &is_virtual);
    cuda_finalize(set, tensor);
    return tensor;
}

static cudnnBackendDescriptor_t describe_like_output(const builder *self, int64_t id) {
    const cuda_window *window = &self->convolution->window;
    return describe_tensor(self, id, window->batch, window->output_channels, OF_OUTPUTS);
}

/* The output if no step is left, and otherwise a virtual tensor. */
static cudnnBackendDescriptor_t describe_result(builder *self, uint32_t steps_left) {
    return describe_like_output(self, steps_left ? self->next_virtual_id++ : CUDA_ID_OUTPUT);
}

/* Padding at the end only decides how many positions there are. Few engines take any that differs
 * from the beginning's, so it is that wherever the number comes out the same. */
static int64_t end_padding(const cuda_window_axis *axis, bool transposed) {
    const int64_t wide = transposed ? axis->outputs : axis->inputs;
    const int64_t narrow = transposed ? axis->inputs : axis->outputs;
    const int64_t least = (narrow - 1) * axis->stride + (axis->taps - 1) * axis->dilation + 1 -
                          wide - axis->pad_begin;
    const bool can_match = axis->pad_begin >= least && axis->pad_begin < least + axis->stride;
    return can_match ? axis->pad_begin : ebb_max(least, ebb_min(0, least + axis->stride - 1));
}

static cudnnBackendDescriptor_t describe_window(const builder *self) {
    const int64_t rank = CUDA_SPATIAL - self->first_axis;
    int64_t before[CUDA_SPATIAL];
    int64_t after[CUDA_SPATIAL];
    int64_t strides[CUDA_SPATIAL];
    int64_t dilations[CUDA_SPATIAL];
    for (int64_t i = 0; i < rank; i++) {
        const cuda_window_axis *axis = &self->convolution->window.axes[self->first_axis + i];
        before[i] = axis->pad_begin;
        after[i] = end_padding(axis, self->convolution->transposed);
        strides[i] = axis->stride;
        dilations[i] = axis->dilation;
    }
    const cudnnDataType_t type = CUDNN_DATA_FLOAT;
    const cudnnConvolutionMode_t mode = CUDNN_CROSS_CORRELATION;
    cuda_descriptors *set = self->set;
    cudnnBackendDescriptor_t window = cuda_describe(set, CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR);
    cuda_set(set, window, CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, 1, &type);
    cuda_set(set, window, CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, 1, &mode);
    cuda_set(set, window, CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, CUDNN_TYPE_INT64, 1, &rank);
    cuda_set(set, window, CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, CUDNN_TYPE_INT64, rank, before);
    cuda_set(set, window, CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, CUDNN_TYPE_INT64, rank, after);
    cuda_set(set, window, CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, CUDNN_TYPE_INT64, rank, strides);
    cuda_set(set, window, CUDNN_ATTR_CONVOLUTION_DILATIONS, CUDNN_TYPE_INT64, rank, dilations);
    cuda_finalize(set, window);
    return window;
}

/* A transposed convolution is the gradient of a forward one with respect to its input. */
static cudnnBackendDescriptor_t describe_convolution(const builder *self,
                                                     cudnnBackendDescriptor_t result) {
    static const struct {
        cudnnBackendDescriptorType_t type;
        cudnnBackendAttributeName_t input, weights, result, window, alpha, beta;
    } forms[] = {
        {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
         CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
         CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y,
         CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
         CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
         CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA},
        {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
         CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
         CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX,
         CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
         CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
         CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA},
    };
    const cuda_window *window = &self->convolution->window;
    const int32_t transposed = self->convolution->transposed;
    const int64_t channels[] = {window->output_channels, window->input_channels};
    cuda_descriptors *set = self->set;
    cudnnBackendDescriptor_t operation = cuda_describe(set, forms[transposed].type);
    cuda_link(
        set, operation, forms[transposed].input,
        describe_tensor(self, CUDA_ID_INPUT, window->batch, window->input_channels, OF_INPUTS));
    cuda_link(set, operation, forms[transposed].weights,
              describe_tensor(self, CUDA_ID_WEIGHTS, channels[transposed],
                              channels[!transposed] / window->groups, OF_TAPS));
    cuda_link(set, operation, forms[transposed].result, result);
    cuda_link(set, operation, forms[transposed].window, describe_window(self));
    cuda_set(set, operation, forms[transposed].alpha, CUDNN_TYPE_FLOAT, 1, &(float){1});
    cuda_set(set, operation, forms[transposed].beta, CUDNN_TYPE_FLOAT, 1, &(float){0});
    cuda_finalize(set, operation);
    return operation;
}

static cudnnBackendDescriptor_t describe_pointwise(const builder *self, uint32_t part,
                                                   cudnnBackendDescriptor_t input,
                                                   cudnnBackendDescriptor_t result) {
    const cudnnPointwiseMode_t mode =
        part == CUDA_WITH_RELU ? CUDNN_POINTWISE_RELU_FWD : CUDNN_POINTWISE_ADD;
    const cudnnDataType_t type = CUDNN_DATA_FLOAT;
    cuda_descriptors *set = self->set;
    cudnnBackendDescriptor_t function = cuda_describe(set, CUDNN_BACKEND_POINTWISE_DESCRIPTOR);
    cuda_set(set, function, CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, 1, &mode);
    cuda_set(set, function, CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, 1, &type);
    cuda_finalize(set, function);
    cudnnBackendDescriptor_t operation =
        cuda_describe(set, CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
    cuda_link(set, operation, CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, function);
    cuda_link(set, operation, CUDNN_ATTR_OPERATION_POINTWISE_XDESC, input);
    cuda_link(set, operation, CUDNN_ATTR_OPERATION_POINTWISE_YDESC, result);
    if (part != CUDA_WITH_RELU) {
        const int64_t channels = self->convolution->window.output_channels;
        cuda_link(set, operation, CUDNN_ATTR_OPERATION_POINTWISE_BDESC,
                  part == CUDA_WITH_BIAS ? describe_tensor(self, CUDA_ID_BIAS, 1, channels, OF_ONE)
                                         : describe_like_output(self, CUDA_ID_RESIDUAL));
    }
    cuda_finalize(set, operation);
    return operation;
}

cudnnBackendDescriptor_t cuda_describe_graph(cuda_descriptors *set, const cuda_planner *planner,
                                             const cuda_convolution *convolution, uint32_t fused) {
    /* In any other order, only engines that are compiled at run time take it. */
    static const uint32_t parts[] = {CUDA_WITH_RESIDUAL, CUDA_WITH_BIAS, CUDA_WITH_RELU};
    const cuda_window_axis *depth = &convolution->window.axes[0];
    const bool is_flat =
        depth->inputs == 1 && depth->outputs == 1 && depth->taps == 1 && depth->pad_begin == 0;
    builder self = {set, convolution, is_flat, CUDA_ID_END};
    cudnnBackendDescriptor_t result = describe_result(&self, fused);
    cudnnBackendDescriptor_t operations[1 + CUDA_COUNT_OF(parts)] = {
        describe_convolution(&self, result)};
    int64_t count = 1;
    for (size_t i = 0; i < CUDA_COUNT_OF(parts); i++) {
        if (fused & parts[i]) {
            fused &= ~parts[i];
            cudnnBackendDescriptor_t input = result;
            result = describe_result(&self, fused);
            operations[count++] = describe_pointwise(&self, parts[i], input, result);
        }
    }
    cudnnBackendDescriptor_t graph = cuda_describe(set, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
    cuda_set(set, graph, CUDNN_ATTR_OPERATIONGRAPH_OPS, CUDNN_TYPE_BACKEND_DESCRIPTOR, count,
             (const void *)operations);
    if (planner->handle) {
        cuda_set(set, graph, CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, 1,
                 (const void *)&planner->handle);
    }
    cuda_finalize(set, graph);
    return graph;
}
