/* What a model shows of itself: its inputs, outputs, nodes and metadata. */
#include "api/model.h"
#include "api/tensor.h"

static ebb_port_info *describe_ports(ebb_region *region, const ebb_port *ports,
                                     ebb_value *const *values, size_t count, ebb_error *error) {
    ebb_port_info *infos = ebb_region_allocate(region, count, sizeof *infos, error);
    for (size_t i = 0; infos && i < count; i++) {
        const ebb_tensor *tensor = &values[i]->tensor;
        const size_t rank = tensor->shape.rank > 0 ? (size_t)tensor->shape.rank : 0;
        int64_t *dims = ebb_region_allocate(region, rank, sizeof *dims + sizeof(char *), error);
        if (!dims) {
            return NULL;
        }
        const char **names = (const char **)(dims + rank);
        for (size_t axis = 0; axis < rank; axis++) {
            dims[axis] = tensor->shape.dims[axis] < 0 ? EBB_UNKNOWN : tensor->shape.dims[axis];
            names[axis] = ports[i].dim_names[axis] ? ports[i].dim_names[axis] : "";
        }
        infos[i] = (ebb_port_info){ports[i].name, tensor->dtype, tensor->shape.rank,
                                   dims,          names,         ebb_device_name(ports[i].device)};
    }
    return infos;
}

static ebb_node_info *describe_nodes(ebb_region *region, const ebb_program *program,
                                     ebb_error *error) {
    ebb_node_info *infos = ebb_region_allocate(region, program->node_count, sizeof *infos, error);
    for (size_t i = 0; infos && i < program->node_count; i++) {
        const ebb_node *node = program->nodes[i];
        const char *op = node->op.domain[0]
                             ? ebb_region_string(region, ebb_node_op_text(node).text, error)
                             : node->op.name;
        if (!op) {
            return NULL;
        }
        infos[i] = (ebb_node_info){node->name, op,
                                   node->kernel ? node->kernel->plugin->descriptor.name : NULL,
                                   node->graph->depth};
    }
    return infos;
}

ebb_status ebb_model_describe(ebb_model *model, ebb_error *error) {
    ebb_module *module = &model->network.module;
    ebb_region *region = &module->region;
    const ebb_graph *graph = module->main;
    size_t count = 0;
    for (const ebb_metadata *entry = module->metadata; entry; entry = entry->next) {
        count++;
    }
    if (!(model->inputs =
              describe_ports(region, module->inputs, graph->inputs, graph->input_count, error)) ||
        !(model->outputs = describe_ports(region, module->outputs, graph->result->inputs,
                                          graph->result->input_count, error)) ||
        !(model->nodes = describe_nodes(region, &model->network.program, error)) ||
        !(model->metadata = ebb_region_allocate(region, count, sizeof *model->metadata, error))) {
        return EBB_ERROR_MEMORY;
    }
    for (const ebb_metadata *entry = module->metadata; entry; entry = entry->next) {
        model->metadata[model->metadata_count++] = (ebb_metadata_entry){entry->key, entry->value};
    }
    return EBB_OK;
}

size_t ebb_model_input_count(const ebb_model *model) {
    return model->network.module.main->input_count;
}

size_t ebb_model_output_count(const ebb_model *model) {
    return model->network.module.main->result->input_count;
}

const ebb_port_info *ebb_model_input_at(const ebb_model *model, size_t index) {
    return index < ebb_model_input_count(model) ? &model->inputs[index] : NULL;
}

const ebb_port_info *ebb_model_output_at(const ebb_model *model, size_t index) {
    return index < ebb_model_output_count(model) ? &model->outputs[index] : NULL;
}

const ebb_node_info *ebb_model_node_at(const ebb_model *model, size_t index) {
    return index < model->network.program.node_count ? &model->nodes[index] : NULL;
}

const ebb_metadata_entry *ebb_model_metadata_at(const ebb_model *model, size_t index) {
    return index < model->metadata_count ? &model->metadata[index] : NULL;
}
