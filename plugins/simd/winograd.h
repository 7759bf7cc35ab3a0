/* Winograd convolution, for a stride of 1: 3x3 kernels in tiles of 4x4 outputs, and kernels along
 * one axis in tiles of 4. A longer kernel is a sum of chunks of 4 taps, each of which meets the
 * next tile's inputs. A dilated one is that many interleaved convolutions, its phases.
 *
 * Transformed weights are up to 4 times the size, and slower to read from memory than to make, so
 * none outlive a run. Few enough to stay in the cache are made once, in the workspace. Otherwise
 * each item makes them a block at a time.
 *
 * winograd_plan.c makes a plan, and winograd.c follows it. */
#ifndef EBB_PLUGINS_SIMD_WINOGRAD_H
#define EBB_PLUGINS_SIMD_WINOGRAD_H

#include "plugins/simd/convolution.h"
#include "plugins/simd/parallel.h"
#include "plugins/simd/product.h"

/* Each transform gives a matrix for each point. They lie this much further apart than they are
 * long, so that they do not all fall into the same sets of the cache. */
enum { SIMD_STAGGER = SIMD_MOST_LANES };

typedef struct simd_scheme {
    int64_t y_taps;
    int64_t x_taps;
    int64_t chunks;
    int64_t phases;
    int64_t y_outputs; /* of a tile */
    int64_t y_points;
    int64_t x_points;
    int64_t points;
    int64_t panel_width;     /* the widest, in whole vectors */
    int64_t channel_blocks;  /* of the input */
    int64_t blocks_together; /* whose weights are transformed at once */
    ptrdiff_t weight_pitch;  /* between points */
    bool shares_weights;     /* all of them are at the start of the workspace */
} simd_scheme;

/* The inputs along a line that so many spans read. A span is one tile of each phase. */
static inline int64_t simd_inputs_under(const simd_scheme *how, int64_t spans) {
    return ((spans + how->chunks - 2) * SIMD_WINOGRAD_OUTPUTS + how->x_points) * how->phases;
}

/* Where things are in a slot. The inputs come first. A patch takes the place of all the rest. */
typedef struct simd_winograd_slot {
    ptrdiff_t input_pitch; /* between points; a block of channels has all its points together */
    ptrdiff_t product_pitch;
    ptrdiff_t weights;
    ptrdiff_t products;
    ptrdiff_t staging;
    int64_t floats;
} simd_winograd_slot;

/* An item is a box of tiles, and some panels. */
typedef struct simd_winograd {
    const simd_convolution *convolution;
    simd_scheme scheme;
    int64_t tile_rows; /* of an image */
    int64_t spans;     /* along a line */
    int64_t row_groups;
    int64_t line_parts;
    int64_t boxes;
    simd_cut cut;
    simd_winograd_slot slot;
    uint64_t least_bytes; /* of workspace: what a plan for one thread takes */
    simd_work work;       /* without its `run` */
} simd_winograd;

/* False if the method does not pay, or does not fit the workspace that the run has. */
bool simd_winograd_plan(const simd_convolution *convolution, simd_winograd *out_plan);

#endif
