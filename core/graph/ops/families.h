/* The built-in ops: one table for each file of this folder, ending with a NULL name. */
#ifndef EBB_CORE_GRAPH_OPS_FAMILIES_H
#define EBB_CORE_GRAPH_OPS_FAMILIES_H

#include "core/graph/schema.h"

extern const ebb_schema ebb_attention_schemas[];
extern const ebb_schema ebb_container_schemas[];
extern const ebb_schema ebb_control_schemas[];
extern const ebb_schema ebb_convolution_schemas[];
extern const ebb_schema ebb_creation_schemas[];
extern const ebb_schema ebb_detection_schemas[];
extern const ebb_schema ebb_einsum_schemas[];
extern const ebb_schema ebb_elementwise_schemas[];
extern const ebb_schema ebb_indexing_schemas[];
extern const ebb_schema ebb_loss_schemas[];
extern const ebb_schema ebb_matrix_schemas[];
extern const ebb_schema ebb_movement_schemas[];
extern const ebb_schema ebb_ngram_schemas[];
extern const ebb_schema ebb_normalization_schemas[];
extern const ebb_schema ebb_pattern_schemas[];
extern const ebb_schema ebb_pooling_schemas[];
extern const ebb_schema ebb_quantization_schemas[];
extern const ebb_schema ebb_random_schemas[];
extern const ebb_schema ebb_rearrangement_schemas[];
extern const ebb_schema ebb_recurrent_schemas[];
extern const ebb_schema ebb_reduction_schemas[];
extern const ebb_schema ebb_resize_schemas[];
extern const ebb_schema ebb_sampling_schemas[];
extern const ebb_schema ebb_scatter_schemas[];
extern const ebb_schema ebb_selection_schemas[];
extern const ebb_schema ebb_signal_schemas[];
extern const ebb_schema ebb_view_schemas[];

/* All of those, then NULL. */
extern const ebb_schema *const ebb_schema_families[];

/* What every schema states; the rest follows as designated fields. */
#define EBB_OP(op, input_letters, least, output_letters, rule)                                     \
    .name = (op), .inputs = (input_letters), .least_inputs = (least), .outputs = (output_letters), \
    .infer_shapes = (rule)

/* An attribute list, and its entries. A choice's first value is its default. */
#define EBB_ATTRIBUTES(...) ((const ebb_attribute_rule[]){__VA_ARGS__, {0}})
#define EBB_INT(key, value)                                                                        \
    { .name = (key), .kind = EBB_ATTRIBUTE_INT, .int_default = (value) }
#define EBB_FLOAT(key, value)                                                                      \
    { .name = (key), .kind = EBB_ATTRIBUTE_FLOAT, .float_default = (value) }
#define EBB_CHOICE(key, first, ...)                                                                \
    {                                                                                              \
        .name = (key), .kind = EBB_ATTRIBUTE_STRING, .string_default = (first),                    \
        .choices = ((const char *const[]){(first), __VA_ARGS__, NULL})                             \
    }
#define EBB_MUST_CHOOSE(key, ...)                                                                  \
    {                                                                                              \
        .name = (key), .kind = EBB_ATTRIBUTE_STRING, .presence = EBB_REQUIRED,                     \
        .choices = ((const char *const[]){__VA_ARGS__, NULL})                                      \
    }
#define EBB_MAY_HAVE(key, type)                                                                    \
    { .name = (key), .kind = EBB_ATTRIBUTE_##type, .presence = EBB_OPTIONAL }
#define EBB_MUST_HAVE(key, type)                                                                   \
    { .name = (key), .kind = EBB_ATTRIBUTE_##type, .presence = EBB_REQUIRED }

#endif
