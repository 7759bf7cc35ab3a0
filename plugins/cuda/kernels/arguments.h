/* All that the host's C and the kernels share: each kernel takes one of these structs, by value. */
#ifndef EBB_PLUGINS_CUDA_KERNELS_ARGUMENTS_H
#define EBB_PLUGINS_CUDA_KERNELS_ARGUMENTS_H

#include "ebb/plugin.h"

/* X(name, its arguments' type) */
#define CUDA_KERNELS(X)                                                                            \
    X(map_reals, cuda_map_arguments)                                                               \
    X(map_integers, cuda_map_arguments)                                                            \
    X(copy, cuda_copy_arguments)                                                                   \
    X(transpose, cuda_transpose_arguments)                                                         \
    X(pad, cuda_pad_arguments)                                                                     \
    X(move_indexed, cuda_index_arguments)                                                          \
    X(reduce, cuda_reduce_arguments)                                                               \
    X(find_extreme, cuda_row_arguments)                                                            \
    X(softmax, cuda_row_arguments)                                                                 \
    X(normalize, cuda_normalize_arguments)                                                         \
    X(pool, cuda_window_arguments)                                                                 \
    X(convolve_depthwise, cuda_window_arguments)                                                   \
    X(convolve, cuda_window_arguments)                                                             \
    X(multiply, cuda_product_arguments)                                                            \
    X(tabulate_taps, cuda_resize_arguments)                                                        \
    X(resize, cuda_resize_arguments)                                                               \
    X(align_regions, cuda_region_arguments)                                                        \
    X(attend, cuda_attention_arguments)

enum {
    CUDA_WARP = 32,
    CUDA_THREADS = 256,   /* in every block. A kernel does all its work with any number of blocks */
    CUDA_PACK = 4,        /* elements that a thread takes at once, where they are adjacent */
    CUDA_TILE = 32,       /* the side of a transposed square */
    CUDA_LONG_ROW = 1024, /* a longer row gets a block, and not a warp */
    CUDA_QUERY_TILE = 64, /* queries for a block of attention */
    CUDA_VALUE_TILE = 64, /* and columns of the values */
    CUDA_SPATIAL = EBB_MAX_SPATIAL_RANK
};

/* On the device. It is no pointer, so that the host cannot follow one by mistake. 0 is absent. */
typedef uint64_t cuda_address;

typedef struct cuda_tensor {
    cuda_address address;
    ebb_dtype dtype;
} cuda_tensor;

/* Numbers the items of a box, and gives each one's offset, in elements, in up to four operands. */
enum { CUDA_WALK_OPERANDS = 4 };

typedef struct cuda_walk_axis {
    int64_t size;
    int64_t strides[CUDA_WALK_OPERANDS];
} cuda_walk_axis;

typedef struct cuda_walk {
    int64_t count;
    int32_t rank;
    cuda_walk_axis axes[EBB_MAX_RANK]; /* innermost first */
} cuda_walk;

/* ---- Bad values, which only a kernel sees. The first is kept for the stream's next wait. ---- */

enum {
    CUDA_FAULT_INDEX = 1, /* `value` is out of range for `axis`, which has `size` */
    CUDA_FAULT_DIVISION,
    CUDA_FAULT_IMAGE, /* region `axis` is in image `value`, of `size` */
    CUDA_FAULT_CORNER /* of region `axis` */
};

typedef struct cuda_fault {
    int64_t kind, value, axis, size;
    const char *op; /* the host's, and only passed through */
} cuda_fault;

typedef struct cuda_fault_box {
    cuda_address address;
    const char *op;
} cuda_fault_box;

/* ---- Element-wise ---- */

/* Each is a function of a, b and c. */
typedef enum cuda_formula {
    CUDA_IDENTITY,
    CUDA_ADD,
    CUDA_SUBTRACT,
    CUDA_MULTIPLY,
    CUDA_DIVIDE,
    CUDA_MINIMUM,
    CUDA_MAXIMUM,
    CUDA_NEGATE,
    CUDA_ABS,
    CUDA_CLIP,
    CUDA_WHERE,
    CUDA_EQUAL,
    CUDA_LESS,
    CUDA_LESS_OR_EQUAL,
    CUDA_GREATER,
    CUDA_GREATER_OR_EQUAL,
    CUDA_AND,
    CUDA_OR,
    CUDA_XOR,
    CUDA_NOT,
    /* The rest are for floats alone. */
    CUDA_RELU,
    CUDA_LEAKY_RELU,
    CUDA_SIGMOID,
    CUDA_TANH,
    CUDA_HARD_SIGMOID,
    CUDA_HARD_SWISH,
    CUDA_SWISH,
    CUDA_GELU,
    CUDA_GELU_TANH,
    CUDA_ELU,
    CUDA_SOFTPLUS,
    CUDA_MISH,
    CUDA_MULTIPLY_ADD,
    CUDA_POWER,
    CUDA_SQUARE,
    CUDA_SQRT,
    CUDA_RECIPROCAL,
    CUDA_EXP,
    CUDA_LOG,
    CUDA_ERF,
    CUDA_SIN,
    CUDA_COS,
    CUDA_FLOOR,
    CUDA_CEIL,
    CUDA_ROUND
} cuda_formula;

/* A formula, with the b and c that stand in for absent operands. */
typedef struct cuda_function {
    cuda_formula formula;
    float b, c;
} cuda_function;

typedef struct cuda_map_arguments {
    cuda_walk walk; /* if `packed`, its first axis counts packs, and has a stride of a pack or 0 */
    int32_t packed;
    cuda_tensor operands[CUDA_WALK_OPERANDS]; /* the result, a, b and c */
    cuda_function function;
    /* For an epilogue: the function is given a + b * `b_scale` + c, and its own b and c. */
    int32_t sums_first;
    float b_scale;
    cuda_fault_box faults;
} cuda_map_arguments;

/* ---- Moving elements ---- */

typedef struct cuda_copy_arguments {
    cuda_walk walk;
    cuda_address to, from;
    int32_t element_bytes; /* up to 16 */
} cuda_copy_arguments;

/* Many matrices. Each row is dense in the destination, and each column in the source. */
typedef struct cuda_transpose_arguments {
    cuda_copy_arguments matrices; /* of elements of up to 4 bytes */
    int64_t rows, columns;
    int64_t row_pitch;    /* in the destination */
    int64_t column_pitch; /* in the source */
} cuda_transpose_arguments;

enum { CUDA_PAD_CONSTANT, CUDA_PAD_EDGE, CUDA_PAD_REFLECT, CUDA_PAD_WRAP };

typedef struct cuda_padded_axis {
    int64_t size;           /* of the result */
    int64_t added, cropped; /* at the beginning */
    int64_t kept;
    int64_t stride; /* in the source */
} cuda_padded_axis;

typedef struct cuda_pad_arguments {
    cuda_address to, from, filler;
    int64_t count;
    int32_t element_bytes, mode, rank;
    cuda_padded_axis axes[EBB_MAX_RANK]; /* innermost first */
} cuda_pad_arguments;

/* Gathers or scatters. Each item has a tuple of adjacent indices, for axes of the data. */
typedef struct cuda_index_arguments {
    cuda_walk walk; /* the items, the data less those axes, and the indices */
    cuda_address items, data;
    cuda_tensor indices;
    int32_t element_bytes, scatters, first_axis, depth;
    int64_t sizes[EBB_MAX_RANK];
    int64_t strides[EBB_MAX_RANK];
    cuda_fault_box faults;
} cuda_index_arguments;

/* ---- Reductions and rows ---- */

/* A result is after(combine(before(term)) * scale). A block makes CUDA_THREADS / `lanes` of them.
 * Results of type float64 are partial ones, which are stored as they were combined. */
typedef struct cuda_reduce_arguments {
    cuda_walk results; /* the result, and the source */
    cuda_walk terms;   /* the source */
    cuda_tensor to, from;
    cuda_formula before, combine, after;
    double scale;
    int32_t lanes; /* threads for each result: a power of two */
    int32_t terms_are_adjacent;
    int64_t parts; /* of the terms, each with results of its own, one set after another */
} cuda_reduce_arguments;

/* Rows along the middle axis of something x `length` x `inner`. */
typedef struct cuda_row_arguments {
    cuda_address to;
    cuda_tensor from;
    int64_t count, length, inner;
    int32_t gives_logs;              /* softmax */
    int32_t wants_least, wants_last; /* find_extreme */
} cuda_row_arguments;

/* Element i of a dense row has the scale and bias at (row % groups * length + i) / repeats. */
typedef struct cuda_normalize_arguments {
    cuda_row_arguments rows;
    cuda_address scale, bias;
    int64_t groups, repeats;
    int32_t centres;
    float epsilon;
} cuda_normalize_arguments;

/* ---- Windows, over channels-last tensors ---- */

typedef struct cuda_window_axis {
    int64_t inputs, outputs, taps, stride, dilation, pad_begin, pad_end;
} cuda_window_axis;

typedef struct cuda_window {
    int64_t batch, input_channels, output_channels, groups;
    cuda_window_axis axes[CUDA_SPATIAL]; /* those that the op lacks come first, with a size of 1 */
} cuda_window;

enum { CUDA_POOL_MAX, CUDA_POOL_MEAN, CUDA_POOL_MEAN_WITH_PADDING };

/* Weights have their second axis innermost. Depthwise ones have their first there. */
typedef struct cuda_window_arguments {
    cuda_window window;
    cuda_address to, weights, bias, residual;
    cuda_tensor from;
    cuda_function activation;
    int32_t pooling, transposed;
} cuda_window_arguments;

typedef struct cuda_product_arguments {
    cuda_walk walk; /* the result, and where its row of A and column of B start */
    cuda_tensor to;
    cuda_address a, b;
    int64_t depth, a_step, b_step;
    float scale;
} cuda_product_arguments;

/* ---- Sampling ---- */

enum { CUDA_ROUND_HALF_DOWN, CUDA_ROUND_HALF_UP, CUDA_ROUND_DOWN, CUDA_ROUND_UP, CUDA_BLEND };

/* An output takes `share` of the input after `index`, and the rest of that one. */
typedef struct cuda_tap {
    int64_t index;
    float share;
} cuda_tap;

/* Output o lies at (o + before) * times / over + after. */
typedef struct cuda_resized_axis {
    int64_t outputs, inputs;
    int64_t stride;    /* in the source */
    int64_t first_tap; /* in the table, or -1 if each output is the input of its index */
    double before, times, over, after;
    int32_t is_coarse; /* the quotient is rounded to single precision */
} cuda_resized_axis;

typedef struct cuda_resize_arguments {
    cuda_address to, taps;
    cuda_tensor from;
    int64_t count, tap_count;
    int32_t rounding, rank, resized_axes;
    cuda_resized_axis axes[EBB_MAX_RANK]; /* innermost first */
} cuda_resize_arguments;

typedef struct cuda_region_arguments {
    cuda_address to, regions, images;
    cuda_tensor from;
    int64_t dims[4], strides[4]; /* of the source, by logical axis */
    int64_t result_dims[4];
    int32_t channels_last, half_pixel, sampling_ratio;
    float scale;
    cuda_fault_box faults;
} cuda_region_arguments;

/* ---- Attention ---- */

typedef struct cuda_heads {
    cuda_address address;
    int64_t heads, tokens, size;
    int64_t batch_pitch, head_pitch, token_pitch;
} cuda_heads;

typedef struct cuda_attention_arguments {
    cuda_heads results, queries, keys, values;
    ebb_dtype dtype;
    int64_t tasks;        /* one for each batch, head, tile of queries and tile of values */
    int64_t visible_keys; /* the rest are masked */
    cuda_tensor mask;
    int64_t mask_strides[4];
    int32_t causal;
    float scale, softcap;
} cuda_attention_arguments;

#endif
