#include "core/schedule/tiling/jobs.h"

#include "core/graph/ops/rules.h"

static uint32_t value_of(const ebb_planner *planner, const ebb_planned_tensor *tensor) {
    return (uint32_t)(tensor - planner->plan->tensors);
}

static ebb_tensor *describe_operand(const ebb_planner *planner, const ebb_planned_step *step,
                                    uint32_t operand, ebb_region *region, ebb_error *error) {
    const ebb_planned_tensor *planned = step->operands[operand];
    ebb_tensor *tensor = ebb_region_allocate(region, 1, sizeof *tensor, error);
    if (!tensor) {
        return NULL;
    }
    *tensor = ebb_tensor_of_planned(planned);
    const void *data = planner->drafts[value_of(planner, planned)].data;
    if (data && operand < step->input_count &&
        ebb_mask_has(step->node->schema->host_inputs, operand) &&
        !(tensor->data = ebb_region_copy(region, data, planned->bytes, error))) {
        return NULL;
    }
    return tensor;
}

ebb_status ebb_job_describe(const ebb_jobs *jobs, const ebb_job *job, ebb_region *region,
                            ebb_inference *out_whole, ebb_error *error) {
    static const ebb_window no_window = {.struct_size = sizeof no_window};
    const ebb_planned_step *step = job->step;
    ebb_tensor **tensors = ebb_region_allocate(region, step->operand_count, sizeof *tensors, error);
    if (!tensors) {
        return EBB_ERROR_MEMORY;
    }
    for (uint32_t i = 0; i < step->operand_count; i++) {
        if (step->operands[i] &&
            !(tensors[i] = describe_operand(jobs->planner, step, i, region, error))) {
            return EBB_ERROR_MEMORY;
        }
    }
    *out_whole =
        (ebb_inference){.schema = step->node->schema,
                        .op = &step->node->op,
                        .input_count = step->input_count,
                        .output_count = ebb_job_output_count(job),
                        .inputs = (const ebb_tensor *const *)tensors,
                        .outputs = tensors + step->input_count,
                        .window = (ebb_window *)(step->window ? step->window : &no_window)};
    return EBB_OK;
}

/* A kernel that has seen a constant at load may have built on the whole of it. */
static bool may_cut(const ebb_planned_step *step, uint32_t operand, int32_t axis) {
    const ebb_planned_tensor *tensor = step->operands[operand];
    const ebb_node *node = step->node;
    return axis < tensor->rank &&
           (operand >= step->input_count ||
            (!ebb_mask_has(node->schema->host_inputs, operand) &&
             !(node->inputs[operand]->constant && node->kernel->definition.create)));
}

static bool try_axis(const ebb_job *job, const ebb_inference *whole, int32_t axis,
                     ebb_span *spans) {
    const ebb_planned_step *step = job->step;
    const int64_t count = whole->outputs[0]->shape.dims[axis];
    bool can_cut = count > 1;
    for (uint32_t i = step->input_count; i < step->operand_count; i++) {
        can_cut &= !step->operands[i] ||
                   (may_cut(step, i, axis) && step->operands[i]->dims[axis] == count);
    }
    ebb_window window;
    const ebb_cut cut =
        can_cut ? ebb_ask_tiling_rule(whole, (ebb_span){axis, 0, 1}, spans, &window) : EBB_NO_CUT;
    can_cut = cut == EBB_CUT ||
              (cut == EBB_CUT_BY_ORIGIN && step->node->kernel->definition.reads_origins);
    for (uint32_t i = 0; can_cut && i < step->input_count; i++) {
        const bool follows = step->operands[i] && spans[i].axis >= 0;
        can_cut = !follows || may_cut(step, i, spans[i].axis);
        job->follow[(uint32_t)axis * step->input_count + i] =
            (int8_t)(follows ? spans[i].axis : -1);
    }
    return can_cut;
}

/* The inference is needed only for a moment. */
static ebb_status find_cuts(ebb_jobs *jobs, ebb_job *job, ebb_error *error) {
    const ebb_planned_step *step = job->step;
    const int32_t rank = job->outputs[0].tensor->rank;
    if (!(job->follow = ebb_region_allocate(&jobs->planner->scratch, (size_t)rank,
                                            step->input_count, error))) {
        return EBB_ERROR_MEMORY;
    }
    uint64_t room[160] = {0};
    ebb_region region = ebb_region_in(jobs->planner->scratch.tag, room, sizeof room);
    ebb_inference whole;
    ebb_span *spans = ebb_region_allocate(&region, step->input_count, sizeof *spans, error);
    const ebb_status status =
        spans ? ebb_job_describe(jobs, job, &region, &whole, error) : EBB_ERROR_MEMORY;
    for (int32_t axis = 0; status == EBB_OK && axis < rank; axis++) {
        job->cuts |= (uint32_t)try_axis(job, &whole, axis, spans) << axis;
    }
    ebb_region_free(&region);
    return status;
}

static void read_from(ebb_feed *feed, ebb_product *source) {
    if ((feed->source = source)) {
        feed->next_reader = source->readers;
        source->readers = feed;
    }
}

ebb_status ebb_job_connect(ebb_jobs *jobs, ebb_job *job, const ebb_feed *feeds, ebb_error *error) {
    const ebb_planned_step *step = job->step;
    ebb_region *scratch = &jobs->planner->scratch;
    if (!(job->inputs = ebb_region_allocate(scratch, step->input_count, sizeof(ebb_feed), error)) ||
        !(job->outputs = ebb_region_allocate(scratch, ebb_job_output_count(job),
                                             sizeof(ebb_product), error))) {
        return EBB_ERROR_MEMORY;
    }
    for (uint32_t i = 0; i < step->input_count; i++) {
        job->inputs[i] = (ebb_feed){.job = job, .can_stream = feeds && feeds[i].can_stream};
        read_from(&job->inputs[i], feeds ? feeds[i].source : NULL);
    }
    for (uint32_t i = 0; i < ebb_job_output_count(job); i++) {
        job->outputs[i] =
            (ebb_product){.job = job, .tensor = step->operands[step->input_count + i]};
    }
    job->group = job;
    return EBB_OK;
}

static ebb_status link_jobs(ebb_jobs *jobs, ebb_error *error) {
    ebb_planner *planner = jobs->planner;
    const ebb_stage *stage = planner->stage;
    ebb_product **products =
        ebb_region_allocate(&planner->scratch, stage->value_count, sizeof *products, error);
    if (!products) {
        return EBB_ERROR_MEMORY;
    }
    for (ebb_job *job = jobs->at; job < jobs->at + jobs->count; job += 2) {
        const ebb_planned_step *step = job->step = &planner->plan->steps[(job - jobs->at) / 2];
        job->axis = -1;
        jobs->operand_count += step->operand_count;
        EBB_TRY(ebb_job_connect(jobs, job, NULL, error));
        for (uint32_t i = 0; i < step->operand_count; i++) {
            if (!step->operands[i]) {
                continue;
            }
            const uint32_t value = value_of(planner, step->operands[i]);
            if (i < step->input_count) {
                read_from(&job->inputs[i], products[planner->drafts[value].root - planner->drafts]);
            } else {
                products[value] = &job->outputs[i - step->input_count];
                job->bytes += step->operands[i]->bytes;
            }
        }
    }
    for (uint32_t i = 0; i < stage->value_count; i++) {
        ebb_product *product = products[planner->drafts[i].root - planner->drafts];
        if (product && ebb_value_leaves_stage(&stage->values[i])) {
            product->leaves_stage = true;
        }
    }
    return EBB_OK;
}

/* Each tile of a random op would have the same seed. */
static bool has_rule(const ebb_node *node) {
    return node->kernel && node->schema->tile && !ebb_node_has(node, EBB_SCHEMA_RANDOM);
}

ebb_status ebb_jobs_build(ebb_jobs *jobs, ebb_error *error) {
    jobs->count = 2 * jobs->planner->plan->step_count;
    if (!(jobs->at =
              ebb_region_allocate(&jobs->planner->scratch, jobs->count, sizeof(ebb_job), error))) {
        return EBB_ERROR_MEMORY;
    }
    EBB_TRY(link_jobs(jobs, error));
    const ebb_job *reach = jobs->at; /* the last reader of a large tensor so far */
    uint32_t stretch = 0;
    for (ebb_job *job = jobs->at; job < jobs->at + jobs->count; job += 2) {
        const bool continues = job > jobs->at && job <= reach;
        job->stretch = stretch += !continues;
        for (uint32_t i = 0; i < ebb_job_output_count(job); i++) {
            const ebb_product *product = &job->outputs[i];
            if (ebb_product_is_large(jobs, product) && !product->leaves_stage && product->readers &&
                product->readers->job > reach) {
                reach = product->readers->job; /* the newest comes first */
            }
        }
        if ((continues || reach > job) && has_rule(job->step->node)) {
            EBB_TRY(find_cuts(jobs, job, error));
        }
    }
    return EBB_OK;
}

bool ebb_product_is_streamed(const ebb_product *product) {
    bool is_streamed = product->readers && !product->leaves_stage;
    for (const ebb_feed *reader = product->readers; reader; reader = reader->next_reader) {
        is_streamed &= ebb_feed_streams(reader);
    }
    return is_streamed;
}

ebb_status ebb_planner_tile(ebb_planner *self, const ebb_tactic *tactic, ebb_error *error) {
    ebb_jobs jobs = {.planner = self, .tactic = tactic};
    EBB_TRY(ebb_jobs_build(&jobs, error));
    ebb_jobs_choose_axes(&jobs);
    ebb_job **order = NULL;
    uint32_t count = 0;
    EBB_TRY(ebb_jobs_group(&jobs, &order, &count, error));
    ebb_plan *plan = self->plan;
    ebb_planned_step *steps =
        ebb_region_allocate(&self->scratch, plan->step_count, sizeof *steps, error);
    if (!steps) {
        return EBB_ERROR_MEMORY;
    }
    uint32_t made = 0; /* never more than before, since a repeat shares its step */
    for (uint32_t first = 0, end = 0; first < count; first = end, made++) {
        while (end < count && order[end]->group == order[first]->group) {
            end++;
        }
        steps[made] = *order[first]->step;
        if (order[first]->group->is_pipeline) {
            EBB_TRY(ebb_jobs_assemble(&jobs, &order[first], end - first, &steps[made], error));
            plan->outline.is_tiled = true;
        }
    }
    memcpy(plan->steps, steps, made * sizeof *steps);
    plan->step_count = made;
    return EBB_OK;
}
