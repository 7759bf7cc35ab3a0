/* A recipe holds all that decides a step's primitives, and nothing else. Its bytes are the key
 * under which the core caches them, so equal layers share. */
#ifndef EBB_PLUGINS_ONEDNN_RECIPE_H
#define EBB_PLUGINS_ONEDNN_RECIPE_H

#include "plugins/common/activation.h"
#include "plugins/onednn/version.h"

/* Every op is seen as a window over depth, height and width, with channels innermost. Axes that
 * it lacks come first and have size 1. A matrix is a line of pixels, and its columns are channels.
 */
enum { ONEDNN_AXES = 3, ONEDNN_WIDTH = ONEDNN_AXES - 1 };

/* Tap k of output o reads input o * stride - pad + k * dilation. */
typedef struct onednn_axis {
    int64_t input;
    int64_t output;
    int64_t kernel;
    int64_t stride;
    int64_t dilation;
    int64_t pad;
} onednn_axis;

/* What one primitive has of its own: its share of the cut axis, and of the output's channels. */
typedef struct onednn_piece {
    int64_t input;
    int64_t output;
    int64_t pad;
    int64_t channels;
} onednn_piece;

/* The first band, the last and two sizes between them, for each of two widths of panel. */
enum { ONEDNN_MAX_PIECES = 8 };

enum {
    ONEDNN_ACCUMULATES = 1, /* the destination holds a residual */
    ONEDNN_DIRECT = 2,      /* the weights are in the format of a direct convolution */
    ONEDNN_SHIFTS = 4,      /* a normalisation has a bias */
    ONEDNN_TRANSPOSES_SOURCE = 8,
    ONEDNN_TRANSPOSES_WEIGHTS = 16,
    ONEDNN_BFLOAT16 = 32 /* the source and the weights have that type */
};

typedef struct onednn_recipe {
    onednn_operation operation;
    uint32_t flags;
    int32_t rank; /* of the window that oneDNN is given, 2 or 3; 0 for matrices */
    int32_t cut;  /* the axis along which the pieces differ */
    dnnl_format_tag_t weight_format;
    ebb_activation activation;
    float epsilon;
    int32_t piece_count;
    int64_t groups;
    int64_t input_channels;
    onednn_axis axes[ONEDNN_AXES];
    onednn_piece pieces[ONEDNN_MAX_PIECES];
} onednn_recipe;

_Static_assert(sizeof(onednn_recipe) <= EBB_MAX_KEY_BYTES, "a recipe must fit in a key");

/* The inputs that all of an axis's windows cover, from the first tap to the last. */
static inline int64_t onednn_reach(const onednn_axis *axis) {
    return (axis->output - 1) * axis->stride + (axis->kernel - 1) * axis->dilation + 1;
}

/* How far the last window reaches past the input; negative if it stops short. */
static inline int64_t onednn_overhang(const onednn_axis *axis) {
    return onednn_reach(axis) - axis->pad - axis->input;
}

/* One axis as the piece's primitive sees it. */
onednn_axis onednn_piece_axis(const onednn_recipe *recipe, const onednn_piece *piece, int axis);

/* Describes the implementation that runs a piece with no more than `scratchpad_limit` bytes.
 * Call it between onednn_begin_serial and onednn_end_serial. */
dnnl_status_t onednn_describe(dnnl_engine_t engine, const onednn_recipe *recipe,
                              const onednn_piece *piece, uint64_t scratchpad_limit,
                              dnnl_primitive_desc_t *out_description);

/* The most scratchpad that a direct convolution takes, whatever its geometry: a padded bias. */
uint64_t onednn_direct_scratchpad_limit(const onednn_recipe *recipe, int64_t channels);

uint64_t onednn_scratchpad_bytes(const_dnnl_primitive_desc_t description);
const char *onednn_implementation_name(const_dnnl_primitive_desc_t description);
bool onednn_is_direct(const_dnnl_primitive_desc_t description);

#endif
