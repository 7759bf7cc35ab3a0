/* Chooses the axis along which each job is cut. A job that no reader decides for takes one along
 * which its sources can be cut too, and they then follow it. */
#include "core/graph/ops/rules.h"
#include "core/schedule/tiling/jobs.h"

/* Parts so large would take more than their input does whole, since all that leads up to one is
 * made at once. */
#define FEWEST_PARTS 8

static bool has_bit(uint32_t bits, int32_t axis) {
    return axis >= 0 && (bits >> axis & 1);
}

static bool is_within_stretch(const ebb_feed *feed) {
    return feed->source && feed->source->job->stretch == feed->job->stretch;
}

static bool same_rows(ebb_rows left, ebb_rows right) {
    return left.runs == right.runs && left.count == right.count && left.bytes == right.bytes;
}

/* The axis of `to` that has the same rows as that axis of `from`, which is it or a view of it. */
static int32_t matching_axis(const ebb_planned_tensor *from, int32_t axis,
                             const ebb_planned_tensor *to) {
    if (axis < 0 || from == to) {
        return axis;
    }
    int32_t match = to->rank - 1;
    while (match >= 0 && !same_rows(ebb_rows_of(to, match), ebb_rows_of(from, axis))) {
        match--;
    }
    return match;
}

/* The axis of an input's source that an axis of the job leads back to, or -1. */
static int32_t source_axis(const ebb_job *job, uint32_t input, int32_t axis) {
    return matching_axis(job->step->operands[input],
                         job->follow[(uint32_t)axis * job->step->input_count + input],
                         job->inputs[input].source->tensor);
}

static void find_deep_cuts(const ebb_jobs *jobs, ebb_job *job) {
    uint32_t deep = job->cuts;
    for (uint32_t i = 0; i < job->step->input_count; i++) {
        const ebb_product *source = job->inputs[i].source;
        if (!is_within_stretch(&job->inputs[i]) || !ebb_product_is_large(jobs, source)) {
            continue;
        }
        uint32_t shared = 0;
        for (int32_t axis = 0; axis < EBB_MAX_RANK; axis++) {
            if (has_bit(deep, axis) && has_bit(source->job->deep_cuts, source_axis(job, i, axis))) {
                shared |= 1U << axis;
            }
        }
        deep = shared ? shared : deep;
    }
    job->deep_cuts = deep;
}

/* Rows along the outermost axis are dense, and so need no copies. The longest has the most. */
static int32_t best_axis(const ebb_jobs *jobs, const ebb_job *job) {
    const ebb_planned_tensor *output = job->outputs[0].tensor;
    int32_t outermost = -1;
    int32_t longest = -1;
    for (int32_t axis = 0; axis < output->rank; axis++) {
        if (has_bit(job->deep_cuts, axis)) {
            outermost = outermost < 0 ||
                                ebb_rows_of(output, axis).runs < ebb_rows_of(output, outermost).runs
                            ? axis
                            : outermost;
            longest = longest < 0 || output->dims[axis] > output->dims[longest] ? axis : longest;
        }
    }
    jobs->planner->plan->outline.has_longer_axis |= longest != outermost;
    return jobs->tactic->takes_longest_axis ? longest : outermost;
}

/* Whether it is a reduction that could take its source a piece at a time. */
static bool may_reduce(const ebb_job *job) {
    return ebb_node_has(job->step->node, EBB_SCHEMA_IN_PARTS) && job->follow &&
           is_within_stretch(job->inputs) && job->inputs->source->job->cuts;
}

static void choose_and_pass_back(const ebb_jobs *jobs, ebb_job *job) {
    if (job->axis < 0 && !may_reduce(job)) {
        job->axis = best_axis(jobs, job);
    }
    for (uint32_t i = 0; job->axis >= 0 && i < job->step->input_count; i++) {
        if (is_within_stretch(&job->inputs[i])) {
            ebb_job *source = job->inputs[i].source->job;
            const int32_t axis = source_axis(job, i, job->axis);
            source->axis = source->axis < 0 && has_bit(source->cuts, axis) ? axis : source->axis;
        }
    }
}

/* A part of a sum can be larger than the sum, and halves soon overflow. */
static bool has_parts(const ebb_jobs *jobs, const ebb_job *job, int32_t axis) {
    const ebb_planned_tensor *input = job->step->operands[0];
    return ebb_dtype_is_float(input->dtype) &&
           !(input->dtype == EBB_FLOAT16 && ebb_node_is(job->step->node, "", "ReduceSum")) &&
           ebb_count_parts(jobs, input->dims[axis], FEWEST_PARTS) >=
               ebb_min(input->dims[axis], FEWEST_PARTS);
}

/* A reduction goes along with its source: as any op does, or else in parts. */
static void follow_source(const ebb_jobs *jobs, ebb_job *job) {
    const ebb_product *source = job->inputs[0].source;
    if (source->job->reduces) {
        return;
    }
    const ebb_planned_tensor *input = job->step->operands[0];
    const ebb_planned_tensor *output = job->outputs[0].tensor;
    const int32_t axis = matching_axis(source->tensor, source->job->axis, input);
    if (axis >= 0 && output->rank == input->rank && output->dims[axis] == 1 &&
        output->layout == input->layout && has_parts(jobs, job, axis)) {
        job->axis = axis;
        job->reduces = true;
        return;
    }
    for (int32_t own = 0; axis >= 0 && own < output->rank; own++) {
        job->axis = has_bit(job->cuts, own) && source_axis(job, 0, own) == source->job->axis
                        ? own
                        : job->axis;
    }
}

static bool can_stream(const ebb_job *job, uint32_t input) {
    const ebb_product *source = job->inputs[input].source;
    return is_within_stretch(&job->inputs[input]) && job->axis >= 0 && source->job->axis >= 0 &&
           !source->job->reduces && source->job->step->device == job->step->device &&
           matching_axis(job->step->operands[input], ebb_job_input_axis(job, input),
                         source->tensor) == source->job->axis;
}

void ebb_jobs_choose_axes(ebb_jobs *jobs) {
    for (uint32_t i = 0; i < jobs->count; i += 2) {
        find_deep_cuts(jobs, &jobs->at[i]);
    }
    for (uint32_t i = jobs->count; i > 0; i -= 2) {
        choose_and_pass_back(jobs, &jobs->at[i - 2]);
    }
    for (ebb_job *job = jobs->at; job < jobs->at + jobs->count; job += 2) {
        if (may_reduce(job)) {
            follow_source(jobs, job);
        }
        for (uint32_t i = 0; i < job->step->input_count; i++) {
            job->inputs[i].can_stream = can_stream(job, i);
        }
    }
}
