/* Groups jobs into pipelines. Each job has a level, which is above that of any source that it needs
 * whole. Jobs on one level that stream to each other are a group, so no group can depend on itself.
 * A job starts on the lowest level that it may have, and goes up to its readers' if less memory
 * waits for it that way. */
#include <stdlib.h>

#include "core/schedule/tiling/jobs.h"

#define MOST_REPEATED_DEPTH 4

static uint64_t least(uint64_t left, uint64_t right) {
    return left < right ? left : right;
}

static uint64_t most(uint64_t left, uint64_t right) {
    return left > right ? left : right;
}

static void find_lowest_level(ebb_job *job) {
    for (uint32_t i = 0; i < job->step->input_count; i++) {
        const ebb_feed *feed = &job->inputs[i];
        if (feed->source) {
            job->level = (uint32_t)most(job->level, feed->source->job->level + !feed->can_stream);
        }
    }
}

/* The highest level that its readers leave it, now or at their latest; its own if it streams to
 * none. */
static uint32_t highest_level(const ebb_job *job, bool at_their_latest) {
    uint64_t level = UINT32_MAX;
    bool streams = false;
    for (uint32_t i = 0; i < ebb_job_output_count(job); i++) {
        for (const ebb_feed *feed = job->outputs[i].readers; feed; feed = feed->next_reader) {
            level = least(level, (at_their_latest ? feed->job->latest_level : feed->job->level) -
                                     !feed->can_stream);
            streams |= feed->can_stream;
        }
    }
    return streams ? (uint32_t)level : job->level;
}

static bool has_one_reader(const ebb_job *job) {
    const ebb_product *product = job->outputs;
    return ebb_job_output_count(job) == 1 && !product->leaves_stage &&
           !product->readers->next_reader;
}

/* Sources often share theirs, so the largest stands for all that would wait. */
static void weigh(ebb_job *job) {
    for (uint32_t i = 0; i < job->step->input_count; i++) {
        const ebb_feed *feed = &job->inputs[i];
        const ebb_job *source = feed->source ? feed->source->job : NULL;
        if (!source) {
            continue;
        }
        const uint64_t bytes = feed->source->tensor->bytes;
        const bool can_wait = feed->can_stream && source->latest_level >= job->latest_level;
        job->waiting_bytes =
            most(job->waiting_bytes, can_wait ? least(bytes, source->waiting_bytes) : bytes);
        const bool can_repeat = feed->can_stream && has_one_reader(source) &&
                                source->repeating_depth + 1 < MOST_REPEATED_DEPTH &&
                                source->repeating_bytes <= bytes / 2;
        job->repeating_bytes += can_repeat ? source->repeating_bytes : bytes;
        job->repeating_depth =
            (uint32_t)most(job->repeating_depth, can_repeat ? source->repeating_depth + 1 : 0);
    }
}

/* The one other level on which a large result is read, if making it again there from far smaller
 * inputs would let it be streamed on both; else 0. */
static uint32_t level_of_repeat(const ebb_jobs *jobs, const ebb_job *job) {
    const ebb_product *product = job->outputs;
    if (ebb_job_output_count(job) > 1 || !ebb_product_is_large(jobs, product) ||
        product->leaves_stage || job->repeating_bytes > job->bytes / 2) {
        return 0;
    }
    uint32_t later = 0;
    bool is_read_now = false;
    for (const ebb_feed *feed = product->readers; feed; feed = feed->next_reader) {
        const bool is_later = feed->job->level != job->level;
        if (!feed->can_stream || (is_later && later && later != feed->job->level)) {
            return 0;
        }
        later = is_later ? feed->job->level : later;
        is_read_now |= !is_later;
    }
    return is_read_now ? later : 0;
}

static ebb_status repeat(ebb_jobs *jobs, ebb_job *job, uint32_t level, ebb_error *error) {
    ebb_job *again = job + 1;
    *again = *job;
    again->level = level;
    EBB_TRY(ebb_job_connect(jobs, again, job->inputs, error));
    ebb_feed *feed = job->outputs->readers;
    job->outputs->readers = NULL;
    for (ebb_feed *next = NULL; feed; feed = next) {
        next = feed->next_reader;
        feed->source = feed->job->level == level ? again->outputs : job->outputs;
        feed->next_reader = feed->source->readers;
        feed->source->readers = feed;
    }
    return EBB_OK;
}

/* A job that would only pass on as much as it takes runs early and in place, unless its source can
 * be made again for it. */
static ebb_status settle(ebb_jobs *jobs, ebb_job *job, ebb_error *error) {
    const bool recomputes = jobs->tactic->recomputes;
    if (job->waiting_bytes < job->bytes + recomputes) {
        job->level = highest_level(job, false);
    }
    const uint32_t later = level_of_repeat(jobs, job);
    jobs->planner->plan->outline.could_recompute |= later != 0;
    return later && recomputes ? repeat(jobs, job, later, error) : EBB_OK;
}

static ebb_job *leader_of(ebb_job *job) {
    while (job->group != job) {
        job = job->group = job->group->group;
    }
    return job;
}

/* A group that streams nothing large would gain nothing, so its jobs stay as they were. */
static void form_groups(const ebb_jobs *jobs, ebb_job *const *order, uint32_t count) {
    for (uint32_t at = 0; at < count; at++) {
        for (uint32_t i = 0; i < order[at]->step->input_count; i++) {
            if (ebb_feed_streams(&order[at]->inputs[i])) {
                ebb_job *own = leader_of(order[at]);
                own->group = leader_of(order[at]->inputs[i].source->job);
            }
        }
    }
    for (uint32_t at = 0; at < count; at++) {
        ebb_job *job = order[at];
        job->group = leader_of(job);
        for (uint32_t i = 0; i < ebb_job_output_count(job); i++) {
            job->group->is_pipeline |= ebb_product_is_large(jobs, &job->outputs[i]) &&
                                       ebb_product_is_streamed(&job->outputs[i]);
        }
    }
    for (uint32_t at = 0; at < count; at++) {
        order[at]->group = order[at]->group->is_pipeline ? order[at]->group : order[at];
    }
}

static int compare(uintptr_t left, uintptr_t right) {
    return (left > right) - (left < right);
}

static int by_turn(const void *left, const void *right) {
    const ebb_job *first = *(ebb_job *const *)left;
    const ebb_job *second = *(ebb_job *const *)right;
    const uintptr_t keys[][2] = {{first->group->turn, second->group->turn},
                                 {first->level, second->level},
                                 {(uintptr_t)first->group, (uintptr_t)second->group},
                                 {(uintptr_t)first, (uintptr_t)second}};
    int order = 0;
    for (size_t i = 0; i < EBB_COUNT_OF(keys) && !order; i++) {
        order = compare(keys[i][0], keys[i][1]);
    }
    return order;
}

/* The steps keep their order as far as they can. A pipeline runs where its last member stood, and
 * whatever needs its results waits until then. */
static void take_turns(const ebb_jobs *jobs, ebb_job **order, uint32_t count) {
    qsort((void *)order, count, sizeof *order, by_turn); /* which is by level, so far */
    for (uint32_t at = 0; at < count; at++) {
        ebb_job *job = order[at];
        uint64_t turn = most(job->group->turn, (uint64_t)(job - jobs->at));
        for (uint32_t i = 0; i < job->step->input_count; i++) {
            turn = most(turn, job->inputs[i].source ? job->inputs[i].source->job->group->turn : 0);
        }
        job->group->turn = (uint32_t)turn;
    }
    qsort((void *)order, count, sizeof *order, by_turn);
}

ebb_status ebb_jobs_group(ebb_jobs *jobs, ebb_job ***out_order, uint32_t *out_count,
                          ebb_error *error) {
    for (uint32_t i = 0; i < jobs->count; i += 2) {
        find_lowest_level(&jobs->at[i]);
    }
    for (uint32_t i = jobs->count; i > 0; i -= 2) {
        jobs->at[i - 2].latest_level = highest_level(&jobs->at[i - 2], true);
    }
    for (uint32_t i = 0; i < jobs->count; i += 2) {
        weigh(&jobs->at[i]);
    }
    for (uint32_t i = jobs->count; i > 0; i -= 2) {
        EBB_TRY(settle(jobs, &jobs->at[i - 2], error));
    }
    ebb_job **order = *out_order =
        ebb_region_allocate(&jobs->planner->scratch, jobs->count, sizeof *order, error);
    if (!order) {
        return EBB_ERROR_MEMORY;
    }
    *out_count = 0;
    for (uint32_t i = 0; i < jobs->count; i++) {
        if (jobs->at[i].step) {
            order[(*out_count)++] = &jobs->at[i];
        }
    }
    form_groups(jobs, order, *out_count);
    take_turns(jobs, order, *out_count);
    return EBB_OK;
}
