#include "core/registry/plugin_ops.h"

ebb_operand ebb_operand_of(const ebb_tensor *tensor) {
    return (ebb_operand){.struct_size = sizeof(ebb_operand),
                         .dtype = tensor->dtype,
                         .layout = tensor->layout,
                         .rank = tensor->shape.rank,
                         .dims = tensor->shape.dims,
                         .data = tensor->data};
}

ebb_status ebb_shape_from_plugin(const ebb_result_shape *given, ebb_shape *out_shape,
                                 ebb_error *error) {
    if (given->rank < EBB_UNKNOWN || given->rank > EBB_MAX_RANK) {
        return EBB_FAIL(error, EBB_ERROR_BACKEND, "the plugin gave an output the rank %d",
                        given->rank);
    }
    out_shape->rank = given->rank;
    memcpy(out_shape->dims, given->dims, sizeof out_shape->dims);
    return EBB_OK;
}

/* What a plugin's rules are given. */
typedef struct question {
    ebb_step step;
    ebb_operand operands[EBB_MAX_OP_OPERANDS];
    const ebb_operand *inputs[EBB_MAX_OP_OPERANDS];
} question;

static const ebb_op_definition *pose(const ebb_inference *inference, question *out) {
    const ebb_registered_op *op = (const ebb_registered_op *)inference->schema;
    for (uint32_t i = 0; i < inference->input_count; i++) {
        ebb_operand *operand = &out->operands[i];
        out->inputs[i] = inference->inputs[i] ? operand : NULL;
        if (inference->inputs[i]) {
            *operand = ebb_operand_of(inference->inputs[i]);
            operand->data = ebb_mask_has(op->schema.host_inputs, i) ? operand->data : NULL;
        }
    }
    out->step = (ebb_step){.struct_size = sizeof out->step,
                           .host = &op->plugin->host,
                           .plugin = op->plugin->state,
                           .kernel_data = op->definition.data,
                           .op = inference->op,
                           .input_count = inference->input_count,
                           .output_count = inference->output_count,
                           .inputs = out->inputs};
    return &op->definition;
}

static ebb_cut tile(const ebb_inference *whole, ebb_span output, ebb_span *out_inputs,
                    ebb_window *out_window) {
    (void)out_window;
    question asked;
    const ebb_op_definition *definition = pose(whole, &asked);
    ebb_tile_span spans[EBB_MAX_OP_OPERANDS];
    ebb_tile_span *inputs[EBB_MAX_OP_OPERANDS];
    for (uint32_t i = 0; i < whole->input_count; i++) {
        spans[i] = (ebb_tile_span){.struct_size = sizeof spans[i], .axis = -1};
        inputs[i] = &spans[i];
    }
    const ebb_tile_span wanted = {sizeof wanted, output.axis, output.begin, output.end};
    const bool can_cut = definition->tile(&asked.step, &wanted, inputs);
    for (uint32_t i = 0; i < whole->input_count; i++) {
        out_inputs[i] = (ebb_span){spans[i].axis, spans[i].begin, spans[i].end};
    }
    return can_cut ? EBB_CUT : EBB_NO_CUT;
}

/* Calls the plugin's rule, and keeps the types or the shapes that it gives. */
static ebb_status infer(const ebb_inference *inference, bool types, ebb_error *error) {
    question asked;
    const ebb_op_definition *definition = pose(inference, &asked);
    ebb_result_shape results[EBB_MAX_OP_OPERANDS];
    ebb_result_shape *outputs[EBB_MAX_OP_OPERANDS];
    for (uint32_t i = 0; i < inference->output_count; i++) {
        results[i] = (ebb_result_shape){.struct_size = sizeof results[i], .rank = EBB_UNKNOWN};
        outputs[i] = &results[i];
    }
    EBB_TRY(EBB_CALL_PLUGIN(error, definition->infer(&asked.step, outputs, error)));
    for (uint32_t i = 0; i < inference->output_count; i++) {
        if (inference->outputs[i] && types) {
            inference->outputs[i]->dtype = results[i].dtype;
        } else if (inference->outputs[i]) {
            EBB_TRY(ebb_shape_from_plugin(&results[i], &inference->outputs[i]->shape, error));
        }
    }
    return EBB_OK;
}

static ebb_status infer_types(const ebb_inference *inference, ebb_error *error) {
    return infer(inference, true, error);
}

static ebb_status infer_shapes(const ebb_inference *inference, ebb_error *error) {
    return infer(inference, false, error);
}

static const char *any_types(uint32_t count) {
    static const char stars[EBB_MAX_OP_OPERANDS + 1] = "********************************";
    return stars + EBB_MAX_OP_OPERANDS - count;
}

ebb_status ebb_plugin_op_make_schema(ebb_registered_op *op, ebb_error *error) {
    const ebb_op_definition *given = &op->definition;
    if (!given->name || !given->infer || !given->domain || !given->domain[0] ||
        strcmp(given->domain, EBB_DOMAIN) == 0) {
        return EBB_FAIL(error, EBB_ERROR_ARGUMENT,
                        "an op needs struct_size, name, infer and a domain of its own");
    }
    if (given->least_inputs > given->most_inputs || given->most_inputs > EBB_MAX_OP_OPERANDS ||
        given->output_count < 1 || given->output_count > EBB_MAX_OP_OPERANDS) {
        return EBB_FAIL(error, EBB_ERROR_ARGUMENT,
                        "op %s needs least_inputs <= most_inputs <= %d, and 1 to %d outputs",
                        given->name, EBB_MAX_OP_OPERANDS, EBB_MAX_OP_OPERANDS);
    }
    op->schema = (ebb_schema){
        .domain = given->domain,
        .name = given->name,
        .revision = given->revision,
        .flags = EBB_SCHEMA_FROM_PLUGIN | (given->flags & (EBB_OP_SIZED_BY_DATA | EBB_OP_RANDOM)),
        .inputs = any_types(given->most_inputs),
        .outputs = any_types(given->output_count),
        .least_inputs = given->least_inputs,
        .host_inputs = given->host_inputs,
        .infer_types = infer_types,
        .infer_shapes = infer_shapes,
        .tile = given->tile ? tile : NULL,
    };
    return EBB_OK;
}
