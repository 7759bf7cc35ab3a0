#include "core/schedule/program.h"

/* Where a value has been seen so far. */
typedef struct sighting {
    const ebb_stage *producer;
    ebb_stage *last_stage;
    uint32_t index; /* among that stage's values */
    bool is_result;
} sighting;

typedef struct builder {
    ebb_region *region;
    ebb_program *program;
    sighting *sightings; /* by value id */
} builder;

static ebb_status build_routine(builder *self, const ebb_graph *graph, ebb_routine **out_routine,
                                ebb_error *error);

uint32_t ebb_program_device_index(const ebb_program *program, const ebb_device *device) {
    uint32_t index = 0;
    while (index < program->device_count && program->devices[index] != device) {
        index++;
    }
    return index;
}

static ebb_status note_device(ebb_program *program, ebb_device *device, ebb_error *error) {
    if (ebb_program_device_index(program, device) < program->device_count) {
        return EBB_OK;
    }
    if (program->device_count == EBB_MAX_DEVICES) {
        return EBB_FAIL(error, EBB_ERROR_UNSUPPORTED, "a model can use at most %d devices",
                        EBB_MAX_DEVICES);
    }
    program->devices[program->device_count++] = device;
    return EBB_OK;
}

static void give_slot(builder *self, ebb_value *value) {
    if (!value->constant && !value->slot) {
        value->slot = self->program->slot_count++;
    }
}

static bool planner_reads(const ebb_node *node, uint32_t input) {
    return node->shape_arithmetic ? !ebb_node_has(node, EBB_SCHEMA_SHAPE_ONLY)
                                  : ebb_mask_has(node->schema->host_inputs, input);
}

static bool stands_alone(const ebb_node *node) {
    return ebb_node_has(node, EBB_SCHEMA_CONTROL | EBB_SCHEMA_SIZED_BY_DATA);
}

static bool needs_a_result_of(const builder *self, const ebb_node *node, const ebb_stage *stage) {
    for (uint32_t i = 0; i < node->input_count; i++) {
        const ebb_value *input = node->inputs[i];
        if (input && planner_reads(node, i) && self->sightings[input->id].producer == stage &&
            !input->producer->shape_arithmetic) {
            return true;
        }
    }
    return false;
}

/* Finds where the stage that starts at `first` ends, and makes room for what is in it. */
static ebb_status open_stage(builder *self, ebb_stage *stage, const ebb_node *first,
                             ebb_error *error) {
    size_t nodes = 0;
    size_t operands = 0;
    for (const ebb_node *node = first; node; node = node->next) {
        if (node->folded) {
            continue;
        }
        if (nodes &&
            (stands_alone(first) || stands_alone(node) || needs_a_result_of(self, node, stage))) {
            break;
        }
        for (uint32_t i = 0; i < node->output_count; i++) {
            if (node->outputs[i]) {
                self->sightings[node->outputs[i]->id].producer = stage;
            }
        }
        nodes++;
        operands += ebb_operand_count(node);
    }
    if (stands_alone(first)) {
        stage->kind = ebb_node_has(first, EBB_SCHEMA_CONTROL) ? EBB_STAGE_CONTROL : EBB_STAGE_SIZED;
    }
    stage->node_count = (uint32_t)nodes;
    const bool made =
        (stage->nodes = ebb_region_allocate(self->region, nodes, sizeof *stage->nodes, error)) &&
        (stage->values =
             ebb_region_allocate(self->region, operands, sizeof *stage->values, error)) &&
        (stage->imports = ebb_region_allocate(self->region, operands, sizeof(uint32_t), error));
    return made ? EBB_OK : EBB_ERROR_MEMORY;
}

/* The operand's index among the stage's values. Each use of a constant has an entry of its own. */
static uint32_t enter_operand(builder *self, ebb_stage *stage, const ebb_node *node,
                              uint32_t operand) {
    ebb_value *value = ebb_operand_value(node, operand);
    if (!value) {
        return EBB_ABSENT;
    }
    if (value->constant) {
        stage->values[stage->value_count] = (ebb_stage_value){
            value, EBB_VALUE_CONSTANT, .constant = node->binding->constants[operand]};
        return stage->value_count++;
    }
    sighting *seen = &self->sightings[value->id];
    const bool imported = seen->producer != stage;
    if (seen->last_stage != stage) {
        seen->last_stage = stage;
        seen->index = stage->value_count++;
        stage->values[seen->index].value = value;
        if (imported) {
            stage->values[seen->index].source = EBB_VALUE_IMPORTED;
            stage->imports[stage->import_count++] = seen->index;
        }
    }
    if (imported || stage->kind != EBB_STAGE_PLANNED) {
        give_slot(self, value);
    }
    stage->values[seen->index].keyed |= imported && planner_reads(node, operand);
    return seen->index;
}

static ebb_status enter_node(builder *self, ebb_stage *stage, ebb_task_node *task, ebb_node *node,
                             ebb_error *error) {
    ebb_program *program = self->program;
    const uint32_t operands = ebb_operand_count(node);
    task->node = node;
    if (!(task->operands = ebb_region_allocate(self->region, operands, sizeof(uint32_t), error))) {
        return EBB_ERROR_MEMORY;
    }
    for (uint32_t i = 0; i < operands; i++) {
        task->operands[i] = enter_operand(self, stage, node, i);
        if (task->operands[i] != EBB_ABSENT) {
            EBB_TRY(note_device(program, ebb_operand_value(node, i)->device, error));
        }
    }
    stage->most_operands = operands > stage->most_operands ? operands : stage->most_operands;
    node->index = program->node_count++;
    program->nodes[node->index] = node;
    for (size_t i = 0; i < EBB_COUNT_OF(node->bodies) && node->bodies[i]; i++) {
        EBB_TRY(build_routine(self, node->bodies[i], &stage->bodies[i], error));
    }
    return EBB_OK;
}

static void note_needs(ebb_program *program, ebb_stage *stage) {
    size_t key_bytes = sizeof stage + sizeof(uint64_t);
    for (uint32_t i = 0; i < stage->import_count; i++) {
        key_bytes +=
            sizeof(ebb_shape) + (stage->values[stage->imports[i]].keyed ? EBB_MAX_KEYED_BYTES : 0);
    }
    stage->most_key_bytes = key_bytes;
    if (key_bytes > program->most_key_bytes) {
        program->most_key_bytes = key_bytes;
    }
    if (stage->most_operands > program->most_operands) {
        program->most_operands = stage->most_operands;
    }
    if (stage->node_count > program->most_stage_nodes) {
        program->most_stage_nodes = stage->node_count;
    }
}

static ebb_status note_expiring(builder *self, ebb_stage *stage, ebb_error *error) {
    for (uint32_t i = 0; i < stage->value_count; i++) {
        const ebb_value *value = stage->values[i].value;
        const sighting *seen = &self->sightings[value->id];
        if (value->slot && seen->last_stage == stage && !seen->is_result) {
            ebb_slot_list *entry = ebb_region_allocate(self->region, 1, sizeof *entry, error);
            if (!entry) {
                return EBB_ERROR_MEMORY;
            }
            *entry = (ebb_slot_list){value->slot, stage->expiring};
            stage->expiring = entry;
            stage->values[i].expires = true;
        }
    }
    return EBB_OK;
}

static ebb_node *skip_folded(ebb_node *node) {
    while (node && node->folded) {
        node = node->next;
    }
    return node;
}

static ebb_status build_routine(builder *self, const ebb_graph *graph, ebb_routine **out_routine,
                                ebb_error *error) {
    ebb_routine *routine = *out_routine =
        ebb_region_allocate(self->region, 1, sizeof *routine, error);
    if (!routine) {
        return EBB_ERROR_MEMORY;
    }
    routine->graph = graph;
    ebb_stage **link = &routine->first;
    for (ebb_node *node = skip_folded(graph->first); node; link = &(*link)->next) {
        ebb_stage *stage = *link = ebb_region_allocate(self->region, 1, sizeof *stage, error);
        if (!stage) {
            return EBB_ERROR_MEMORY;
        }
        EBB_TRY(open_stage(self, stage, node, error));
        for (uint32_t i = 0; i < stage->node_count; i++, node = skip_folded(node->next)) {
            EBB_TRY(enter_node(self, stage, &stage->nodes[i], node, error));
        }
        note_needs(self->program, stage);
    }
    for (uint32_t i = 0; i < graph->result->input_count; i++) {
        give_slot(self, graph->result->inputs[i]);
        self->sightings[graph->result->inputs[i]->id].is_result = true;
    }
    for (ebb_stage *stage = routine->first; stage; stage = stage->next) {
        EBB_TRY(note_expiring(self, stage, error));
    }
    return EBB_OK;
}

ebb_status ebb_program_build(ebb_module *module, ebb_program *out_program, ebb_error *error) {
    *out_program = (ebb_program){.device_count = 1, .slot_count = 1};
    for (uint32_t i = 0; i < module->main->input_count; i++) {
        EBB_TRY(note_device(out_program, module->inputs[i].device, error));
    }
    for (uint32_t i = 0; i < module->main->result->input_count; i++) {
        EBB_TRY(note_device(out_program, module->outputs[i].device, error));
    }
    builder self = {.region = &module->region, .program = out_program};
    out_program->nodes =
        ebb_region_allocate(self.region, module->node_count, sizeof(ebb_node *), error);
    if (!out_program->nodes ||
        !(self.sightings = ebb_allocate_zeroed(self.region->tag, module->value_count,
                                               sizeof(sighting), error))) {
        return EBB_ERROR_MEMORY;
    }
    const ebb_status status = build_routine(&self, module->main, &out_program->main, error);
    ebb_free(self.sightings);
    return status;
}
