#include "plugins/onednn/kernel.h"

#include "plugins/onednn/backend.h"

/* The source, weights, bias, destination and scratchpad. */
enum { SCRATCHPAD = ONEDNN_TENSORS, ARGUMENTS };

/* A step's state: one primitive for each piece of its recipe. */
typedef struct program {
    dnnl_primitive_t primitives[ONEDNN_MAX_PIECES];
    uint64_t scratchpad_bytes;
} program;

/* oneDNN takes pointers wrapped in memory objects. Any number of runs share a program, so each
 * lane makes its own, and keeps them for as long as its jobs use one primitive. */
typedef struct onednn_binding {
    dnnl_status_t status;
    dnnl_stream_t stream;
    void *scratchpad;
    const_dnnl_primitive_t primitive;
    int count;
    dnnl_exec_arg_t arguments[ARGUMENTS];
} binding;

static uint64_t aligned(uint64_t bytes) {
    return (bytes + 63) / 64 * 64;
}

static uint64_t lane_bytes(const onednn_plan *plan, uint64_t scratchpad_bytes) {
    return aligned(plan->input_buffer_bytes) + aligned(plan->output_buffer_bytes) +
           aligned(plan->narrow_buffer_bytes) + aligned(scratchpad_bytes);
}

static const onednn_method *method_of(const ebb_step *step) {
    return step->kernel_data;
}

/* ---- Measuring and specialising ---- */

/* Known for direct convolutions, which are most of a model's steps. For others, oneDNN is asked. */
static uint64_t scratchpad_limit(const onednn_plan *plan) {
    return plan->recipe.flags & ONEDNN_DIRECT
               ? onednn_direct_scratchpad_limit(&plan->recipe, plan->panel_channels)
               : UINT64_MAX;
}

/* Describes each piece to learn its scratchpad, and also builds its primitive if `generate`. */
static ebb_status build(const ebb_step *step, const onednn_plan *plan, bool generate,
                        program *built, ebb_error *error) {
    onednn_backend *backend = step->plugin;
    const onednn_recipe *recipe = &plan->recipe;
    dnnl_status_t status = dnnl_success;
    onednn_claim_cache(backend);
    int team_size = onednn_begin_serial();
    for (int32_t i = 0; i < recipe->piece_count && status == dnnl_success; i++) {
        dnnl_primitive_desc_t description = NULL;
        status = onednn_describe(backend->engine, recipe, &recipe->pieces[i],
                                 scratchpad_limit(plan), &description);
        if (status != dnnl_success) {
            break;
        }
        uint64_t bytes = onednn_scratchpad_bytes(description);
        built->scratchpad_bytes = bytes > built->scratchpad_bytes ? bytes : built->scratchpad_bytes;
        if ((recipe->flags & ONEDNN_DIRECT) && !onednn_is_direct(description)) {
            step->host->log(step->host, EBB_LOG_WARNING,
                            "oneDNN has only its slow '%s' code for a %s of this shape",
                            onednn_implementation_name(description), step->op->name);
        }
        if (generate) {
            status = dnnl_primitive_create(&built->primitives[i], description);
        }
        dnnl_primitive_desc_destroy(description);
    }
    onednn_end_serial(team_size);
    return status == dnnl_success ? EBB_OK
                                  : onednn_fail(step->host, status, "build a primitive", error);
}

static ebb_status measure(const ebb_step *step, ebb_needs *out_needs, ebb_error *error) {
    /* A primitive's resident code, heap and descriptors: the mean over common networks. */
    static const uint64_t primitive_bytes = 48 << 10;
    static const uint64_t most_buffer_bytes = INT32_MAX;
    if (ebb_operand_elements(step->outputs[0]) == 0) {
        return EBB_OK;
    }
    onednn_plan plan;
    method_of(step)->plan(step, &plan);
    if (plan.input_buffer_bytes > most_buffer_bytes ||
        plan.output_buffer_bytes > most_buffer_bytes ||
        plan.narrow_buffer_bytes > most_buffer_bytes) {
        return step->host->fail(
            error, EBB_ERROR_MEMORY,
            "one row of the output needs over 2 GiB, more than oneDNN can take");
    }
    program described = {.scratchpad_bytes = scratchpad_limit(&plan)};
    if (described.scratchpad_bytes == UINT64_MAX) {
        described.scratchpad_bytes = 0;
        ebb_status status = build(step, &plan, false, &described, error);
        if (status != EBB_OK) {
            return status;
        }
    }
    out_needs->least_workspace_bytes = lane_bytes(&plan, described.scratchpad_bytes);
    out_needs->preferred_workspace_bytes = out_needs->least_workspace_bytes * plan.lane_count;
    out_needs->state_bytes = sizeof(program);
    out_needs->vendor_bytes = primitive_bytes * plan.recipe.piece_count;
    out_needs->key_bytes = sizeof plan.recipe;
    memcpy(out_needs->key, &plan.recipe, sizeof plan.recipe);
    return EBB_OK;
}

static void destroy_state(void *plugin, void *state) {
    (void)plugin;
    program *built = state;
    for (int i = 0; i < ONEDNN_MAX_PIECES; i++) {
        dnnl_primitive_destroy(built->primitives[i]);
    }
}

static ebb_status specialize(const ebb_step *step, ebb_allocator *allocator, void **out_state,
                             ebb_error *error) {
    program *built = allocator->allocate(allocator, sizeof *built, error);
    if (!built) {
        return EBB_ERROR_MEMORY;
    }
    *built = (program){0};
    onednn_plan plan;
    method_of(step)->plan(step, &plan);
    ebb_status status = build(step, &plan, true, built, error);
    if (status != EBB_OK) {
        destroy_state(step->plugin, built);
        return status;
    }
    *out_state = built;
    return EBB_OK;
}

/* ---- Running ---- */

static void unbind(binding *bound) {
    while (bound->count > 0) {
        dnnl_memory_destroy(bound->arguments[--bound->count].memory);
    }
    bound->primitive = NULL;
}

static dnnl_status_t bind(const onednn_lane *lane, const_dnnl_primitive_t primitive,
                          void *const *pointers) {
    static const int names[2][ARGUMENTS] = {
        {DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_BIAS, DNNL_ARG_DST, DNNL_ARG_SCRATCHPAD},
        {DNNL_ARG_SRC, DNNL_ARG_SCALE, DNNL_ARG_SHIFT, DNNL_ARG_DST, DNNL_ARG_SCRATCHPAD}};
    const onednn_backend *backend = lane->step->plugin;
    binding *bound = lane->binding;
    const_dnnl_primitive_desc_t description = NULL;
    dnnl_status_t status = dnnl_primitive_get_primitive_desc(primitive, &description);
    unbind(bound);
    for (int i = 0; i < ARGUMENTS && status == dnnl_success; i++) {
        if (pointers[i]) {
            dnnl_exec_arg_t *argument = &bound->arguments[bound->count];
            argument->arg = names[lane->plan->recipe.operation == ONEDNN_LAYER_NORM][i];
            status = dnnl_memory_create(
                &argument->memory,
                dnnl_primitive_desc_query_md(description, dnnl_query_exec_arg_md, argument->arg),
                backend->engine, pointers[i]);
            bound->count += status == dnnl_success;
        }
    }
    bound->primitive = primitive;
    return status;
}

void onednn_execute(const onednn_lane *lane, const onednn_job *job, const void *source,
                    const void *weights, const float *bias, float *destination) {
    binding *bound = lane->binding;
    const program *built = lane->step->state;
    const_dnnl_primitive_t primitive =
        built->primitives[onednn_find_piece(&lane->plan->recipe, &job->piece)];
    void *const pointers[ARGUMENTS] = {(void *)source, (void *)weights, (void *)bias, destination,
                                       bound->scratchpad};
    if (primitive != bound->primitive) {
        bound->status = bind(lane, primitive, pointers);
    } else {
        for (int i = 0, at = 0; i < SCRATCHPAD && bound->status == dnnl_success; i++) {
            if (pointers[i]) {
                bound->status =
                    dnnl_memory_set_data_handle(bound->arguments[at++].memory, pointers[i]);
            }
        }
    }
    if (bound->status == dnnl_success) {
        bound->status =
            dnnl_primitive_execute(primitive, bound->stream, bound->count, bound->arguments);
    }
}

typedef struct run_context {
    const ebb_step *step;
    onednn_plan plan;
    uint64_t lane_bytes;
    atomic_int status;
} run_context;

/* A lane takes consecutive jobs. Neighbouring layers then tend to give one core the same part of
 * the image, which is still in its cache. */
static void run_lane(void *argument, int64_t index, uint32_t worker) {
    (void)worker;
    run_context *context = argument;
    const ebb_step *step = context->step;
    const onednn_plan *plan = &context->plan;
    const onednn_backend *backend = step->plugin;
    const program *built = step->state;
    binding bound = {0};
    onednn_lane lane = {.step = step, .plan = plan, .binding = &bound};
    if (context->lane_bytes > 0) {
        char *memory = (char *)step->workspace + context->lane_bytes * index;
        lane.input_buffer = (float *)memory;
        lane.output_buffer = (float *)(memory + aligned(plan->input_buffer_bytes));
        lane.narrow_buffer =
            (uint16_t *)((char *)lane.output_buffer + aligned(plan->output_buffer_bytes));
        bound.scratchpad = built->scratchpad_bytes ? memory + lane_bytes(plan, 0) : NULL;
    }

    int team_size = onednn_begin_serial();
    bound.status = dnnl_stream_create(&bound.stream, backend->engine, dnnl_stream_default_flags);
    int64_t count = onednn_job_count(plan);
    int64_t end = count * (index + 1) / plan->lane_count;
    for (int64_t i = count * index / plan->lane_count; i < end && bound.status == dnnl_success;
         i++) {
        onednn_job job = onednn_job_at(plan, i);
        method_of(step)->run_job(&lane, &job);
    }
    unbind(&bound);
    dnnl_stream_destroy(bound.stream);
    onednn_end_serial(team_size);
    if (bound.status != dnnl_success) {
        atomic_store(&context->status, bound.status);
    }
}

static ebb_status run(const ebb_step *step, ebb_error *error) {
    const program *built = step->state;
    run_context context = {.step = step, .status = dnnl_success};
    onednn_plan *plan = &context.plan;
    method_of(step)->plan(step, plan);
    context.lane_bytes = lane_bytes(plan, built->scratchpad_bytes);
    if (context.lane_bytes > 0) {
        int64_t affordable = (int64_t)(step->workspace_bytes / context.lane_bytes);
        plan->lane_count = ebb_min(plan->lane_count, affordable);
    }
    step->host->parallel_for(step->host, plan->lane_count, run_lane, &context);
    dnnl_status_t status = atomic_load(&context.status);
    return status == dnnl_success ? EBB_OK
                                  : onednn_fail(step->host, status, "run a primitive", error);
}

/* ---- Registering ---- */

static int32_t accept(const ebb_step *step) {
    for (uint32_t i = 0; i < step->input_count; i++) {
        if (step->inputs[i] && step->inputs[i]->dtype != EBB_FLOAT32) {
            return false;
        }
    }
    for (uint32_t i = 1; i < step->output_count; i++) {
        if (step->outputs[i]) {
            return false; /* a pooling's indices, or a normalisation's statistics */
        }
    }
    return !method_of(step)->accept || method_of(step)->accept(step);
}

ebb_kernel onednn_kernel(const char *domain, const char *op, const onednn_method *method) {
    return (ebb_kernel){.struct_size = sizeof(ebb_kernel),
                        .domain = domain,
                        .op = op,
                        .data = method,
                        .layouts = method->layouts,
                        .in_place_inputs = method->in_place_inputs,
                        .accept = accept,
                        .create = method->create,
                        .measure = measure,
                        .specialize = specialize,
                        .destroy_state = destroy_state,
                        .run = run};
}
