#include "plugins/onednn/packing.h"

#include "plugins/onednn/backend.h"
#include "plugins/onednn/bfloat16.h"
#include "plugins/onednn/plan.h"

enum { WHOLE = 0, WIDEST_BLOCK = 16 };

/* Blocks of groups, outputs and inputs, in that order; then taps; then one block's inputs, outputs
 * and groups. In bfloat16, a pair of inputs is innermost. */
typedef struct weight_format {
    dnnl_format_tag_t tags[2]; /* for a window of rank 2 and 3 */
    int64_t group_block;
    int64_t output_block;
    int64_t input_block;
    bool bfloat16;
} weight_format;

/* Those of the direct kernels, narrowest type and widest vectors first. */
static const weight_format direct_formats[] = {
    {{dnnl_gOIhw8i16o2i, dnnl_gOIdhw8i16o2i}, 1, 16, 16, true},
    {{dnnl_gOhwI16o2i, dnnl_gOdhwI16o2i}, 1, 16, WHOLE, true},
    {{dnnl_Goihw16g, dnnl_format_tag_undef}, 16, 1, 1, false},
    {{dnnl_Goihw8g, dnnl_format_tag_undef}, 8, 1, 1, false},
    {{dnnl_gOIhw16i16o, dnnl_gOIdhw16i16o}, 1, 16, 16, false},
    {{dnnl_gOhwi16o, dnnl_gOdhwi16o}, 1, 16, WHOLE, false},
    {{dnnl_gOIhw8i8o, dnnl_gOIdhw8i8o}, 1, 8, 8, false},
    {{dnnl_gOhwi8o, dnnl_gOdhwi8o}, 1, 8, WHOLE, false},
    {{dnnl_gOIhw4i4o, dnnl_gOIdhw4i4o}, 1, 4, 4, false},
};

/* The sizes of a layer's weights, and their strides in one format. */
typedef struct packing {
    int64_t groups, outputs, inputs, taps; /* outputs and inputs of one group */
    int64_t group_block, output_block, input_block;
    int64_t group_stride, output_stride, input_stride, tap_stride; /* from block to block */
    int64_t elements;
} packing;

/* Taps, inputs, groups, outputs: what the convolution by matrix product takes at any shape. */
static packing plain_packing(const onednn_layer *layer) {
    int64_t groups = layer->recipe.groups;
    packing plain = {.groups = groups,
                     .outputs = layer->channels / groups,
                     .inputs = layer->recipe.input_channels / groups,
                     .taps = onednn_layer_taps(layer),
                     .group_block = 1,
                     .output_block = 1,
                     .input_block = 1,
                     .output_stride = 1};
    plain.group_stride = plain.outputs;
    plain.input_stride = layer->channels;
    plain.tap_stride = plain.inputs * plain.input_stride;
    plain.elements = plain.taps * plain.tap_stride;
    return plain;
}

static packing blocked_packing(packing sizes, const weight_format *format) {
    sizes.group_block = format->group_block;
    sizes.output_block = format->output_block;
    int64_t whole = sizes.inputs + (format->bfloat16 ? sizes.inputs % 2 : 0);
    sizes.input_block = format->input_block == WHOLE ? whole : format->input_block;
    sizes.tap_stride = sizes.group_block * sizes.output_block * sizes.input_block;
    sizes.input_stride = sizes.tap_stride * sizes.taps;
    sizes.output_stride = sizes.input_stride * ebb_divide_up(sizes.inputs, sizes.input_block);
    sizes.group_stride = sizes.output_stride * ebb_divide_up(sizes.outputs, sizes.output_block);
    sizes.elements = sizes.group_stride * ebb_divide_up(sizes.groups, sizes.group_block);
    return sizes;
}

/* Whether a direct kernel takes the recipe's format. They refuse a geometry when its code would be
 * too long, so this asks about rows that are wider than any of them unrolls. */
static bool has_direct_kernel(dnnl_engine_t engine, const onednn_layer *layer,
                              onednn_recipe recipe) {
    bool pointwise = onednn_layer_taps(layer) == 1;
    for (int i = 0; i < ONEDNN_AXES; i++) {
        onednn_axis *axis = &recipe.axes[i];
        axis->stride = pointwise ? 1 : axis->stride; /* it is always staged if it has one */
        axis->output = i == ONEDNN_WIDTH ? 59 : 1;
        axis->input = onednn_reach(axis);
    }
    recipe.cut = 0;
    onednn_piece piece = {.input = recipe.axes[0].input, .output = 1, .channels = layer->channels};
    dnnl_primitive_desc_t description = NULL;
    uint64_t limit = onednn_direct_scratchpad_limit(&recipe, layer->channels);
    bool found = onednn_describe(engine, &recipe, &piece, limit, &description) == dnnl_success &&
                 onednn_is_direct(description);
    dnnl_primitive_desc_destroy(description);
    return found;
}

static packing choose_format(const ebb_step *step, onednn_layer *layer) {
    /* Blocks are padded with zeros, which may swell many small groups out of all proportion. */
    enum { MOST_SWELLING = 16, FREE_ELEMENTS = 1 << 14 };
    const onednn_backend *backend = step->plugin;
    const packing plain = plain_packing(layer);
    bool depthwise = plain.inputs == 1 && plain.outputs == 1;
    /* A depthwise layer has no pairs of inputs, and waits for memory rather than arithmetic. */
    bool narrows = onednn_wants_bfloat16(step) && !depthwise;
    onednn_recipe trial = layer->recipe;
    for (size_t i = 0; i < sizeof direct_formats / sizeof *direct_formats; i++) {
        const weight_format *format = &direct_formats[i];
        packing blocked = blocked_packing(plain, format);
        trial.flags =
            layer->recipe.flags | ONEDNN_DIRECT | (format->bfloat16 ? ONEDNN_BFLOAT16 : 0);
        trial.weight_format = format->tags[trial.rank - 2];
        if (trial.weight_format != dnnl_format_tag_undef && (narrows || !format->bfloat16) &&
            (depthwise || format->group_block == 1) &&
            blocked.elements <= MOST_SWELLING * plain.elements + FREE_ELEMENTS &&
            has_direct_kernel(backend->engine, layer, trial)) {
            layer->recipe = trial;
            return blocked;
        }
    }
    layer->recipe.weight_format = trial.rank == 2 ? dnnl_hwigo : dnnl_dhwigo;
    return plain;
}

/* The original's tap that is the layer's `tap` in that phase, or -1 if that weight is zero. */
static int64_t original_tap(const onednn_layer *layer, const onednn_original *original,
                            int64_t phase, int64_t tap) {
    if (layer->kind != ONEDNN_TRANSPOSED_LAYER) {
        return tap;
    }
    int64_t found = 0;
    int64_t stride = 1;
    for (int i = ONEDNN_WIDTH; i >= 0; i--) {
        /* The kernel is mirrored: the last tap reads the input that the first one spreads. */
        const onednn_axis *axis = &layer->recipe.axes[i];
        int64_t back = (axis->kernel - 1 - tap % axis->kernel) * axis->dilation;
        int64_t distance = back * layer->phases[i] + phase % layer->phases[i];
        int64_t index = distance / original->dilations[i];
        if (distance % original->dilations[i] != 0 || index >= original->kernel[i]) {
            return -1;
        }
        found += index * stride;
        stride *= original->kernel[i];
        tap /= axis->kernel;
        phase /= layer->phases[i];
    }
    return found;
}

/* Packs one tap of one block of a group's outputs. */
static void pack_tap(const onednn_layer *layer, const onednn_original *original,
                     const packing *sizes, int64_t group, int64_t block, int64_t tap) {
    int64_t own_outputs = sizes->outputs / onednn_layer_phases(layer);
    int64_t first = block * sizes->output_block;
    int64_t count = ebb_min(sizes->output_block, sizes->outputs - first);
    const float *rows[WIDEST_BLOCK];
    for (int64_t i = 0; i < count; i++) {
        int64_t at = original_tap(layer, original, (first + i) / own_outputs, tap);
        rows[i] = at < 0 ? NULL
                         : original->data + group * original->group_stride +
                               (first + i) % own_outputs * original->output_stride + at;
    }
    int64_t start = group / sizes->group_block * sizes->group_stride + group % sizes->group_block +
                    block * sizes->output_stride + tap * sizes->tap_stride;
    float scale = original->scale;
    bool narrow = layer->recipe.flags & ONEDNN_BFLOAT16;
    for (int64_t input = 0; input < sizes->inputs; input++) {
        int64_t in_pair = narrow ? input % 2 : 0;
        int64_t line = start + input / sizes->input_block * sizes->input_stride +
                       (input % sizes->input_block - in_pair) * sizes->output_block + in_pair;
        for (int64_t i = 0; i < count; i++) {
            float weight = rows[i] ? rows[i][input * original->input_stride] * scale : 0.0F;
            if (narrow) {
                ((uint16_t *)layer->weights)[line + 2 * i] = onednn_to_bfloat16(weight);
            } else {
                ((float *)layer->weights)[line + i] = weight;
            }
        }
    }
}

ebb_status onednn_pack_weights(const ebb_step *step, const onednn_original *original,
                               ebb_allocator *allocator, onednn_layer *layer, ebb_error *error) {
    int team_size = onednn_begin_serial();
    packing sizes = choose_format(step, layer);
    onednn_end_serial(team_size);

    int64_t element_bytes =
        layer->recipe.flags & ONEDNN_BFLOAT16 ? sizeof(uint16_t) : sizeof(float);
    uint64_t bytes = (uint64_t)(sizes.elements * element_bytes);
    layer->weights = allocator->allocate(allocator, bytes, error);
    if (!layer->weights) {
        return EBB_ERROR_MEMORY;
    }
    layer->block_channels = sizes.output_block;
    layer->block_bytes = sizes.output_stride * element_bytes;
    if (sizes.elements != plain_packing(layer).elements) {
        memset(layer->weights, 0, bytes);
    }
    int64_t blocks = ebb_divide_up(sizes.outputs, sizes.output_block);
    for (int64_t group = 0; group < sizes.groups; group++) {
        for (int64_t block = 0; block < blocks; block++) {
            for (int64_t tap = 0; tap < sizes.taps; tap++) {
                pack_tap(layer, original, &sizes, group, block, tap);
            }
        }
    }
    return EBB_OK;
}
