/* Initializers and Constant nodes, which both become stored constants. */
#include "formats/onnx/build.h"
#include "formats/onnx/tensor.h"

static const struct constant_form {
    const char *attribute;
    int32_t kind;
    ebb_dtype dtype;
    bool is_list;
} forms[] = {
    {"value", EBB_ONNX_ATTRIBUTE_TENSOR, EBB_DTYPE_NONE, false},
    {"value_float", EBB_ATTRIBUTE_FLOAT, EBB_FLOAT32, false},
    {"value_floats", EBB_ATTRIBUTE_FLOATS, EBB_FLOAT32, true},
    {"value_int", EBB_ATTRIBUTE_INT, EBB_INT64, false},
    {"value_ints", EBB_ATTRIBUTE_INTS, EBB_INT64, true},
};

static ebb_status from_numbers(ebb_onnx_importer *importer, const struct constant_form *form,
                               const ebb_attribute *numbers, ebb_onnx_definition *constant) {
    const void *elements = numbers->ints ? (const void *)numbers->ints : numbers->floats;
    ebb_value *value =
        ebb_constant_list(importer->module, form->dtype, elements,
                          form->is_list ? numbers->count : EBB_UNKNOWN, importer->error);
    if (!value) {
        return importer->error->status;
    }
    constant->value = value;
    value->name = ebb_onnx_string(importer, &importer->module->region, constant->name);
    return value->name ? EBB_OK : EBB_ERROR_MEMORY;
}

static ebb_status from_node(ebb_onnx_importer *importer, const ebb_onnx_node *node,
                            ebb_onnx_definition *constant) {
    const ebb_onnx_attribute *given = node->attributes;
    if (node->input_count || node->output_count != 1 || !given || given->next) {
        return EBB_FAIL(importer->error, EBB_ERROR_MODEL,
                        "it must have no input, one output and one attribute");
    }
    for (const struct constant_form *form = forms; form < forms + EBB_COUNT_OF(forms); form++) {
        if (form->kind != given->value.kind || strcmp(form->attribute, given->value.name) != 0) {
            continue;
        }
        return form->dtype ? from_numbers(importer, form, &given->value, constant)
                           : ebb_onnx_read_tensor(importer, given->message, constant->name,
                                                  &constant->value);
    }
    return ebb_onnx_refuse_attribute(given, importer->error);
}

ebb_status ebb_onnx_build_constant(ebb_onnx_importer *importer, ebb_onnx_definition *constant) {
    if (constant->kind == EBB_ONNX_INITIALIZER) {
        return ebb_onnx_read_tensor(importer, constant->message, constant->name, &constant->value);
    }
    const ebb_status status = from_node(importer, constant->producer, constant);
    return ebb_onnx_blame(constant->producer, status, importer->error);
}
