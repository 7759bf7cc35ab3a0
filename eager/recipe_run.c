/* Following a recipe. */
#include "core/schedule/call.h"
#include "eager/recipe.h"
#include "eager/transfer.h"

static ebb_status run_transfer(ebb_eager *eager, const ebb_call *call, ebb_tensor *output,
                               ebb_error *error) {
    const ebb_tensor *input = call->inputs;
    const size_t bytes = ebb_tensor_size(input);
    *output = *input;
    if (!(output->buffer = ebb_pool_take(call->pool, bytes, error))) {
        return error->status;
    }
    output->data = output->buffer->data;
    ebb_device *to = call->pool->device;
    return ebb_transfer(eager, to ? to : input->buffer->device,
                        to ? EBB_COPY_TO_DEVICE : EBB_COPY_TO_HOST, output->data, input->data,
                        bytes, error);
}

static ebb_status run_node(ebb_eager *eager, ebb_call *call, ebb_tensor *outputs,
                           ebb_error *error) {
    const ebb_node *node = call->node;
    if (ebb_node_has(node, EBB_SCHEMA_TRANSFER)) {
        return run_transfer(eager, call, outputs, error);
    }
    if (ebb_node_has(node, EBB_SCHEMA_RANDOM)) {
        call->random_seed = ebb_chance_seed(ebb_dice_roll(&eager->dice), node, 0);
    }
    if (!node->kernel || !node->kernel->device) {
        return ebb_call_run(call, outputs, error);
    }
    ebb_lane *lane = NULL;
    EBB_TRY(ebb_session_lease(eager, node->kernel->device, &lane, error));
    call->stream = lane->stream;
    const ebb_status status = ebb_call_run(call, outputs, error);
    ebb_lane_return(&eager->context.scheduler->lanes, lane);
    return status;
}

/* `known` has each value's tensor by its id. */
static ebb_status run_nodes(ebb_eager *eager, const ebb_recipe *recipe, const ebb_context *context,
                            const ebb_tensor **known, ebb_region *scratch, ebb_error *error) {
    for (const ebb_node *node = recipe->module.main->first; node; node = node->next) {
        ebb_tensor *inputs =
            ebb_region_allocate(scratch, ebb_operand_count(node), sizeof *inputs, error);
        if (!inputs) {
            return EBB_ERROR_MEMORY;
        }
        for (uint32_t i = 0; i < node->input_count; i++) {
            if (node->inputs[i]) {
                inputs[i] = *known[node->inputs[i]->id];
            }
        }
        ebb_tensor *outputs = inputs + node->input_count;
        for (uint32_t i = 0; i < node->output_count && node->outputs[i]; i++) {
            known[node->outputs[i]->id] = &outputs[i];
        }
        ebb_call call = {
            .context = context, .node = node, .inputs = inputs, .pool = recipe->pools[node->index]};
        EBB_TRY(run_node(eager, &call, outputs, error));
    }
    return EBB_OK;
}

static ebb_status follow(ebb_eager *eager, const ebb_recipe *recipe, const ebb_context *context,
                         const ebb_tensor *inputs, ebb_region *scratch, ebb_tensor *outputs,
                         ebb_error *error) {
    const ebb_graph *graph = recipe->module.main;
    const ebb_tensor **known =
        ebb_region_allocate(scratch, recipe->module.value_count, sizeof *known, error);
    if (!known) {
        return EBB_ERROR_MEMORY;
    }
    for (uint32_t i = 0; i < recipe->input_count; i++) {
        if (recipe->inputs[i]) {
            known[recipe->inputs[i]->id] = &inputs[i];
        }
    }
    const ebb_status status = run_nodes(eager, recipe, context, known, scratch, error);
    for (uint32_t i = 0; status == EBB_OK && i < recipe->output_count; i++) {
        outputs[i] = *known[graph->result->inputs[i]->id];
        ebb_buffer_retain(outputs[i].buffer);
    }
    for (const ebb_node *node = graph->first; node; node = node->next) {
        for (uint32_t i = 0; i < node->output_count && node->outputs[i]; i++) {
            const ebb_tensor *made = known[node->outputs[i]->id];
            ebb_buffer_release(made ? made->buffer : NULL);
        }
    }
    return status;
}

ebb_status ebb_recipe_run(ebb_eager *eager, const ebb_recipe *recipe, const ebb_tensor *inputs,
                          ebb_region *scratch, ebb_tensor *outputs, ebb_error *error) {
    if (recipe->is_large) { /* it is a system call, which small ops can do without */
        ebb_scheduler_resume(eager->context.scheduler);
    }
    const ebb_status status =
        follow(eager, recipe, &eager->context, inputs, scratch, outputs, error);
    if (status != EBB_ERROR_MEMORY || !error->limit_bytes) {
        return status;
    }
    ebb_context lean = eager->context;
    lean.lean = true;
    return follow(eager, recipe, &lean, inputs, scratch, outputs, error);
}
