#include "formats/onnx/attribute.h"

#include "formats/onnx/layouts.h"

static const ebb_pb_layout attribute_layout = {"AttributeProto",
                                               {[ATTRIBUTE_NAME] = EBB_PB_BYTES,
                                                [ATTRIBUTE_FLOAT] = EBB_PB_FIXED32,
                                                [ATTRIBUTE_INT] = EBB_PB_VARINT,
                                                [ATTRIBUTE_STRING] = EBB_PB_BYTES,
                                                [ATTRIBUTE_TENSOR] = EBB_PB_MESSAGE,
                                                [ATTRIBUTE_GRAPH] = EBB_PB_MESSAGE,
                                                [ATTRIBUTE_FLOATS] = EBB_PB_FIXED32,
                                                [ATTRIBUTE_INTS] = EBB_PB_VARINT,
                                                [ATTRIBUTE_STRINGS] = EBB_PB_BYTES,
                                                [ATTRIBUTE_TYPE_PROTO] = EBB_PB_MESSAGE,
                                                [ATTRIBUTE_TYPE] = EBB_PB_VARINT,
                                                [ATTRIBUTE_REFERENCE] = EBB_PB_BYTES}};

typedef struct attribute_type {
    int32_t kind;
    uint32_t field;
    const char *description;
} attribute_type;

/* By AttributeProto.AttributeType. */
static const attribute_type types[] = {
    {EBB_ONNX_ATTRIBUTE_OTHER, 0, "of an unknown type"},
    {EBB_ATTRIBUTE_FLOAT, ATTRIBUTE_FLOAT, "a float"},
    {EBB_ATTRIBUTE_INT, ATTRIBUTE_INT, "an integer"},
    {EBB_ATTRIBUTE_STRING, ATTRIBUTE_STRING, "a string"},
    {EBB_ONNX_ATTRIBUTE_TENSOR, ATTRIBUTE_TENSOR, "a tensor"},
    {EBB_ONNX_ATTRIBUTE_GRAPH, ATTRIBUTE_GRAPH, "a graph"},
    {EBB_ATTRIBUTE_FLOATS, ATTRIBUTE_FLOATS, "a list of floats"},
    {EBB_ATTRIBUTE_INTS, ATTRIBUTE_INTS, "a list of integers"},
    {EBB_ONNX_ATTRIBUTE_STRINGS, ATTRIBUTE_STRINGS, "a list of strings"},
    {EBB_ONNX_ATTRIBUTE_OTHER, 0, "a list of tensors"},
    {EBB_ONNX_ATTRIBUTE_OTHER, 0, "a list of graphs"},
    {EBB_ONNX_ATTRIBUTE_OTHER, 0, "a sparse tensor"},
    {EBB_ONNX_ATTRIBUTE_OTHER, 0, "a list of sparse tensors"},
    {EBB_ONNX_ATTRIBUTE_TYPE, ATTRIBUTE_TYPE_PROTO, "a type"},
    {EBB_ONNX_ATTRIBUTE_OTHER, 0, "a list of types"},
};
static const attribute_type binary_string = {EBB_ONNX_ATTRIBUTE_OTHER, 0, "a binary string"};
static const attribute_type reference = {EBB_ONNX_ATTRIBUTE_REFERENCE, ATTRIBUTE_REFERENCE,
                                         "a reference outside any function"};

static const attribute_type *type_of(const ebb_pb_message *message) {
    if (message->fields[ATTRIBUTE_REFERENCE].bytes.size) {
        return &reference;
    }
    if (!ebb_bytes_are_text(message->fields[ATTRIBUTE_STRING].bytes)) {
        return &binary_string;
    }
    uint64_t type = message->fields[ATTRIBUTE_TYPE].number;
    /* Files of IR version 1 state no type: it is that of the field they set. */
    for (size_t i = 0; type == 0 && i < EBB_COUNT_OF(types); i++) {
        if (message->fields[types[i].field].count) {
            type = i;
        }
    }
    return &types[type < EBB_COUNT_OF(types) ? type : 0];
}

static ebb_status read_numbers(ebb_onnx_importer *importer, const ebb_pb_message *message,
                               uint32_t field, ebb_attribute *attribute) {
    const bool is_list = field == ATTRIBUTE_INTS || field == ATTRIBUTE_FLOATS;
    const bool is_float = attribute_layout.kinds[field] == EBB_PB_FIXED32;
    const size_t element_bytes = is_float ? sizeof(float) : sizeof(int64_t);
    const size_t count = is_list ? message->fields[field].count : 1;
    void *numbers = ebb_onnx_scratch(importer, count, element_bytes);
    if (!numbers) {
        return EBB_ERROR_MEMORY;
    }
    if (is_list) {
        ebb_pb_copy_numbers(message, field, element_bytes, numbers);
    } else {
        memcpy(numbers, &message->fields[field].number, element_bytes);
    }
    attribute->count = (int64_t)count;
    attribute->floats = is_float ? numbers : NULL;
    attribute->ints = is_float ? NULL : numbers;
    return EBB_OK;
}

static ebb_status read_attribute(ebb_onnx_importer *importer, ebb_bytes bytes,
                                 ebb_onnx_attribute *attribute) {
    ebb_pb_message message;
    EBB_TRY(ebb_pb_scan(bytes, &attribute_layout, &message, importer->error));
    const attribute_type *type = type_of(&message);
    attribute->description = type->description;
    attribute->message = message.fields[type->field].bytes;
    attribute->strings = ebb_pb_each(&message, ATTRIBUTE_STRINGS);

    ebb_attribute *value = &attribute->value;
    *value = (ebb_attribute){.struct_size = sizeof *value, .kind = type->kind};
    value->name =
        ebb_onnx_string(importer, &importer->scratch, message.fields[ATTRIBUTE_NAME].bytes);
    if (!value->name) {
        return EBB_ERROR_MEMORY;
    }
    if (type->kind == EBB_ATTRIBUTE_STRING || type == &reference) {
        value->string = ebb_onnx_string(importer, &importer->scratch, attribute->message);
        return value->string ? EBB_OK : EBB_ERROR_MEMORY;
    }
    return type->kind < EBB_ONNX_ATTRIBUTE_TENSOR
               ? read_numbers(importer, &message, type->field, value)
               : EBB_OK;
}

/* The link that points to the attribute, or the NULL that ends the list. */
static ebb_onnx_attribute **link_to(ebb_onnx_attribute **list, const char *name) {
    while (*list && strcmp((*list)->value.name, name) != 0) {
        list = &(*list)->next;
    }
    return list;
}

ebb_status ebb_onnx_read_attributes(ebb_onnx_importer *importer, ebb_pb_cursor messages,
                                    ebb_onnx_attribute **out_list) {
    *out_list = NULL;
    size_t count = 0;
    for (ebb_bytes bytes; ebb_pb_next(&messages, &bytes);) {
        if (++count > EBB_MAX_ATTRIBUTES) {
            return EBB_FAIL(importer->error, EBB_ERROR_UNSUPPORTED,
                            "it has more than %d attributes", EBB_MAX_ATTRIBUTES);
        }
        ebb_onnx_attribute *attribute = ebb_onnx_scratch(importer, 1, sizeof *attribute);
        if (!attribute) {
            return EBB_ERROR_MEMORY;
        }
        EBB_TRY(read_attribute(importer, bytes, attribute));
        ebb_onnx_attribute **link = link_to(out_list, attribute->value.name);
        if (*link) {
            return EBB_FAIL(importer->error, EBB_ERROR_MODEL, "attribute '%s' is given twice",
                            attribute->value.name);
        }
        *link = attribute;
    }
    return EBB_OK;
}

void ebb_onnx_add_defaults(ebb_onnx_attribute **list, ebb_onnx_attribute *defaults) {
    for (ebb_onnx_attribute *next = NULL; defaults; defaults = next) {
        next = defaults->next;
        defaults->next = NULL;
        ebb_onnx_attribute **link = link_to(list, defaults->value.name);
        *link = *link ? *link : defaults;
    }
}

ebb_status ebb_onnx_bind_references(ebb_onnx_attribute **list, ebb_onnx_attribute *of_call,
                                    ebb_error *error) {
    while (*list) {
        ebb_onnx_attribute *at = *list;
        const bool refers = at->value.kind == EBB_ONNX_ATTRIBUTE_REFERENCE;
        const ebb_onnx_attribute *given = refers ? *link_to(&of_call, at->value.string) : at;
        if (!given) {
            *list = at->next;
            continue;
        }
        if (refers && given->value.kind == EBB_ONNX_ATTRIBUTE_GRAPH) {
            return EBB_FAIL(error, EBB_ERROR_UNSUPPORTED,
                            "'%.160s' passes a graph to a function, which is not supported",
                            given->value.name);
        }
        ebb_onnx_attribute bound = *given;
        bound.value.name = at->value.name;
        bound.next = at->next;
        *at = bound;
        list = &at->next;
    }
    return EBB_OK;
}

ebb_status ebb_onnx_attribute_messages(ebb_bytes attribute, ebb_bytes *out_graph,
                                       ebb_bytes *out_tensor, ebb_error *error) {
    ebb_pb_message message;
    EBB_TRY(ebb_pb_scan(attribute, &attribute_layout, &message, error));
    *out_graph = message.fields[ATTRIBUTE_GRAPH].bytes;
    *out_tensor = message.fields[ATTRIBUTE_TENSOR].bytes;
    return EBB_OK;
}

ebb_onnx_attribute *ebb_onnx_remove_attribute(ebb_onnx_attribute **list, const char *name) {
    ebb_onnx_attribute **link = link_to(list, name);
    ebb_onnx_attribute *found = *link;
    if (found) {
        *link = found->next;
    }
    return found;
}

ebb_status ebb_onnx_take_attribute(ebb_onnx_attribute **list, const char *name, int32_t kind,
                                   ebb_onnx_attribute **out_attribute, ebb_error *error) {
    *out_attribute = ebb_onnx_remove_attribute(list, name);
    if (*out_attribute && (*out_attribute)->value.kind != kind) {
        return EBB_FAIL(error, EBB_ERROR_MODEL, "attribute '%s' has the wrong type: it is %s", name,
                        (*out_attribute)->description);
    }
    return EBB_OK;
}

ebb_status ebb_onnx_refuse_attribute(const ebb_onnx_attribute *attribute, ebb_error *error) {
    return EBB_FAIL(error, EBB_ERROR_UNSUPPORTED, "attribute '%s' is %s, which is not supported",
                    attribute->value.name, attribute->description);
}
