#include "core/graph/schema.h"

#include "core/graph/ops/families.h"

const ebb_schema *const ebb_schema_families[] = {
    ebb_elementwise_schemas,   ebb_ngram_schemas,
    ebb_einsum_schemas,        ebb_signal_schemas,
    ebb_random_schemas,        ebb_convolution_schemas,
    ebb_pooling_schemas,       ebb_matrix_schemas,
    ebb_loss_schemas,          ebb_attention_schemas,
    ebb_recurrent_schemas,     ebb_normalization_schemas,
    ebb_reduction_schemas,     ebb_resize_schemas,
    ebb_view_schemas,          ebb_movement_schemas,
    ebb_indexing_schemas,      ebb_sampling_schemas,
    ebb_rearrangement_schemas, ebb_selection_schemas,
    ebb_scatter_schemas,       ebb_pattern_schemas,
    ebb_creation_schemas,      ebb_container_schemas,
    ebb_control_schemas,       ebb_quantization_schemas,
    ebb_detection_schemas,     NULL};

const ebb_schema *ebb_schema_find(const char *domain, const char *name) {
    for (const ebb_schema *const *family = ebb_schema_families; *family; family++) {
        for (const ebb_schema *schema = *family; schema->name; schema++) {
            if (strcmp(schema->name, name) == 0 && strcmp(ebb_schema_domain(schema), domain) == 0) {
                return schema;
            }
        }
    }
    return NULL;
}
