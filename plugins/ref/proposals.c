/* Proposals: a region network's best anchors, moved, clipped and thinned out. Sizing the output
 * does all the work, and leaves the boxes in the workspace. */
#include <math.h>

#include "plugins/ref/boxes.h"
#include "plugins/ref/ranking.h"

enum { SCORES, DELTAS, SIZES, ANCHORS, VARIANCES };

#define MOST_GROWTH 4.135166556742356F /* log(1000 / 16) */

typedef struct proposing {
    int64_t images;
    int64_t candidates; /* in one image */
    int64_t room;       /* for the results of all; an image with none gives one box of zeros */
    int64_t *counts;
    ref_ranked *ranked;
    ref_box *boxes;
    float *scores;
} proposing;

static proposing sizes_of(const ebb_step *step) {
    const int64_t *dims = step->inputs[SCORES]->dims;
    int64_t candidates = ref_at_most(step, "most_candidates", dims[1]);
    return (proposing){dims[0], candidates, .room = dims[0] * ebb_max(candidates, 1)};
}

static proposing proposing_of(const ebb_step *step) {
    proposing job = sizes_of(step);
    job.counts = step->workspace;
    job.ranked = (ref_ranked *)(job.counts + job.images);
    job.boxes = (ref_box *)(job.ranked + job.candidates);
    job.scores = (float *)(job.boxes + job.room);
    return job;
}

static ebb_status measure_proposals(const ebb_step *step, ebb_needs *out_needs, ebb_error *error) {
    (void)error;
    const proposing job = sizes_of(step);
    out_needs->least_workspace_bytes = (job.images + 1) * sizeof(int64_t) +
                                       job.candidates * sizeof(ref_ranked) +
                                       job.room * (sizeof(ref_box) + sizeof(float));
    return EBB_OK;
}

static const float *row_of(const ebb_step *step, int input, int64_t row, int64_t columns) {
    return (const float *)step->inputs[input]->data + row * columns;
}

/* False if it is too small, or outside the image. */
static bool place_box(const ebb_step *step, int64_t image, int64_t index, float offset,
                      ref_box *out_box) {
    const float *anchor = row_of(step, ANCHORS, index, 4);
    const float *variance = row_of(step, VARIANCES, index, 4);
    const float *delta = row_of(step, DELTAS, image * step->inputs[SCORES]->dims[1] + index, 4);
    float least = ebb_op_float(step->op, "least_size");
    bool fits = true;
    for (int axis = 0; axis < 2; axis++) {
        float limit = row_of(step, SIZES, image, 2)[1 - axis];
        float size = anchor[2 + axis] - anchor[axis] + offset;
        float centre = variance[axis] * delta[axis] * size + (anchor[axis] + size / 2);
        size *= expf(fminf(variance[2 + axis] * delta[2 + axis], MOST_GROWTH));
        out_box->low[axis] = fmaxf(fminf(centre - size / 2, limit - offset), 0);
        out_box->high[axis] = fmaxf(fminf(centre + size / 2 - offset, limit - offset), 0);
        size = out_box->high[axis] - out_box->low[axis] + offset;
        fits = fits && size >= least && (offset == 0 || out_box->low[axis] + size / 2 <= limit);
    }
    return fits;
}

/* Returns how many it has stored, from `first` on. */
static int64_t propose(const ebb_step *step, const proposing *job, int64_t image, int64_t first) {
    int64_t anchors = step->inputs[SCORES]->dims[1];
    const ref_span scores = ref_span_of(step->inputs[SCORES], image * anchors, 1);
    ref_ranking ranking = {.entries = job->ranked, .capacity = job->candidates};
    ref_ranking_offer_all(&ranking, scores, anchors, true);
    ref_ranking_sort(&ranking);

    ref_sieve sieve = ref_sieve_of(step, job->boxes + first);
    int64_t most = ref_at_most(step, "most_results", ranking.count);
    for (int64_t i = 0; i < ranking.count && sieve.count < most; i++) {
        int64_t index = ranking.entries[i].index;
        ref_box box;
        if (place_box(step, image, index, sieve.offset, &box) && ref_sieve_keeps(&sieve, &box)) {
            job->scores[first + sieve.count - 1] = ((const float *)scores.data)[index];
        }
    }
    if (sieve.count == 0) {
        job->boxes[first] = (ref_box){0};
        job->scores[first] = 0;
    }
    return ebb_max(sieve.count, 1);
}

static ebb_status proposal_shapes(const ebb_step *step, ebb_result_shape *const *out_shapes,
                                  ebb_error *error) {
    (void)error;
    const proposing job = proposing_of(step);
    for (int64_t image = 0, first = 0; image < job.images; first += job.counts[image++]) {
        job.counts[image] = propose(step, &job, image, first);
    }
    ref_report_rows(out_shapes, step, 4, job.counts, job.images);
    return EBB_OK;
}

static ebb_status run_proposals(const ebb_step *step, ebb_error *error) {
    (void)error;
    const proposing job = proposing_of(step);
    int64_t rows = step->outputs[0]->dims[0];
    memcpy(step->outputs[0]->data, job.boxes, rows * sizeof *job.boxes);
    if (ebb_output_of(step, 1)) {
        memcpy(step->outputs[1]->data, job.scores, rows * sizeof *job.scores);
    }
    ref_store_counts(step, job.counts, job.images);
    return EBB_OK;
}

const ebb_kernel ref_proposal_kernels[] = {
    {.domain = "ebb",
     .op = "Proposals",
     .measure = measure_proposals,
     .output_shapes = proposal_shapes,
     .run = run_proposals},
    {0},
};
