/* The inner loops. The files in vector/ define them once, and are compiled for each instruction
 * set; the rest of the backend is plain C that cuts an op into calls of these. Pitches and offsets
 * count floats. No routine touches memory outside what its arguments describe. */
#ifndef EBB_PLUGINS_SIMD_ROUTINES_H
#define EBB_PLUGINS_SIMD_ROUTINES_H

#include <stdbool.h>
#include <stddef.h>

#include "plugins/common/activation.h"

enum { SIMD_MOST_LANES = 16 };

/* Where sums go, and what happens to them on the way: out = activation(sum + bias + addend). */
typedef struct simd_destination {
    float *out;
    ptrdiff_t pitch;
    const float *bias;                /* for each column; each of these three may be NULL */
    const float *addend;              /* laid out like `out`, which it may be */
    const ebb_activation *activation; /* never one that changes nothing */
} simd_destination;

/* The same, from that row and column on. */
static inline simd_destination simd_destination_at(const simd_destination *whole, int64_t row,
                                                   int64_t column) {
    ptrdiff_t offset = row * whole->pitch + column;
    return (simd_destination){whole->out + offset, whole->pitch,
                              whole->bias ? whole->bias + column : NULL,
                              whole->addend ? whole->addend + offset : NULL, whole->activation};
}

/* Element (i, k) is data[row_offsets[i] + depth_offsets[k]]. That describes a matrix, its
 * transpose and the windows of a convolution alike, so none of them is ever copied out. */
typedef struct simd_left {
    const float *data;
    const ptrdiff_t *row_offsets;
    const ptrdiff_t *depth_offsets;
    int64_t rows;
    int64_t depth;
} simd_left;

/* Memory that is needed next. It is fetched into the cache bit by bit, behind the arithmetic. */
typedef struct simd_ahead {
    const float *data;
    int64_t floats;
} simd_ahead;

enum { SIMD_AHEAD_STREAMS = 2, SIMD_MOST_INTERLEAVE = 8, SIMD_MOST_INTERLEAVED_VECTORS = 3 };

/* `depth` dense rows of `width` columns, each rounded up to whole vectors. Where the columns are
 * too few to fill vectors, each row holds `interleave` steps of the depth for one column after
 * another; those steps must be neighbours in the left-hand side's memory. */
typedef struct simd_panel {
    const float *data;
    int64_t width;
    int64_t interleave; /* 1, 2, 4 or 8, and no more than the lanes */
    simd_ahead ahead[SIMD_AHEAD_STREAMS];
} simd_panel;

/* Part of one line of a depthwise convolution's output, over the kernel rows that miss the padding.
 * There are at least as many channels as lanes. */
typedef struct simd_depthwise {
    const float *input; /* the first such row */
    ptrdiff_t row_pitch;
    const float *weights; /* rows x taps x channels */
    int64_t rows;
    int64_t taps;
    int64_t stride;
    int64_t dilation;
    int64_t channels;
    int64_t input_width;
    int64_t first_input; /* under the first output's first tap; may be in the padding */
    int64_t outputs;
    simd_ahead ahead[SIMD_AHEAD_STREAMS];
} simd_depthwise;

/* A box of pixels, each of `channels` floats. */
typedef struct simd_box {
    const float *data;
    int64_t channels;
    int64_t sizes[EBB_MAX_SPATIAL_RANK];
    ptrdiff_t pitches[EBB_MAX_SPATIAL_RANK];
} simd_box;

typedef enum simd_operator {
    SIMD_ADD,
    SIMD_SUBTRACT,
    SIMD_MULTIPLY,
    SIMD_DIVIDE,
    SIMD_PRELU
} simd_operator;

/* Consecutive floats, or one that stands for them all. */
typedef struct simd_run {
    const float *data;
    bool repeats;
} simd_run;

typedef struct simd_moments {
    double mean; /* a float's rounding would show in values that are large and close */
    float variance;
} simd_moments;

/* A softmax down each column of a matrix whose rows arrive in blocks. Every row here is `width`
 * floats, which is whole vectors. */
typedef struct simd_running_softmax {
    int64_t width;
    float *peaks;  /* start at -infinity */
    float *totals; /* start at 0 */
    float *sums;   /* `sum_rows` rows, weighted by powers so far: rescaled when a peak rises */
    int64_t sum_rows;
} simd_running_softmax;

/* Winograd's F(4, taps) along one axis makes 4 outputs from `taps` + 3 products. With one tap it
 * stands for an axis that is left alone, of one output and one product. */
enum { SIMD_WINOGRAD_OUTPUTS = 4, SIMD_WINOGRAD_MOST_TAPS = 5 };

/* Each of a row of items is a small grid of pixels, which a transform turns into another grid. */
typedef struct simd_grids {
    float *data;
    ptrdiff_t item_pitch;
    ptrdiff_t y_pitch;
    ptrdiff_t x_pitch;
} simd_grids;

typedef struct simd_transform {
    int64_t y_taps;  /* 1, or 3 when `x_taps` is */
    int64_t x_taps;  /* 3 to 5 */
    int64_t x_given; /* of a weight's taps: the rest are 0, and are not read */
    int64_t items;
    int64_t channels; /* whole vectors */
    simd_grids from;
    simd_grids to;
} simd_transform;

typedef struct simd_routines {
    const char *name;
    int64_t lanes;
    int64_t panel_vectors;                /* the width that `multiply` is best at */
    int64_t most_panel_vectors;           /* and the most that it takes */
    const struct simd_routines *narrower; /* the next set that the same CPUs run, or NULL */

    void (*multiply)(const simd_left *left, const simd_panel *right, const simd_destination *to);
    void (*depthwise)(const simd_depthwise *line, const simd_destination *to);
    /* `sums` may be the destination's own memory. */
    void (*finish)(const float *sums, ptrdiff_t pitch, int64_t rows, int64_t width,
                   const simd_destination *to);
    void (*combine)(simd_operator how, simd_run left, simd_run right, int64_t count, float *out);
    /* out = weight * in, or out += weight * in. */
    void (*blend)(const float *in, float weight, bool adds, int64_t count, float *out);

    void (*pool_maximum)(const simd_box *box, float *out);
    void (*pool_sum)(const simd_box *box, float factor, float *out);
    float (*mean)(const float *in, int64_t count);
    /* Without `centres`, the mean is 0 and the variance is about that. */
    simd_moments (*moments)(const float *in, int64_t count, bool centres);
    /* out = (in - mean) * factor * scale + bias */
    void (*normalize)(const float *in, double mean, float factor, simd_run scale, simd_run bias,
                      int64_t count, float *out);
    void (*softmax)(const float *in, int64_t count, bool is_log, float *out);
    /* Adds `terms[i]`, unless that is NULL, to row i, and turns the rows into powers. */
    void (*soften)(const simd_running_softmax *state, float *scores, const float *terms,
                   int64_t rows);

    void (*transform_inputs)(const simd_transform *job);
    void (*transform_weights)(const simd_transform *job);
    void (*transform_products)(const simd_transform *job);
} simd_routines;

extern const simd_routines simd_routines_portable;
extern const simd_routines simd_routines_avx2; /* these two exist on x86-64 only */
extern const simd_routines simd_routines_avx512;

#endif
