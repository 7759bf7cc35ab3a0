/* Making nodes and constants. */
#include <stdio.h>

#include "core/graph/verify.h"
#include "formats/paddle/builder.h"

static void *checked(pd_builder *self, void *made) {
    self->status = made ? EBB_OK : self->error->status;
    return made;
}

void *pd_scratch(pd_builder *self, size_t count, size_t size) {
    return self->status ? NULL : checked(self, pd_allocate(self->program, count, size));
}

static ebb_value *or_stand_in(pd_builder *self, ebb_value *value) {
    return value ? value : &self->stand_in;
}

/* Nodes go by the op's first result: "name", then "name/2" and so on. */
static ebb_text next_name(pd_builder *self) {
    const pd_slot *results = self->op->outputs;
    ebb_text name;
    const int length = snprintf(name.text, sizeof name.text, "%.160s",
                                results->count ? results->at[0]->name : self->op->type);
    if (++self->nodes_for_op > 1) {
        snprintf(name.text + length, sizeof name.text - (size_t)length, "/%u", self->nodes_for_op);
    }
    return name;
}

static ebb_status name_later_outputs(const ebb_node *node, ebb_error *error) {
    for (uint32_t i = 1; i < node->output_count && node->outputs[i]; i++) {
        ebb_text name;
        snprintf(name.text, sizeof name.text, "%.180s:%u", node->name, i);
        if (!(node->outputs[i]->name =
                  ebb_region_string(&node->graph->module->region, name.text, error))) {
            return EBB_ERROR_MEMORY;
        }
    }
    return EBB_OK;
}

ebb_node *pd_start_node(pd_builder *self, const char *op, const ebb_attribute *attributes,
                        ebb_value *const *inputs, size_t input_count, size_t output_count) {
    if (self->status) {
        return NULL;
    }
    const char *dot = strchr(op, '.');
    const ebb_schema *schema = dot ? ebb_schema_find(EBB_DOMAIN, dot + 1) : ebb_schema_find("", op);
    ebb_node *node = checked(self, ebb_node_create(self->scope->graph, schema, next_name(self).text,
                                                   inputs, input_count, output_count, self->error));
    for (; attributes && attributes->name && !self->status; attributes++) {
        if (attributes->kind != EBB_ATTRIBUTE_INTS || attributes->count > 0) {
            self->status = ebb_node_set_attribute(node, attributes, self->error);
        }
    }
    self->status = self->status ? self->status : name_later_outputs(node, self->error);
    return self->status ? NULL : node;
}

void pd_finish_node(pd_builder *self, ebb_node *node) {
    if (!self->status) {
        ebb_node_insert(node, NULL);
        self->status = ebb_node_verify(node, self->error);
    }
}

ebb_node *pd_node(pd_builder *self, const char *op, const ebb_attribute *attributes,
                  ebb_value *const *inputs, size_t input_count, size_t output_count) {
    ebb_node *node = pd_start_node(self, op, attributes, inputs, input_count, output_count);
    pd_finish_node(self, node);
    return node;
}

ebb_value *pd_result(pd_builder *self, const ebb_node *node, size_t index) {
    return self->status || !node ? &self->stand_in : node->outputs[index];
}

ebb_value *pd_apply(pd_builder *self, const char *op, const ebb_attribute *attributes,
                    ebb_value *const *inputs, size_t input_count) {
    return pd_result(self, pd_node(self, op, attributes, inputs, input_count, 1), 0);
}

ebb_value *pd_new_value(pd_builder *self, const char *name) {
    return or_stand_in(
        self,
        self->status ? NULL : checked(self, ebb_value_create(self->module, name, self->error)));
}

static void store(ebb_dtype dtype, ebb_number number, void *element) {
    const float single = (float)number.real;
    const uint8_t truth = number.real != 0;
    const void *source = dtype == EBB_FLOAT32   ? (const void *)&single
                         : dtype == EBB_FLOAT64 ? (const void *)&number.real
                         : dtype == EBB_BOOL    ? (const void *)&truth
                                                : (const void *)&number.integer;
    memcpy(element, source, ebb_dtype_bytes(dtype));
}

ebb_value *pd_constant(pd_builder *self, ebb_dtype dtype, const ebb_shape *shape,
                       const ebb_number *numbers) {
    if (dtype == EBB_FLOAT16 || dtype == EBB_BFLOAT16) {
        return PD_OP_WITH(self, "Cast", PD_WITH(PD_INT("to", dtype)),
                          pd_constant(self, EBB_FLOAT32, shape, numbers));
    }
    if (dtype == EBB_DTYPE_NONE) {
        PD_DECLINE(self, "its element type is not supported");
    }
    if (self->status) {
        return &self->stand_in;
    }
    const size_t count = (size_t)ebb_shape_elements(shape);
    uint64_t small[EBB_SMALL_ELEMENTS]; /* which is copied at once */
    char *elements = ebb_shape_is_small(shape)
                         ? (char *)small
                         : checked(self, ebb_region_allocate(&self->module->load_region, count,
                                                             ebb_dtype_bytes(dtype), self->error));
    for (size_t i = 0; elements && i < count; i++) {
        store(dtype, numbers[i], elements + i * ebb_dtype_bytes(dtype));
    }
    return or_stand_in(
        self, elements
                  ? checked(self, ebb_constant_create(self->module, "constant", dtype, shape,
                                                      (ebb_blob){.memory = elements}, self->error))
                  : NULL);
}

ebb_value *pd_scalar(pd_builder *self, ebb_dtype dtype, double value) {
    const ebb_number number = ebb_number_of_real(value);
    return pd_constant(self, dtype, &(ebb_shape){0}, &number);
}

ebb_value *pd_constant_list(pd_builder *self, const pd_list *list) {
    return or_stand_in(
        self, self->status ? NULL
                           : checked(self, ebb_constant_list(self->module, EBB_INT64, list->at,
                                                             list->count, self->error)));
}
