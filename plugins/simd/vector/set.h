/* The routines of the instruction set that is being compiled. routines.h describes them. */
#ifndef EBB_PLUGINS_SIMD_VECTOR_SET_H
#define EBB_PLUGINS_SIMD_VECTOR_SET_H

#include <math.h>

#include "plugins/simd/vector/vector.h"

/* A tile of sums, a row of the panel and one broadcast must fit the registers. */
#define PANEL_VECTORS (REGISTERS == 32 ? 4 : 2)
#define MOST_PANEL_VECTORS (REGISTERS == 32 ? 4 : 3)

void IN_SET(multiply)(const simd_left *left, const simd_panel *right, const simd_destination *to);
void IN_SET(depthwise)(const simd_depthwise *line, const simd_destination *to);
void IN_SET(finish)(const float *sums, ptrdiff_t pitch, int64_t rows, int64_t width,
                    const simd_destination *to);
void IN_SET(combine)(simd_operator how, simd_run left, simd_run right, int64_t count, float *out);
void IN_SET(blend)(const float *in, float weight, bool adds, int64_t count, float *out);
void IN_SET(pool_maximum)(const simd_box *box, float *out);
void IN_SET(pool_sum)(const simd_box *box, float factor, float *out);
float IN_SET(mean)(const float *in, int64_t count);
simd_moments IN_SET(moments)(const float *in, int64_t count, bool centres);
void IN_SET(normalize)(const float *in, double mean, float factor, simd_run scale, simd_run bias,
                       int64_t count, float *out);
void IN_SET(softmax)(const float *in, int64_t count, bool is_log, float *out);
void IN_SET(soften)(const simd_running_softmax *state, float *scores, const float *terms,
                    int64_t rows);
void IN_SET(transform_inputs)(const simd_transform *job);
void IN_SET(transform_weights)(const simd_transform *job);
void IN_SET(transform_products)(const simd_transform *job);

/* `multiply` for a panel whose `interleave` is above 1. */
void IN_SET(multiply_interleaved)(const simd_left *left, const simd_panel *right,
                                  const simd_destination *to);

#endif
