/* cuDNN's graph API, for convolutions. Its heuristics put first the engines that must not be used.
 * Every engine needs some workspace, and writes over all of it. */
#include <cudnn.h>
#include <stdatomic.h>

#include "tests/cuda/double/convolution.h"

typedef enum engine { COMPILED, UNREPEATABLE, TENSOR_CORE, HUNGRY, LEAN, ENGINE_COUNT } engine;

typedef struct attribute {
    cudnnBackendAttributeName_t name;
    int64_t count;
    union {
        int64_t integers[8];
        void *pointers[8];
        int choice;
        float real;
        bool flag;
    };
} attribute;

typedef struct object {
    cudnnBackendDescriptorType_t type;
    bool is_final;
    size_t attribute_count;
    attribute attributes[8];
    /* From an operation graph on, each takes these from the one before. */
    convolution problem;
    engine choice;
    atomic_bool is_executing;
} object;

struct cudnnContext {
    CUstream stream;
};

size_t cudnnGetVersion(void) {
    return double_the_machine()->cudnn_version;
}

size_t cudnnGetCudartVersion(void) {
    return double_the_machine()->cudnn_cuda_version;
}

const char *cudnnGetErrorString(cudnnStatus_t status) {
    (void)status;
    return "planted failure";
}

cudnnStatus_t cudnnCreate(cudnnHandle_t *handle) {
    require_context();
    require_no_capture();
    if (FAILING()) {
        return CUDNN_STATUS_INTERNAL_ERROR;
    }
    *handle = make_thing(CUDNN_HANDLE, sizeof **handle);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) {
    require_no_capture();
    free_thing(CUDNN_HANDLE, handle);
    return FAILING() ? CUDNN_STATUS_INTERNAL_ERROR : CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t streamId) {
    if (FAILING()) {
        return CUDNN_STATUS_INTERNAL_ERROR;
    }
    handle->stream = streamId;
    return CUDNN_STATUS_SUCCESS;
}

/* ---- Descriptors ---- */

static thing kind_of(cudnnBackendDescriptorType_t type) {
    return type == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR ? PLAN : DESCRIPTOR;
}

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t descriptorType,
                                           cudnnBackendDescriptor_t *descriptor) {
    if (FAILING()) {
        return CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED;
    }
    object *made = *descriptor = make_thing(kind_of(descriptorType), sizeof *made);
    made->type = descriptorType;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t descriptor) {
    object *self = descriptor;
    self->is_final = false;
    free_thing(kind_of(self->type), self);
    return FAILING() ? CUDNN_STATUS_INTERNAL_ERROR : CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t attributeName,
                                       cudnnBackendAttributeType_t attributeType,
                                       int64_t elementCount, const void *arrayOfElements) {
    object *self = descriptor;
    REQUIRE(!self->is_final && self->attribute_count < 8 && elementCount <= 8);
    const bool is_wide = attributeType == CUDNN_TYPE_INT64 || attributeType == CUDNN_TYPE_HANDLE ||
                         attributeType == CUDNN_TYPE_VOID_PTR ||
                         attributeType == CUDNN_TYPE_BACKEND_DESCRIPTOR;
    const size_t size = is_wide ? 8 : attributeType == CUDNN_TYPE_BOOLEAN ? 1 : 4;
    attribute *added = &self->attributes[self->attribute_count++];
    *added = (attribute){.name = attributeName, .count = elementCount};
    memcpy(added->integers, arrayOfElements, elementCount * size);
    return FAILING() ? CUDNN_STATUS_INTERNAL_ERROR : CUDNN_STATUS_SUCCESS;
}

static const attribute *get(const object *self, cudnnBackendAttributeName_t name) {
    for (size_t i = 0; i < self->attribute_count; i++) {
        if (self->attributes[i].name == name) {
            return &self->attributes[i];
        }
    }
    rule_is_broken(__func__, "an attribute that was not set");
}

static const object *follow(const object *self, cudnnBackendAttributeName_t name) {
    const object *linked = get(self, name)->pointers[0];
    REQUIRE(linked->is_final);
    return linked;
}

/* ---- Reading a graph ---- */

static void read_spatial(const int64_t *given, int64_t count, int64_t filler, int64_t *out_three) {
    REQUIRE(count == 2 || count == 3);
    out_three[0] = filler;
    memcpy(out_three + 3 - count, given, count * sizeof *given);
}

static tensor read_tensor(const object *operation, cudnnBackendAttributeName_t name) {
    const object *self = follow(operation, name);
    const attribute *dims = get(self, CUDNN_ATTR_TENSOR_DIMENSIONS);
    const int64_t *strides = get(self, CUDNN_ATTR_TENSOR_STRIDES)->integers;
    tensor result = {get(self, CUDNN_ATTR_TENSOR_UNIQUE_ID)->integers[0], dims->integers[0],
                     dims->integers[1],
                     .is_half = get(self, CUDNN_ATTR_TENSOR_DATA_TYPE)->choice == CUDNN_DATA_HALF,
                     .is_virtual = get(self, CUDNN_ATTR_TENSOR_IS_VIRTUAL)->flag};
    read_spatial(dims->integers + 2, dims->count - 2, 1, result.sizes);
    int64_t stride = result.channels;
    for (int64_t axis = dims->count - 1; axis >= 2; stride *= dims->integers[axis--]) {
        REQUIRE(strides[axis] == stride);
    }
    REQUIRE(strides[0] == stride && strides[1] == 1 && tensor_elements(&result) > 0);
    REQUIRE(!(result.is_virtual && result.is_half));
    return result;
}

static void read_window(const object *window, convolution *out) {
    const int64_t rank = get(window, CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS)->integers[0];
    REQUIRE(get(window, CUDNN_ATTR_CONVOLUTION_CONV_MODE)->choice == CUDNN_CROSS_CORRELATION);
    read_spatial(get(window, CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS)->integers, rank, 0, out->before);
    read_spatial(get(window, CUDNN_ATTR_CONVOLUTION_POST_PADDINGS)->integers, rank, 0, out->after);
    read_spatial(get(window, CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES)->integers, rank, 1,
                 out->strides);
    read_spatial(get(window, CUDNN_ATTR_CONVOLUTION_DILATIONS)->integers, rank, 1, out->dilations);
}

static void read_convolution(const object *operation, convolution *out) {
    out->backward = operation->type == CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR;
#define ROLE(forward, backward_data)                                                               \
    (out->backward ? CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_##backward_data                     \
                   : CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_##forward)
    out->wide = read_tensor(operation, ROLE(X, DX));
    out->narrow = read_tensor(operation, ROLE(Y, DY));
    out->weights = read_tensor(operation, ROLE(W, W));
    read_window(follow(operation, ROLE(CONV_DESC, CONV_DESC)), out);
    REQUIRE(get(operation, ROLE(ALPHA, ALPHA))->real == 1 &&
            get(operation, ROLE(BETA, BETA))->real == 0);
#undef ROLE
    REQUIRE(out->wide.outer == out->narrow.outer && out->weights.outer == out->narrow.channels &&
            out->wide.channels % out->weights.channels == 0);
}

/* A residual, a bias and a Relu, in that order. The last of them gives the graph's result. */
static void read_pointwise(const object *operation, convolution *out) {
    const int mode = get(follow(operation, CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR),
                         CUDNN_ATTR_POINTWISE_MODE)
                         ->choice;
    REQUIRE(!out->backward && !out->has_relu && out->narrow.is_virtual &&
            read_tensor(operation, CUDNN_ATTR_OPERATION_POINTWISE_XDESC).id == out->narrow.id);
    out->narrow = read_tensor(operation, CUDNN_ATTR_OPERATION_POINTWISE_YDESC);
    out->has_relu = mode == CUDNN_POINTWISE_RELU_FWD;
    if (!out->has_relu) {
        REQUIRE(mode == CUDNN_POINTWISE_ADD);
        const tensor term = read_tensor(operation, CUDNN_ATTR_OPERATION_POINTWISE_BDESC);
        if (out->bias.id) { /* at one position, what was taken for the bias was the residual */
            REQUIRE(!out->residual.id &&
                    tensor_elements(&out->bias) == tensor_elements(&out->narrow));
            out->residual = out->bias;
        }
        *(tensor_elements(&term) == term.channels ? &out->bias : &out->residual) = term;
    }
}

static cudnnStatus_t read_graph(object *self) {
    const attribute *operations = get(self, CUDNN_ATTR_OPERATIONGRAPH_OPS);
    convolution *out = &self->problem;
    read_convolution(operations->pointers[0], out);
    for (int64_t i = 1; i < operations->count; i++) {
        read_pointwise(operations->pointers[i], out);
    }
    REQUIRE(!out->narrow.is_virtual && !out->wide.is_virtual);
    for (int axis = 0; axis < 3; axis++) {
        if (out->before[axis] < 0 || out->after[axis] < 0) {
            return CUDNN_STATUS_BAD_PARAM;
        }
        const int64_t slack = out->wide.sizes[axis] + out->before[axis] + out->after[axis] -
                              (out->weights.sizes[axis] - 1) * out->dilations[axis] - 1;
        REQUIRE(slack >= 0 && slack / out->strides[axis] + 1 == out->narrow.sizes[axis]);
    }
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t descriptor) {
    object *self = descriptor;
    REQUIRE(!self->is_final);
    if (FAILING()) {
        return CUDNN_STATUS_INTERNAL_ERROR;
    }
    self->is_final = true;
    if (self->type == CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR) {
        require_context();
        return read_graph(self);
    }
    if (self->type == CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR) {
        self->problem = follow(self, CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH)->problem;
    } else if (self->type == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR) {
        require_no_capture();
        self->problem = follow(self, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG)->problem;
        self->choice = follow(self, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG)->choice;
    }
    return CUDNN_STATUS_SUCCESS;
}

/* ---- Engines ---- */

static int64_t workspace_of(const object *self) {
    return self->choice == HUNGRY ? 4 * tensor_elements(&self->problem.wide) + (64 << 10) : 256;
}

/* Only the fallback takes uneven padding, and nothing that is compiled fuses an odd channel count.
 */
static int64_t list_engines(const object *self, int64_t room, object **out_configs) {
    const convolution *problem = &self->problem;
    const bool is_fallback =
        get(self, CUDNN_ATTR_ENGINEHEUR_MODE)->choice == CUDNN_HEUR_MODE_FALLBACK;
    const bool is_even = memcmp(problem->before, problem->after, sizeof problem->before) == 0;
    const bool is_compiled = is_even && !(problem->bias.id && problem->narrow.channels % 2);
    const int64_t count = is_fallback || !is_compiled ? 1 : ENGINE_COUNT;
    for (int64_t i = 0; i < count && i < room; i++) {
        out_configs[i]->problem = *problem;
        out_configs[i]->choice = is_fallback ? LEAN : (engine)i;
        out_configs[i]->is_final = true;
    }
    return count;
}

cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t attributeName,
                                       cudnnBackendAttributeType_t attributeType,
                                       int64_t requestedElementCount, int64_t *elementCount,
                                       void *arrayOfElements) {
    const object *self = descriptor;
    REQUIRE(self->is_final);
    if (FAILING()) {
        return CUDNN_STATUS_INTERNAL_ERROR;
    }
    *elementCount = 1;
    if (attributeName == CUDNN_ATTR_ENGINEHEUR_RESULTS) {
        *elementCount = list_engines(self, requestedElementCount, arrayOfElements);
    } else if (attributeName == CUDNN_ATTR_ENGINECFG_ENGINE) {
        object *chosen = *(object **)arrayOfElements;
        chosen->choice = self->choice;
        chosen->is_final = true;
    } else if (attributeType == CUDNN_TYPE_NUMERICAL_NOTE) {
        *elementCount = self->choice == UNREPEATABLE || self->choice == TENSOR_CORE;
        *(cudnnBackendNumericalNote_t *)arrayOfElements =
            self->choice == TENSOR_CORE ? CUDNN_NUMERICAL_NOTE_TENSOR_CORE
                                        : CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC;
    } else if (attributeType == CUDNN_TYPE_BEHAVIOR_NOTE) {
        *elementCount = self->choice == COMPILED;
        *(cudnnBackendBehaviorNote_t *)arrayOfElements = CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION;
    } else {
        REQUIRE(attributeName == CUDNN_ATTR_ENGINECFG_WORKSPACE_SIZE ||
                attributeName == CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE);
        *(int64_t *)arrayOfElements = workspace_of(self);
    }
    return CUDNN_STATUS_SUCCESS;
}

typedef struct execution {
    const object *plan; /* which has to outlive the work, and any graph of it */
    convolution problem;
    uint64_t workspace;
} execution;

static void perform_execution(const void *argument) {
    const execution *job = argument;
    REQUIRE(job->plan->is_final);
    memset(reach(job->workspace), 0xff, workspace_of(job->plan));
    evaluate_convolution(&job->problem);
}

static void bind_tensor(const object *pack, tensor *bound, int64_t *count) {
    const attribute *ids = get(pack, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
    for (int64_t i = 0; i < ids->count; i++) {
        if (ids->integers[i] == bound->id) {
            bound->address = get(pack, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS)->integers[i];
            ++*count;
        }
    }
    REQUIRE(!bound->id || (bound->address && bound->address % 16 == 0));
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t executionPlan,
                                  cudnnBackendDescriptor_t variantPack) {
    object *plan = executionPlan;
    const object *pack = variantPack;
    REQUIRE(pack->is_final && plan->choice != COMPILED && plan->choice != UNREPEATABLE);
    if (FAILING()) {
        return CUDNN_STATUS_EXECUTION_FAILED;
    }
    REQUIRE(!atomic_exchange(&plan->is_executing, true));
    execution job = {plan, plan->problem,
                     get(pack, CUDNN_ATTR_VARIANT_PACK_WORKSPACE)->integers[0]};
    job.problem.as_tf32 = plan->choice == TENSOR_CORE;
    tensor *tensors[] = {&job.problem.wide, &job.problem.narrow, &job.problem.weights,
                         &job.problem.residual, &job.problem.bias};
    int64_t count = 0;
    for (size_t i = 0; i < sizeof tensors / sizeof *tensors; i++) {
        bind_tensor(pack, tensors[i], &count);
    }
    REQUIRE(count == get(pack, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS)->count);
    enqueue(handle->stream, perform_execution, &job, sizeof job);
    plan->is_executing = false;
    return CUDNN_STATUS_SUCCESS;
}
