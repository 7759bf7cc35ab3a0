#include "tests/ops/trial.h"

#include <inttypes.h>

#include "core/graph/verify.h"

int open_trial(void **state) {
    trial *self = test_calloc(1, sizeof *self);
    ebb_module_init(&self->module, (ebb_tag){0});
    self->module.main = ebb_graph_create(&self->module, NULL, &self->error);
    assert_non_null(self->module.main);
    assert_int_equal(
        ebb_symbols_reserve(&self->module.symbols, (ebb_tag){0}, SYMBOL_COUNT, &self->error),
        EBB_OK);
    for (int i = 0; i < SYMBOL_COUNT; i++) {
        assert_int_equal(ebb_symbol_new(&self->module.symbols), EBB_UNKNOWN - 1 - i);
    }
    *state = self;
    return 0;
}

int close_trial(void **state) {
    trial *self = *state;
    ebb_module_destroy(&self->module);
    test_free(self);
    return 0;
}

static void set_attribute(trial *self, ebb_node *node, const use_attribute *attribute) {
    const char *name = attribute->name.text;
    ebb_status status = EBB_OK;
    if (attribute->kind == EBB_ATTRIBUTE_STRING) {
        status = ebb_node_set_string(node, name, attribute->string.text, &self->error);
    } else if (attribute->kind == EBB_ATTRIBUTE_FLOAT) {
        status = ebb_node_set_float(node, name, attribute->floats[0], &self->error);
    } else if (attribute->kind == EBB_ATTRIBUTE_FLOATS) {
        const ebb_attribute list = {.struct_size = sizeof list,
                                    .kind = EBB_ATTRIBUTE_FLOATS,
                                    .name = name,
                                    .count = attribute->count,
                                    .floats = attribute->floats};
        status = ebb_node_set_attribute(node, &list, &self->error);
    } else if (attribute->kind == EBB_ATTRIBUTE_INT) {
        status = ebb_node_set_int(node, name, attribute->ints[0], &self->error);
    } else {
        status = ebb_node_set_ints(node, name, attribute->ints, attribute->count, &self->error);
    }
    assert_int_equal(status, EBB_OK);
}

/* A node whose inputs have only their types, with the rest in `self->inputs`. */
static ebb_node *make_node(trial *self, const op_use *use) {
    ebb_value *values[MAX_OPERANDS] = {0};
    for (uint32_t i = 0; i < MAX_OPERANDS; i++) {
        use_input *input = &self->given[i];
        *input = use->inputs[i];
        const bool readable = input->has_values && ebb_mask_has(use->schema->host_inputs, i) &&
                              ebb_shape_elements(&input->shape) > 0;
        self->inputs[i] = (ebb_tensor){
            .dtype = input->dtype, .shape = input->shape, .data = readable ? &input->values : NULL};
        self->input_list[i] = input->dtype ? &self->inputs[i] : NULL;
        self->output_list[i] = i < use->output_count ? &self->outputs[i] : NULL;
        if (input->dtype) {
            values[i] = ebb_value_create(&self->module, "input", &self->error);
            assert_non_null(values[i]);
            values[i]->tensor.dtype = input->dtype;
        }
    }
    ebb_node *node = ebb_node_create(self->module.main, use->schema, "n", values, use->input_count,
                                     use->output_count, &self->error);
    assert_non_null(node);
    for (uint32_t i = 0; i < use->attribute_count; i++) {
        set_attribute(self, node, &use->attributes[i]);
    }
    self->inference = (ebb_inference){.schema = use->schema,
                                      .op = &node->op,
                                      .input_count = node->input_count,
                                      .output_count = use->output_count,
                                      .inputs = self->input_list,
                                      .outputs = self->output_list,
                                      .window = &self->window};
    return node;
}

ebb_status infer_at_load(trial *self, const op_use *use) {
    ebb_node *node = make_node(self, use);
    for (uint32_t i = 0; i < use->input_count; i++) {
        if (node->inputs[i]) {
            node->inputs[i]->tensor = self->inputs[i];
        }
    }
    EBB_TRY(ebb_node_verify(node, &self->error));
    for (uint32_t i = 0; i < use->output_count; i++) {
        self->outputs[i] = node->outputs[i]->tensor;
    }
    self->window = node->window ? *node->window : (ebb_window){0};
    return EBB_OK;
}

ebb_status infer_in_run(trial *self, const op_use *use) {
    ebb_node *node = make_node(self, use);
    EBB_TRY(ebb_node_verify(node, &self->error));
    return ebb_node_infer(node, self->input_list, self->output_list, &self->window, &self->error);
}

static void append_shape(ebb_text *text, const ebb_shape *shape) {
    if (shape->rank <= 0) {
        append_text(text, "%s", shape->rank == 0 ? "scalar" : "*");
    }
    for (int32_t axis = 0; axis < shape->rank; axis++) {
        const int64_t dim = shape->dims[axis];
        const int64_t capital = EBB_UNKNOWN - 1 - dim;
        append_text(text, "%s", axis > 0 ? "x" : "");
        if (dim >= 0) {
            append_text(text, "%" PRId64, dim);
        } else {
            append_text(text, "%c",
                        capital >= 0 && capital < SYMBOL_COUNT ? 'A' + (int)capital : '?');
        }
    }
}

ebb_text result_text(const trial *self, ebb_status status) {
    ebb_text text = {""};
    if (status != EBB_OK) {
        append_text(&text, "!%s", self->error.message);
        return text;
    }
    for (uint32_t i = 0; i < self->inference.output_count; i++) {
        append_text(&text, "%s", i > 0 ? " " : "");
        append_shape(&text, &self->outputs[i].shape);
    }
    return text;
}
