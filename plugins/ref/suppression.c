/* NonMaxSuppression. Each class of each image is a line. Sizing the output does all the work, and
 * leaves each line's choice in the workspace. Overlaps are found in single precision, as detectors
 * were trained with, since a box that is just at the threshold changes the whole result. */
#include <math.h>

#include "plugins/ref/parallel.h"
#include "plugins/ref/ranking.h"

enum { BOXES, SCORES, MOST_BOXES, IOU_THRESHOLD, SCORE_THRESHOLD };

typedef struct box {
    float low[2];
    float high[2];
    float area;
} box;

typedef struct suppression {
    const ebb_step *step;
    int64_t lines;
    int64_t boxes;
    int64_t *choices; /* for each line, how many it keeps and then room for every index */
} suppression;

static box read_box(const float *numbers, bool centred) {
    box result;
    for (int axis = 0; axis < 2; axis++) {
        float first = numbers[axis];
        float second = numbers[2 + axis];
        result.low[axis] = centred ? first - second / 2 : fminf(first, second);
        result.high[axis] = centred ? first + second / 2 : fmaxf(first, second);
    }
    result.area = (result.high[0] - result.low[0]) * (result.high[1] - result.low[1]);
    return result;
}

static float shared_length(const box *a, const box *b, int axis) {
    return (a->high[axis] < b->high[axis] ? a->high[axis] : b->high[axis]) -
           (a->low[axis] > b->low[axis] ? a->low[axis] : b->low[axis]);
}

static bool overlaps_any(const box *candidate, const box *kept, int64_t count, float threshold) {
    for (const box *other = kept; other < kept + count; other++) {
        float height = shared_length(candidate, other, 0);
        float width = shared_length(candidate, other, 1);
        float shared = height * width;
        if (height > 0 && width > 0 &&
            shared / (candidate->area + other->area - shared) > threshold) {
            return true;
        }
    }
    return false;
}

static float iou_threshold(const ebb_step *step) {
    const ebb_operand *threshold = ebb_input_of(step, IOU_THRESHOLD);
    return threshold ? *(const float *)threshold->data : 0;
}

static void rank_candidates(const suppression *job, int64_t line, ref_ranking *ranking) {
    const ebb_operand *scores = job->step->inputs[SCORES];
    const ebb_operand *threshold = ebb_input_of(job->step, SCORE_THRESHOLD);
    for (int64_t i = 0; i < job->boxes; i++) {
        ref_span score = ref_span_of(scores, line * job->boxes + i, 1);
        if (!threshold || *(const float *)score.data > *(const float *)threshold->data) {
            uint64_t key = 0;
            ref_order_keys(&key, score, 1);
            ref_ranking_offer(ranking, (ref_ranked){~key, i});
        }
    }
    ref_ranking_sort(ranking);
}

/* The slot has room to rank every box, and to keep it. */
static void choose_boxes(const void *argument, int64_t line, void *slot) {
    const suppression *job = argument;
    const ebb_step *step = job->step;
    const float *boxes = step->inputs[BOXES]->data;
    int64_t first_box = line / step->inputs[SCORES]->dims[1] * job->boxes;
    int64_t most = ref_integer_at(step->inputs[MOST_BOXES], 0);
    bool centred = ebb_op_int(step->op, "center_point_box") != 0;
    int64_t *choice = job->choices + line * (1 + job->boxes);
    ref_ranking ranking = {.entries = slot, .capacity = job->boxes};
    box *kept = (box *)(ranking.entries + job->boxes);
    rank_candidates(job, line, &ranking);
    int64_t count = 0;
    for (int64_t i = 0; i < ranking.count && count < most; i++) {
        int64_t index = ranking.entries[i].index;
        kept[count] = read_box(boxes + 4 * (first_box + index), centred);
        if (!overlaps_any(&kept[count], kept, count, iou_threshold(step))) {
            choice[++count] = index;
        }
    }
    choice[0] = count;
}

/* It has no lines if nothing can be chosen. */
static suppression suppression_of(const ebb_step *step) {
    const ebb_operand *scores = step->inputs[SCORES];
    bool may_choose = ebb_input_of(step, MOST_BOXES) && scores->dims[2] > 0;
    return (suppression){.step = step,
                         .lines = may_choose ? scores->dims[0] * scores->dims[1] : 0,
                         .boxes = may_choose ? scores->dims[2] : 0,
                         .choices = step->workspace};
}

/* The slots come after these, and stay aligned. */
static uint64_t choice_bytes(const suppression *job) {
    return ebb_divide_up(job->lines * (1 + job->boxes), 8) * 8 * sizeof(int64_t);
}

static ref_slotted lines_of(const suppression *job) {
    return (ref_slotted){job->lines, (double)job->boxes,
                         job->boxes * (sizeof(ref_ranked) + sizeof(box)), choose_boxes};
}

static ebb_status measure_suppression(const ebb_step *step, ebb_needs *out_needs,
                                      ebb_error *error) {
    (void)error;
    const suppression job = suppression_of(step);
    if (job.lines > 0) {
        const ref_slotted lines = lines_of(&job);
        ref_slotted_measure(step, &lines, out_needs);
        out_needs->least_workspace_bytes += choice_bytes(&job);
        out_needs->preferred_workspace_bytes += choice_bytes(&job);
    }
    return EBB_OK;
}

static ebb_status suppression_shape(const ebb_step *step, ebb_result_shape *const *out_shapes,
                                    ebb_error *error) {
    if (!(iou_threshold(step) >= 0 && iou_threshold(step) <= 1)) {
        return step->host->fail(error, EBB_ERROR_INPUT, "iou_threshold must be from 0 to 1, not %g",
                                (double)iou_threshold(step));
    }
    const suppression job = suppression_of(step);
    if (job.lines > 0) {
        const ref_slotted lines = lines_of(&job);
        ebb_step rest = *step;
        rest.workspace = (char *)step->workspace + choice_bytes(&job);
        rest.workspace_bytes -= choice_bytes(&job);
        ref_slotted_run(&rest, &lines, &job);
    }
    int64_t total = 0;
    for (int64_t line = 0; line < job.lines; line++) {
        total += job.choices[line * (1 + job.boxes)];
    }
    out_shapes[0]->rank = 2;
    out_shapes[0]->dims[0] = total;
    out_shapes[0]->dims[1] = 3;
    return EBB_OK;
}

static ebb_status run_suppression(const ebb_step *step, ebb_error *error) {
    (void)error;
    const suppression job = suppression_of(step);
    int64_t classes = step->inputs[SCORES]->dims[1];
    int64_t *output = step->outputs[0]->data;
    for (int64_t line = 0; line < job.lines; line++) {
        const int64_t *choice = job.choices + line * (1 + job.boxes);
        for (int64_t i = 1; i <= choice[0]; i++) {
            *output++ = line / classes;
            *output++ = line % classes;
            *output++ = choice[i];
        }
    }
    return EBB_OK;
}

const ebb_kernel ref_suppression_kernels[] = {
    {.op = "NonMaxSuppression",
     .measure = measure_suppression,
     .output_shapes = suppression_shape,
     .run = run_suppression},
    {0},
};
