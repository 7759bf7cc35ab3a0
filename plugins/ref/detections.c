/* MulticlassNms: each class of an image is thinned out alone, and the best of all are kept. Sizing
 * the output does all the work, and leaves the choice in the workspace. */
#include <inttypes.h>
#include <math.h>

#include "plugins/ref/boxes.h"
#include "plugins/ref/ranking.h"

enum { BOXES, SCORES, COUNTS };
enum { NO_DECAY, LINEAR, GAUSSIAN };
static const char *const decays[] = {"none", "linear", "gaussian", NULL};

/* In every ranking here, an entry's index is its place among all the scores, and the low half of
 * its key stands for its score. */
typedef struct detecting {
    const ebb_step *step;
    bool boxes_by_class; /* a row of scores and boxes for each region, and not for each class */
    int decay;
    int64_t images;
    int64_t classes;
    int64_t regions;         /* the most that one image has */
    int64_t most_candidates; /* in one class */
    int64_t most_results;    /* in one image */
    int64_t room;            /* for the results of all */

    int64_t *counts;
    ref_ranked *candidates;
    ref_ranked *best;
    ref_ranked *results;
    ref_box *kept;
} detecting;

/* It falls as the score rises, and is its own inverse. */
static uint32_t reorder_bits(uint32_t bits) {
    return bits >> 31 ? bits : bits ^ INT32_MAX;
}

static ref_ranked entry_of(float score, int64_t index) {
    return (ref_ranked){reorder_bits(((ref_element){.float32 = score}).bits32), index};
}

static float score_of(ref_ranked entry) {
    return ((ref_element){.bits32 = reorder_bits((uint32_t)entry.key)}).float32;
}

static int64_t class_of(const detecting *job, int64_t index) {
    // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): with no scores there is no index
    return (job->boxes_by_class ? index : index / job->regions) % job->classes;
}

static int64_t box_number(const detecting *job, int64_t index) {
    return job->boxes_by_class
               ? index
               : index / job->regions / job->classes * job->regions + index % job->regions;
}

static const ref_box *box_of(const detecting *job, ref_ranked entry) {
    return (const ref_box *)job->step->inputs[BOXES]->data + box_number(job, entry.index);
}

static detecting sizes_of(const ebb_step *step) {
    const ebb_operand *scores = step->inputs[SCORES];
    const ebb_operand *counts = ebb_input_of(step, COUNTS);
    detecting job = {.step = step,
                     .boxes_by_class = counts != NULL,
                     .decay = ebb_choice(step, "decay", decays),
                     .images = (counts ? counts : scores)->dims[0]};
    if (ebb_operand_elements(scores) > 0) {
        job.classes = scores->dims[1];
        job.regions = scores->dims[counts ? 0 : 2];
    }
    job.most_candidates = ref_at_most(step, "most_candidates", job.regions);
    job.most_results = ref_at_most(step, "most_results", job.classes * job.most_candidates);
    int64_t all = ebb_operand_elements(scores);
    job.room = ebb_min(ebb_min(job.images, all) * job.most_results, all);
    return job;
}

static detecting detecting_of(const ebb_step *step) {
    detecting job = sizes_of(step);
    job.counts = step->workspace;
    job.candidates = (ref_ranked *)(job.counts + job.images);
    job.best = job.candidates + job.most_candidates;
    job.results = job.best + job.most_results;
    job.kept = (ref_box *)(job.results + job.room);
    return job;
}

static ebb_status measure_detections(const ebb_step *step, ebb_needs *out_needs, ebb_error *error) {
    (void)error;
    const detecting job = sizes_of(step);
    out_needs->least_workspace_bytes =
        (job.images + 1) * sizeof(int64_t) + job.most_candidates * sizeof(ref_box) +
        (job.most_candidates + job.most_results + job.room) * sizeof(ref_ranked);
    return EBB_OK;
}

static void suppress(const detecting *job, const ref_ranking *candidates, ref_ranking *best) {
    ref_sieve sieve = ref_sieve_of(job->step, job->kept);
    for (int64_t i = 0; i < candidates->count; i++) {
        if (ref_sieve_keeps(&sieve, box_of(job, candidates->entries[i]))) {
            ref_ranking_offer(best, candidates->entries[i]);
        }
    }
}

/* Matrix NMS: a box loses score to each better one, the less so the more that one has lost. */
static void decay_scores(const detecting *job, const ref_ranking *candidates, ref_ranking *best) {
    float offset = ref_sieve_of(job->step, NULL).offset;
    float sigma = ebb_op_float(job->step->op, "sigma");
    float threshold = ebb_op_float(job->step->op, "decayed_threshold");
    float *worst_overlaps = (float *)job->kept;
    const ref_ranked *entries = candidates->entries;
    for (int64_t i = 0; i < candidates->count; i++) {
        const ref_box *box = box_of(job, entries[i]);
        float least_factor = 1;
        worst_overlaps[i] = 0;
        for (int64_t better = 0; better < i; better++) {
            float overlap = ref_overlap(box, box_of(job, entries[better]), offset);
            float lost = worst_overlaps[better];
            float factor = job->decay == GAUSSIAN ? expf((lost * lost - overlap * overlap) * sigma)
                                                  : (1 - overlap) / (1 - lost);
            least_factor = fminf(least_factor, factor);
            worst_overlaps[i] = fmaxf(worst_overlaps[i], overlap);
        }
        float score = least_factor * score_of(entries[i]);
        if (score > threshold) {
            ref_ranking_offer(best, entry_of(score, entries[i].index));
        }
    }
}

/* Of equal scores, the lower class wins. */
static int compare_classes(const void *context, int64_t left, int64_t right) {
    const detecting *job = context;
    int64_t difference = class_of(job, left) - class_of(job, right);
    return (difference > 0) - (difference < 0);
}

/* By score after a decay; otherwise by class, and then by region or else by score. */
static void put_in_order(const detecting *job, const ref_ranking *best, ref_ranked *results) {
    ref_ranking order = {.entries = results, .capacity = best->count};
    for (int64_t i = 0; i < best->count; i++) {
        ref_ranked entry = best->entries[i];
        if (job->decay == NO_DECAY) {
            entry.key =
                (uint64_t)class_of(job, entry.index) << 32 | (job->boxes_by_class ? 0 : entry.key);
        }
        ref_ranking_offer(&order, entry);
    }
    ref_ranking_sort(&order);
}

/* The image's scores start at `first`. Returns how many results it has stored. */
static int64_t detect(const detecting *job, int64_t first, int64_t regions, ref_ranked *results) {
    const float *scores = job->step->inputs[SCORES]->data;
    float threshold = ebb_op_float(job->step->op, "score_threshold");
    int64_t background = ebb_op_int(job->step->op, "background");
    ref_ranking best = {job->best, job->most_results, .compare = compare_classes, .context = job};
    for (int64_t label = 0; label < job->classes && regions > 0; label++) {
        ref_ranking candidates = {.entries = job->candidates, .capacity = job->most_candidates};
        for (int64_t region = 0; region < regions && label != background; region++) {
            int64_t index = first + (job->boxes_by_class ? region * job->classes + label
                                                         : label * regions + region);
            if (scores[index] > threshold) {
                ref_ranking_offer(&candidates, entry_of(scores[index], index));
            }
        }
        ref_ranking_sort(&candidates);
        (job->decay == NO_DECAY ? suppress : decay_scores)(job, &candidates, &best);
    }
    put_in_order(job, &best, results);
    return best.count;
}

static ebb_status detection_shapes(const ebb_step *step, ebb_result_shape *const *out_shapes,
                                   ebb_error *error) {
    const detecting job = detecting_of(step);
    ref_ranked *results = job.results;
    for (int64_t image = 0, passed = 0; image < job.images; image++) {
        int64_t regions = job.regions;
        if (job.boxes_by_class) {
            regions = ref_integer_at(step->inputs[COUNTS], image);
            int64_t left = step->inputs[SCORES]->dims[0] - passed;
            if (regions < 0 || regions > left) {
                return step->host->fail(error, EBB_ERROR_INPUT,
                                        "image %" PRId64 " is said to have %" PRId64
                                        " boxes, but %" PRId64 " are left",
                                        image, regions, left);
            }
        }
        job.counts[image] = detect(&job, passed * job.classes, regions, results);
        results += job.counts[image];
        passed += regions;
    }
    ref_report_rows(out_shapes, step, 6, job.counts, job.images);
    return EBB_OK;
}

static ebb_status run_detections(const ebb_step *step, ebb_error *error) {
    (void)error;
    const detecting job = detecting_of(step);
    const float *scores = step->inputs[SCORES]->data;
    const ebb_operand *numbers = ebb_output_of(step, 1);
    for (int64_t i = 0; i < step->outputs[0]->dims[0]; i++) {
        const ref_ranked entry = job.results[i];
        float *row = (float *)step->outputs[0]->data + 6 * i;
        row[0] = (float)class_of(&job, entry.index);
        row[1] = job.decay == NO_DECAY ? scores[entry.index] : score_of(entry);
        memcpy(row + 2, box_of(&job, entry), sizeof(ref_box));
        if (numbers) {
            ((int32_t *)numbers->data)[i] = (int32_t)box_number(&job, entry.index);
        }
    }
    ref_store_counts(step, job.counts, job.images);
    return EBB_OK;
}

const ebb_kernel ref_detection_kernels[] = {
    {.domain = "ebb",
     .op = "MulticlassNms",
     .measure = measure_detections,
     .output_shapes = detection_shapes,
     .run = run_detections},
    {0},
};
