#include "plugins/onednn/recipe.h"

uint64_t onednn_scratchpad_bytes(const_dnnl_primitive_desc_t description) {
    return dnnl_memory_desc_get_size(
        dnnl_primitive_desc_query_md(description, dnnl_query_scratchpad_md, 0));
}

const char *onednn_implementation_name(const_dnnl_primitive_desc_t description) {
    const char *name = "";
    dnnl_primitive_desc_query(description, dnnl_query_impl_info_str, 0, (void *)&name);
    return name;
}

static bool is_named(const_dnnl_primitive_desc_t description, const char *prefix) {
    return strncmp(onednn_implementation_name(description), prefix, strlen(prefix)) == 0;
}

bool onednn_is_direct(const_dnnl_primitive_desc_t description) {
    return is_named(description, "jit");
}

uint64_t onednn_direct_scratchpad_limit(const onednn_recipe *recipe, int64_t channels) {
    enum { BLOCK = 16, ALIGNMENT_BYTES = 256 };
    return (uint64_t)(channels + BLOCK * recipe->groups) * sizeof(float) + ALIGNMENT_BYTES;
}

onednn_axis onednn_piece_axis(const onednn_recipe *recipe, const onednn_piece *piece, int axis) {
    onednn_axis seen = recipe->axes[axis];
    if (axis == recipe->cut) {
        seen.input = piece->input;
        seen.output = piece->output;
        seen.pad = piece->pad;
    }
    return seen;
}

static void set_activation(onednn_request *request, ebb_activation activation) {
    float alpha = activation.alpha;
    float beta = activation.beta;
    const onednn_function functions[EBB_ACTIVATION_UNKNOWN][2] = {
        [EBB_ACTIVATION_RELU] = {{dnnl_eltwise_relu, 0, 0}},
        [EBB_ACTIVATION_SIGMOID] = {{dnnl_eltwise_logistic, 0, 0}},
        [EBB_ACTIVATION_TANH] = {{dnnl_eltwise_tanh, 0, 0}},
        /* 2.x has these two constants built in, and ignores them. */
        [EBB_ACTIVATION_HARD_SWISH] = {{dnnl_eltwise_hardswish, 1.0F / 6, 0.5F}},
        [EBB_ACTIVATION_GELU] = {{dnnl_eltwise_gelu_erf, 0, 0}},
        [EBB_ACTIVATION_GELU_TANH] = {{dnnl_eltwise_gelu_tanh, 0, 0}},
        [EBB_ACTIVATION_LEAKY_RELU] = {{dnnl_eltwise_relu, alpha, 0}},
        [EBB_ACTIVATION_SWISH] = {{dnnl_eltwise_swish, alpha, 0}},
        [EBB_ACTIVATION_HARD_SIGMOID] = {{dnnl_eltwise_linear, alpha, beta},
                                         {dnnl_eltwise_clip, 0, 1}},
        [EBB_ACTIVATION_CLIP] = {{dnnl_eltwise_clip, alpha, beta}},
    };
    for (int i = 0; i < 2 && functions[activation.kind][i].algorithm != dnnl_alg_kind_undef; i++) {
        request->functions[request->function_count++] = functions[activation.kind][i];
    }
}

static void set_window(onednn_request *request, const onednn_recipe *recipe,
                       const onednn_piece *piece) {
    int rank = recipe->rank;
    int64_t groups = recipe->groups;
    dnnl_format_tag_t format = rank == 2 ? dnnl_nhwc : dnnl_ndhwc;
    onednn_tensor source = {rank + 2, format, .dims = {1, recipe->input_channels}};
    onednn_tensor destination = {rank + 2, format, .dims = {1, piece->channels}};
    onednn_tensor weights = {
        rank + 3, recipe->weight_format,
        .dims = {groups, piece->channels / groups, recipe->input_channels / groups}};
    for (int i = 0; i < rank; i++) {
        onednn_axis axis = onednn_piece_axis(recipe, piece, ONEDNN_AXES - rank + i);
        int64_t overhang = onednn_overhang(&axis);
        source.dims[2 + i] = axis.input;
        destination.dims[2 + i] = axis.output;
        weights.dims[3 + i] = axis.kernel;
        request->kernel[i] = axis.kernel;
        request->strides[i] = axis.stride;
        request->gaps[i] = axis.dilation - 1;
        request->pads_begin[i] = axis.pad;
        request->pads_end[i] = overhang > 0 ? overhang : 0;
    }
    request->tensors[ONEDNN_SOURCE] = source;
    request->tensors[ONEDNN_DESTINATION] = destination;
    if (recipe->operation == ONEDNN_CONVOLUTION) {
        request->tensors[ONEDNN_WEIGHTS] = weights;
        request->tensors[ONEDNN_BIAS] = (onednn_tensor){1, dnnl_a, .dims = {piece->channels}};
    }
}

static onednn_tensor matrix(int64_t rows, int64_t columns, bool transposed) {
    return (onednn_tensor){2, transposed ? dnnl_ba : dnnl_ab, .dims = {rows, columns}};
}

static void set_matrices(onednn_request *request, const onednn_recipe *recipe,
                         const onednn_piece *piece) {
    onednn_tensor *tensors = request->tensors;
    int64_t depth = recipe->input_channels;
    tensors[ONEDNN_SOURCE] = matrix(piece->input, depth, recipe->flags & ONEDNN_TRANSPOSES_SOURCE);
    tensors[ONEDNN_DESTINATION] = matrix(piece->output, piece->channels, false);
    if (recipe->operation == ONEDNN_MATMUL) {
        tensors[ONEDNN_WEIGHTS] =
            matrix(depth, piece->channels, recipe->flags & ONEDNN_TRANSPOSES_WEIGHTS);
    }
    if (recipe->flags & ONEDNN_SHIFTS) {
        tensors[ONEDNN_BIAS] = (onednn_tensor){1, dnnl_a, .dims = {depth}};
    }
}

typedef struct demands {
    const onednn_recipe *recipe;
    uint64_t scratchpad_limit;
} demands;

static bool will_do(const_dnnl_primitive_desc_t candidate, const void *context) {
    const demands *wanted = context;
    uint32_t flags = wanted->recipe->flags;
    /* The batch-reduce convolutions choose a weight format to suit each geometry, so they take a
     * layer's only by chance, and cost several times as much to generate when they do. */
    if ((flags & ONEDNN_DIRECT) && is_named(candidate, "br")) {
        return false;
    }
    /* This one adds the destination with an instruction that faults unless it is aligned. */
    if ((flags & ONEDNN_ACCUMULATES) && is_named(candidate, "jit_dw:sse41")) {
        return false;
    }
    return onednn_scratchpad_bytes(candidate) <= wanted->scratchpad_limit;
}

dnnl_status_t onednn_describe(dnnl_engine_t engine, const onednn_recipe *recipe,
                              const onednn_piece *piece, uint64_t scratchpad_limit,
                              dnnl_primitive_desc_t *out_description) {
    onednn_request request = {.operation = recipe->operation,
                              .epsilon = recipe->epsilon,
                              .accumulates = recipe->flags & ONEDNN_ACCUMULATES};
    set_activation(&request, recipe->activation);
    if (recipe->rank > 0) {
        set_window(&request, recipe, piece);
    } else {
        set_matrices(&request, recipe, piece);
    }
    request.tensors[ONEDNN_SOURCE].bfloat16 = recipe->flags & ONEDNN_BFLOAT16;
    request.tensors[ONEDNN_WEIGHTS].bfloat16 = recipe->flags & ONEDNN_BFLOAT16;
    demands wanted = {recipe, scratchpad_limit};
    return onednn_search(engine, &request, will_do, &wanted, out_description);
}
