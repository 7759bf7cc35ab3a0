/* How a step is cut into jobs that single-threaded primitives can run side by side. A job is one
 * band of one image, for one panel of the output's channels. A band is a range of the outermost
 * axis that has any size, so it is dense in memory. A plan depends on the geometry and the number
 * of workers alone, and is cheap enough to make again for each callback. */
#ifndef EBB_PLUGINS_ONEDNN_PLAN_H
#define EBB_PLUGINS_ONEDNN_PLAN_H

#include "plugins/common/operands.h"
#include "plugins/onednn/recipe.h"

typedef struct onednn_plan {
    onednn_recipe recipe;
    onednn_axis axes[ONEDNN_AXES]; /* of a whole image */
    int64_t image_count;
    int64_t channels; /* of the output */
    int64_t panel_channels;
    int64_t band_count;
    /* If not 0, every band of a staged plan has this many rows, and the last overhangs the output.
     */
    int64_t fixed_rows;
    int64_t lane_count; /* the workers that are worth using */
    /* The primitives have no padding. They read a copy of the band that has it, and that holds
     * every `steps`-th position of each axis, unless the band can be read where it lies. */
    bool staged;
    int64_t steps[ONEDNN_AXES];
    uint64_t input_buffer_bytes; /* for each lane */
    uint64_t output_buffer_bytes;
    uint64_t narrow_buffer_bytes; /* for a job's factors in bfloat16 */
} onednn_plan;

typedef struct onednn_job {
    int64_t image;
    int64_t first_input; /* on the cut axis; it may lie in the padding if the plan is staged */
    int64_t first_output;
    int64_t first_channel;
    onednn_piece piece;
} onednn_job;

/* Starts a plan for `rows` rows that each turn `input_channels` values into `channels`. */
void onednn_plan_rows(onednn_plan *plan, int64_t rows, int64_t input_channels, int64_t channels);

/* Starts a plan for the step's window, from its first input to its first output. */
void onednn_plan_window(onednn_plan *plan, const ebb_step *step);

/* Chooses the cut axis and the lanes, once `axes` is final. `work` counts multiply-adds, or
 * whatever else takes as long; the cost of moving the data is added to it. */
void onednn_plan_lanes(onednn_plan *plan, const ebb_step *step, double work);

/* Finishes a plan: bands with at most `most_rows` rows where padding allows, and their pieces. */
void onednn_plan_bands(onednn_plan *plan, int64_t most_rows);

/* The most rows for which a band's input and output come to `bytes`; at least 1. */
int64_t onednn_rows_within(const onednn_plan *plan, double bytes);

int64_t onednn_job_count(const onednn_plan *plan);
onednn_job onednn_job_at(const onednn_plan *plan, int64_t index);

/* The number of the recipe's piece that equals this one, or the count if none does. */
int32_t onednn_find_piece(const onednn_recipe *recipe, const onednn_piece *piece);

/* The elements from the start of the input, or of the output, to the start of the job's band. */
int64_t onednn_input_offset(const onednn_plan *plan, const onednn_job *job);
int64_t onednn_output_offset(const onednn_plan *plan, const onednn_job *job);

/* The pixels that the job's primitive writes. */
int64_t onednn_output_pixels(const onednn_plan *plan, const onednn_job *job);

#endif
