#include "core/graph/signature.h"

#define TYPE_BIT(dtype) (1U << (dtype))
#define FLOAT_TYPES                                                                                \
    (TYPE_BIT(EBB_FLOAT16) | TYPE_BIT(EBB_BFLOAT16) | TYPE_BIT(EBB_FLOAT32) | TYPE_BIT(EBB_FLOAT64))
#define BYTE_TYPES (TYPE_BIT(EBB_INT8) | TYPE_BIT(EBB_UINT8))
#define UNSIGNED_TYPES                                                                             \
    (TYPE_BIT(EBB_UINT8) | TYPE_BIT(EBB_UINT16) | TYPE_BIT(EBB_UINT32) | TYPE_BIT(EBB_UINT64))

static const struct type_letter {
    char letter;
    ebb_dtype fixed; /* NONE for a capital, which stands for the first type that it meets */
    uint32_t allowed;
    const char *description;
} type_letters[] = {
    {'T', EBB_DTYPE_NONE, UINT32_MAX, "a tensor"},
    {'U', EBB_DTYPE_NONE, UINT32_MAX, "a tensor"},
    {'N', EBB_DTYPE_NONE, ~TYPE_BIT(EBB_BOOL), "a number"},
    {'F', EBB_DTYPE_NONE, FLOAT_TYPES, "a float"},
    {'G', EBB_DTYPE_NONE, FLOAT_TYPES, "a float"},
    {'H', EBB_DTYPE_NONE, FLOAT_TYPES, "a float"},
    {'Q', EBB_DTYPE_NONE, BYTE_TYPES, "int8 or uint8"},
    {'R', EBB_DTYPE_NONE, BYTE_TYPES, "int8 or uint8"},
    {'S', EBB_DTYPE_NONE, BYTE_TYPES, "int8 or uint8"},
    {'Z', EBB_DTYPE_NONE, ~(FLOAT_TYPES | TYPE_BIT(EBB_BOOL)), "an integer"},
    {'W', EBB_DTYPE_NONE, UNSIGNED_TYPES, "an unsigned integer"},
    {'I', EBB_DTYPE_NONE, TYPE_BIT(EBB_INT32) | TYPE_BIT(EBB_INT64), "int32 or int64"},
    {'b', EBB_BOOL, TYPE_BIT(EBB_BOOL), "bool"},
    {'u', EBB_UINT8, TYPE_BIT(EBB_UINT8), "uint8"},
    {'i', EBB_INT32, TYPE_BIT(EBB_INT32), "int32"},
    {'l', EBB_INT64, TYPE_BIT(EBB_INT64), "int64"},
    {'f', EBB_FLOAT32, TYPE_BIT(EBB_FLOAT32), "float32"},
};

/* NULL for '*'. The last letter serves the operands past it. */
static const struct type_letter *letter_of(const char *letters, uint32_t index) {
    const size_t length = strlen(letters);
    for (size_t i = 0; length && i < EBB_COUNT_OF(type_letters); i++) {
        if (type_letters[i].letter == letters[index < length ? index : length - 1]) {
            return &type_letters[i];
        }
    }
    return NULL;
}

static ebb_status check_counts(const ebb_node *node, ebb_error *error) {
    const ebb_schema *schema = node->schema;
    const bool variadic = schema->flags & EBB_SCHEMA_VARIADIC_INPUTS;
    if (!variadic && node->input_count > strlen(schema->inputs)) {
        return EBB_FAIL(error, EBB_ERROR_MODEL, "has %u inputs, but takes at most %zu",
                        node->input_count, strlen(schema->inputs));
    }
    if (!(schema->flags & EBB_SCHEMA_VARIADIC_OUTPUTS) &&
        node->output_count > strlen(schema->outputs)) {
        return EBB_FAIL(error, EBB_ERROR_MODEL, "has %u outputs, but gives at most %zu",
                        node->output_count, strlen(schema->outputs));
    }
    const uint32_t required = variadic && node->input_count > schema->least_inputs
                                  ? node->input_count
                                  : schema->least_inputs;
    for (uint32_t i = 0; i < required; i++) {
        if (i >= node->input_count || !node->inputs[i]) {
            return EBB_FAIL(error, EBB_ERROR_MODEL, "input %u is missing", i);
        }
    }
    const uint32_t outputs = schema->flags & EBB_SCHEMA_VARIADIC_OUTPUTS ? node->output_count
                             : schema->flags & EBB_SCHEMA_FROM_PLUGIN
                                 ? (uint32_t)strlen(schema->outputs)
                                 : 1;
    for (uint32_t i = 0; i == 0 || i < outputs; i++) {
        if (i >= node->output_count || !node->outputs[i]) {
            return EBB_FAIL(error, EBB_ERROR_MODEL, "output %u is missing", i);
        }
    }
    return EBB_OK;
}

ebb_status ebb_check_operands(ebb_node *node, ebb_error *error) {
    EBB_TRY(check_counts(node, error));
    ebb_dtype bound[EBB_COUNT_OF(type_letters)] = {EBB_DTYPE_NONE};
    for (uint32_t i = 0; i < node->input_count; i++) {
        const struct type_letter *letter = letter_of(node->schema->inputs, i);
        if (!node->inputs[i] || !letter) {
            continue;
        }
        const ebb_dtype dtype = node->inputs[i]->tensor.dtype;
        ebb_dtype *earlier = &bound[letter - type_letters];
        if (!ebb_dtype_bytes(dtype) || !(letter->allowed & TYPE_BIT(dtype)) ||
            (*earlier && *earlier != dtype)) {
            const char *wanted = *earlier ? ebb_dtype_name(*earlier) : letter->description;
            if (node->graph->module->is_one_call) {
                return EBB_FAIL(error, EBB_ERROR_MODEL, "input %u is %s, but must be %s%s", i,
                                ebb_dtype_name(dtype), wanted,
                                *earlier ? ", like an earlier one" : "");
            }
            return EBB_FAIL(error, EBB_ERROR_MODEL, "input %u ('%.160s') is %s, but must be %s", i,
                            node->inputs[i]->name, ebb_dtype_name(dtype), wanted);
        }
        *earlier = dtype;
    }
    for (uint32_t i = 0; i < node->output_count; i++) {
        const struct type_letter *letter = letter_of(node->schema->outputs, i);
        if (node->outputs[i] && letter) {
            node->outputs[i]->tensor.dtype =
                letter->fixed ? letter->fixed : bound[letter - type_letters];
        }
    }
    return EBB_OK;
}

static ebb_status check_attribute(const ebb_attribute_rule *rules, const ebb_attribute *attribute,
                                  ebb_error *error) {
    static const char *const kinds[] = {
        [EBB_ATTRIBUTE_INT] = "an integer",          [EBB_ATTRIBUTE_FLOAT] = "a float",
        [EBB_ATTRIBUTE_STRING] = "a string",         [EBB_ATTRIBUTE_INTS] = "a list of integers",
        [EBB_ATTRIBUTE_FLOATS] = "a list of floats",
    };
    const ebb_attribute_rule *rule = rules;
    while (rule && rule->name && strcmp(rule->name, attribute->name) != 0) {
        rule++;
    }
    if (!rule || !rule->name) {
        return EBB_FAIL(error, EBB_ERROR_UNSUPPORTED, "the attribute '%.160s' is not supported",
                        attribute->name);
    }
    if (rule->kind != attribute->kind) {
        return EBB_FAIL(error, EBB_ERROR_MODEL, "the attribute '%s' must be %s", rule->name,
                        kinds[rule->kind]);
    }
    for (const char *const *choice = rule->choices; choice; choice++) {
        if (!*choice) {
            return EBB_FAIL(error, EBB_ERROR_UNSUPPORTED, "%s '%.160s' is not supported",
                            rule->name, attribute->string);
        }
        if (strcmp(*choice, attribute->string) == 0) {
            break;
        }
    }
    return EBB_OK;
}

static ebb_status supply_attribute(ebb_node *node, const ebb_attribute_rule *rule,
                                   ebb_error *error) {
    if (rule->presence == EBB_REQUIRED) {
        return EBB_FAIL(error, EBB_ERROR_MODEL, "the attribute '%s' is missing", rule->name);
    }
    if (rule->presence == EBB_OPTIONAL || rule->kind == EBB_ATTRIBUTE_INTS ||
        rule->kind == EBB_ATTRIBUTE_FLOATS) {
        return EBB_OK;
    }
    const ebb_attribute attribute = {.kind = rule->kind,
                                     .name = rule->name,
                                     .ints = &rule->int_default,
                                     .floats = &rule->float_default,
                                     .string = rule->string_default ? rule->string_default : ""};
    return ebb_node_set_attribute(node, &attribute, error);
}

ebb_status ebb_check_attributes(ebb_node *node, ebb_error *error) {
    if (node->schema->flags & EBB_SCHEMA_FROM_PLUGIN) {
        return EBB_OK; /* its own rule judges them */
    }
    const ebb_attribute_rule *rules = node->schema->attributes;
    for (uint32_t i = 0; i < node->op.attribute_count; i++) {
        EBB_TRY(check_attribute(rules, node->op.attributes[i], error));
    }
    for (const ebb_attribute_rule *rule = rules; rule && rule->name; rule++) {
        if (!ebb_op_attribute(&node->op, rule->name)) {
            EBB_TRY(supply_attribute(node, rule, error));
        }
    }
    return EBB_OK;
}
