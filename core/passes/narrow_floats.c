/* Under a precision of fp16 or bf16, gives that type to the float32 nodes whose kernels ask for it.
 * Each such node gets a Cast back to float32 after it, which later ones see through, so casts
 * remain only where a run of narrow nodes begins or ends. */
#include <math.h>

#include "core/graph/verify.h"
#include "core/passes/list.h"
#include "core/passes/rewrite.h"
#include "core/schedule/constants.h"
#include "core/schedule/step.h"

#define LEAST_FLOAT16 0x1p-14 /* that has all its digits */
#define GREATEST_FLOAT16 65504.0

static ebb_dtype narrow_type(const ebb_module *module) {
    return module->precision == EBB_PRECISION_FP16   ? EBB_FLOAT16
           : module->precision == EBB_PRECISION_BF16 ? EBB_BFLOAT16
                                                     : EBB_DTYPE_NONE;
}

/* Whether the operand changes type with its node. */
static bool takes_part(const ebb_node *node, uint32_t operand) {
    const ebb_value *value = ebb_operand_value(node, operand);
    return value && value->tensor.dtype == EBB_FLOAT32 &&
           (operand >= node->input_count || !ebb_mask_has(node->schema->host_inputs, operand));
}

/* The narrow value that this one was widened from, or NULL. */
static ebb_value *narrow_source(const ebb_value *value) {
    const ebb_node *cast = value->constant ? NULL : value->producer;
    return cast && cast->added_cast ? cast->inputs[0] : NULL;
}

/* An epsilon or a mask's filler may be out of range. A large constant is taken to be a weight. */
static bool survives(const ebb_tensor *constant, ebb_dtype type) {
    const int64_t count = constant->data ? ebb_shape_elements(&constant->shape) : 0;
    for (int64_t i = 0; type == EBB_FLOAT16 && i < count; i++) {
        const double size = fabs(ebb_tensor_double_at(constant, i));
        if ((size > GREATEST_FLOAT16 && !isinf(size)) ||
            (count == 1 && size > 0 && size < LEAST_FLOAT16)) {
            return false;
        }
    }
    return true;
}

static bool has_narrow_inputs(const ebb_node *node, ebb_dtype type) {
    bool any = false;
    for (uint32_t i = 0; i < node->input_count; i++) {
        const ebb_value *input = node->inputs[i];
        if (takes_part(node, i)) {
            if (input->constant ? !survives(&input->tensor, type) : !narrow_source(input)) {
                return false;
            }
            any |= !input->constant;
        }
    }
    return any;
}

/* An output whose type is an attribute's, as LayerNormalization's mean is, has to stay as it is. */
static bool outputs_follow_inputs(const ebb_node *node) {
    for (uint32_t i = 0; i < node->output_count; i++) {
        const bool repeats = ebb_node_has(node, EBB_SCHEMA_VARIADIC_OUTPUTS);
        const char letter = node->schema->outputs[repeats ? 0 : i];
        if (takes_part(node, node->input_count + i) && (letter == '*' || letter == 'f')) {
            return false;
        }
    }
    return true;
}

static bool wants_narrowing(const ebb_node *node, ebb_dtype type) {
    const int32_t wish = node->kernel                          ? node->kernel->definition.narrowing
                         : ebb_node_has(node, EBB_SCHEMA_VIEW) ? EBB_NARROW_TO_FOLLOW
                                                               : EBB_NARROW_NEVER;
    if (wish == EBB_NARROW_NEVER || node->shape_arithmetic || !outputs_follow_inputs(node)) {
        return false;
    }
    return wish == EBB_NARROW_ALWAYS ? takes_part(node, 0) : has_narrow_inputs(node, type);
}

static ebb_status ask_kernel(const ebb_placer *placer, const ebb_node *node, ebb_dtype type,
                             bool *out_accepts, ebb_error *error) {
    *out_accepts = true;
    if (!node->kernel || !node->kernel->definition.accept) {
        return EBB_OK;
    }
    ebb_frame frame;
    EBB_TRY(ebb_frame_describe(&frame, placer->context, node, error));
    for (uint32_t i = 0; i < ebb_operand_count(node); i++) {
        if (takes_part(node, i)) {
            frame.operands[i].dtype = type;
            frame.operands[i].data = NULL;
        }
    }
    *out_accepts = node->kernel->definition.accept(&frame.step);
    ebb_free(frame.operands);
    return EBB_OK;
}

/* A verified and placed Cast before `position`. NULL means `error->status`. */
static ebb_node *add_cast(const ebb_placer *placer, ebb_value *value, ebb_dtype type,
                          ebb_node *position, ebb_error *error) {
    ebb_node *cast = ebb_node_create(position->graph, ebb_schema_find("", "Cast"), value->name,
                                     &value, 1, 1, error);
    if (!cast) {
        return NULL;
    }
    ebb_node_insert(cast, position);
    cast->added_cast = true;
    const bool made =
        ebb_node_set_int(cast, "to", type, error) == EBB_OK &&
        ebb_node_verify(cast, error) == EBB_OK &&
        (value->constant ? ebb_node_fold(placer, cast, error)
                         : ebb_place_replacement(placer, cast, NULL, 0, error)) == EBB_OK;
    return made ? cast : NULL;
}

static ebb_status narrow_input(const ebb_placer *placer, ebb_node *node, uint32_t input,
                               ebb_dtype type, ebb_error *error) {
    ebb_value *value = node->inputs[input];
    ebb_value *narrow = narrow_source(value);
    const ebb_node *newest_user = value->uses->node;
    if (!narrow && newest_user->added_cast && newest_user->graph == node->graph) {
        narrow = newest_user->outputs[0];
    }
    if (!narrow) {
        const ebb_node *cast = add_cast(placer, value, type, node, error);
        if (!cast) {
            return error->status;
        }
        narrow = cast->outputs[0];
    }
    ebb_node_set_input(node, input, narrow);
    return EBB_OK;
}

static ebb_status narrow_output(const ebb_placer *placer, ebb_node *node, ebb_value *value,
                                ebb_dtype type, ebb_error *error) {
    value->tensor.dtype = type;
    ebb_node *cast =
        add_cast(placer, value, EBB_FLOAT32, node->next ? node->next : node->graph->result, error);
    if (!cast) {
        return error->status;
    }
    ebb_value_replace_uses(value, cast->outputs[0]);
    ebb_node_set_input(cast, 0, value);
    return EBB_OK;
}

static ebb_status narrow_node(const ebb_placer *placer, ebb_node *node, ebb_error *error) {
    const ebb_dtype type = narrow_type(node->graph->module);
    if (ebb_node_has(node, EBB_SCHEMA_SHAPE_ONLY) && narrow_source(node->inputs[0])) {
        ebb_node_set_input(node, 0, narrow_source(node->inputs[0]));
        return EBB_OK;
    }
    bool accepts = false;
    if (wants_narrowing(node, type)) {
        EBB_TRY(ask_kernel(placer, node, type, &accepts, error));
    }
    for (uint32_t i = 0; accepts && i < ebb_operand_count(node); i++) {
        if (takes_part(node, i)) {
            EBB_TRY(i < node->input_count
                        ? narrow_input(placer, node, i, type, error)
                        : narrow_output(placer, node, ebb_operand_value(node, i), type, error));
        }
    }
    return EBB_OK;
}

ebb_status ebb_pass_narrow_floats(const ebb_placer *placer, ebb_graph *graph, ebb_error *error) {
    if (narrow_type(graph->module) == EBB_DTYPE_NONE) {
        return EBB_OK;
    }
    EBB_TRY(ebb_rewrite_each(placer, graph, narrow_node, error));
    for (ebb_node *node = graph->first; node; node = node->next) {
        if (node->added_cast && node->outputs[0]->use_count == 0) {
            ebb_node_remove(node);
        }
    }
    return EBB_OK;
}
