/* Decides which of a plan's tensors share storage, and where each lies. */
#include "core/base/checked.h"
#include "core/schedule/call.h"
#include "core/schedule/planner.h"

static ebb_draft *operand_draft(const ebb_planner *self, const ebb_planned_step *step,
                                uint32_t operand) {
    return step->operands[operand] ? &self->drafts[step->operands[operand] - self->plan->tensors]
                                   : NULL;
}

static ebb_draft *owner_of(const ebb_draft *draft) {
    return draft->root->owner;
}

static ebb_planned_tensor *tensor_of(const ebb_planner *self, const ebb_draft *draft) {
    return &self->plan->tensors[draft - self->drafts];
}

static bool may_overwrite(const ebb_planned_step *step, uint32_t input) {
    const ebb_tensor from = ebb_tensor_of_planned(step->operands[input]);
    const ebb_tensor to = ebb_tensor_of_planned(step->operands[step->input_count]);
    return ebb_may_overwrite(step->node, input, &from, &to);
}

static void find_lifetimes(ebb_planner *self) {
    for (uint32_t at = 0; at < self->plan->step_count; at++) {
        const ebb_planned_step *step = &self->plan->steps[at];
        for (uint32_t i = 0; i < step->operand_count; i++) {
            ebb_draft *draft = operand_draft(self, step, i);
            if (!step->operands[i]) {
                continue;
            }
            draft->root->block.last_step = at;
            if (draft->root->placed) {
                continue;
            }
            if (i >= step->input_count) {
                tensor_of(self, draft)->begin = draft->block.first_step = at;
            }
            tensor_of(self, draft->root)->end = at + 1;
        }
    }
    for (uint32_t i = 0; i < self->stage->value_count; i++) {
        ebb_draft *root = self->drafts[i].root;
        root->exported |= ebb_value_leaves_stage(&self->stage->values[i]);
        if (root->exported && !root->placed) {
            tensor_of(self, root)->end = self->plan->step_count;
        }
    }
}

/* The storage must die at this step, and the kernel must allow every input that lies in it. */
static bool can_donate(const ebb_planner *self, uint32_t at, const ebb_draft *storage) {
    const ebb_planned_step *step = &self->plan->steps[at];
    if (storage->placed || storage->exported || storage->block.last_step != at) {
        return false;
    }
    for (uint32_t i = 0; i < step->input_count; i++) {
        const ebb_draft *input = operand_draft(self, step, i);
        if (input && owner_of(input) == storage && !may_overwrite(step, i)) {
            return false;
        }
    }
    return true;
}

/* Of the inputs that could give their storage, the oldest: so a residual stream stays in one place,
 * and does not leapfrog through two. */
static const ebb_draft *find_donor(const ebb_planner *self, uint32_t at) {
    const ebb_planned_step *step = &self->plan->steps[at];
    const ebb_draft *donor = NULL;
    for (uint32_t i = 0; i < step->input_count && i < 32; i++) {
        const ebb_draft *input = operand_draft(self, step, i);
        if (input && can_donate(self, at, owner_of(input)) &&
            step->node->inputs[i]->device == step->node->outputs[0]->device &&
            (!donor || owner_of(input)->block.first_step < owner_of(donor)->block.first_step)) {
            donor = input;
        }
    }
    return donor;
}

static void compute_in_place(ebb_planner *self) {
    for (uint32_t at = 0; at < self->plan->step_count; at++) {
        const ebb_planned_step *step = &self->plan->steps[at];
        ebb_draft *output = operand_draft(self, step, step->input_count);
        const ebb_draft *donor = step->pipeline ? NULL : find_donor(self, at);
        if (donor) {
            tensor_of(self, donor->root)->end = at;
            output->owner = owner_of(donor);
            output->owner->block.last_step = output->block.last_step;
            output->owner->exported = output->exported;
        }
    }
}

/* A Concat's output starts with its first input, if no axis outside the joined one repeats. */
static bool may_extend(const ebb_node *node, const ebb_planned_tensor *output) {
    if (!ebb_node_is(node, "", "Concat") || !(node->kernel->definition.in_place_inputs & 1) ||
        output->layout != EBB_LAYOUT_PLAIN) {
        return false;
    }
    const int64_t axis = ebb_op_int(&node->op, "axis");
    ebb_shape outside = ebb_tensor_of_planned(output).shape;
    outside.rank = (int32_t)(axis < 0 ? axis + outside.rank : axis);
    return ebb_shape_elements(&outside) == 1;
}

/* As can_donate, for a value from an earlier stage or trip. The model's inputs are the caller's. */
static bool can_bequeath(const ebb_planner *self, uint32_t at, const ebb_draft *storage) {
    const ebb_planned_step *step = &self->plan->steps[at];
    const ebb_node *node = step->node;
    const ebb_stage_value *entry = &self->stage->values[storage - self->drafts];
    if (entry->source != EBB_VALUE_IMPORTED || !entry->expires || storage->exported ||
        storage->block.last_step != at || entry->value->device != node->outputs[0]->device ||
        (!entry->value->producer && node->graph->depth == 0)) {
        return false;
    }
    const ebb_planned_tensor *output = step->operands[node->input_count];
    for (uint32_t i = 0; i < node->input_count; i++) {
        const ebb_draft *input = operand_draft(self, step, i);
        if (input && input->root == storage && !(i == 0 && may_extend(node, output)) &&
            !may_overwrite(step, i)) {
            return false;
        }
    }
    return true;
}

static void find_heirs(ebb_planner *self) {
    for (uint32_t at = 0; at < self->plan->step_count; at++) {
        const ebb_planned_step *step = &self->plan->steps[at];
        ebb_draft *output = operand_draft(self, step, step->input_count);
        const bool needs_buffer = !step->pipeline && output->owner == output && output->exported;
        for (uint32_t i = 0; needs_buffer && i < step->input_count && i < 32; i++) {
            const ebb_draft *input = operand_draft(self, step, i);
            if (input && can_bequeath(self, at, input->root)) {
                output->inherits_from = input->root->address.index;
                break;
            }
        }
    }
}

static ebb_status list_exports(ebb_planner *self, ebb_error *error) {
    ebb_plan *plan = self->plan;
    size_t count = 0;
    for (uint32_t i = 0; i < self->stage->value_count; i++) {
        count += ebb_value_leaves_stage(&self->stage->values[i]);
    }
    if (!(plan->exports =
              ebb_region_allocate(&plan->region, count, sizeof *plan->exports, error))) {
        return EBB_ERROR_MEMORY;
    }
    for (uint32_t i = 0; i < self->stage->value_count; i++) {
        const ebb_stage_value *entry = &self->stage->values[i];
        ebb_draft *storage = owner_of(&self->drafts[i]);
        if (!ebb_value_leaves_stage(entry)) {
            continue;
        }
        ebb_export *export = &plan->exports[plan->export_count++];
        *export = (ebb_export){entry->value, &self->plan->tensors[i], EBB_EXPORT_NEW, 0, false};
        if (storage->placed) {
            export->action = storage->computed ? EBB_EXPORT_COPY : EBB_EXPORT_SHARE;
            if (storage->export) {
                storage->export->is_viewed = true;
            }
        } else {
            storage->export = export;
            storage->address = (ebb_address){EBB_IN_SLOT, .index = entry->value->slot};
            storage->placed = true;
            export->inherits_from = storage->inherits_from;
        }
    }
    return EBB_OK;
}

/* The buffer of the device's largest new export is idle until the step that first writes to it, so
 * tensors that die before then may lie in it. NULL if the device has no such export. */
static const ebb_draft *find_lender(const ebb_planner *self, const ebb_device *device) {
    const ebb_planned_tensor *largest = NULL;
    for (uint32_t i = 0; i < self->plan->export_count; i++) {
        const ebb_export *export = &self->plan->exports[i];
        if (export->action == EBB_EXPORT_NEW && !export->inherits_from &&
            export->value->device == device &&
            (!largest || export->tensor->bytes > largest->bytes)) {
            largest = export->tensor;
        }
    }
    return largest ? owner_of(&self->drafts[largest - self->plan->tensors]) : NULL;
}

/* The buffer may be the caller's, and aligned only to its own elements. */
static bool may_borrow(const ebb_planner *self, const ebb_draft *draft, const ebb_draft *lender) {
    return lender && draft->block.last_step < lender->block.first_step &&
           ebb_dtype_bytes(tensor_of(self, draft)->dtype) <=
               ebb_dtype_bytes(tensor_of(self, lender)->dtype);
}

/* Turns the offsets of the device's blocks into addresses. */
static void settle(ebb_planner *self, uint32_t device_index, const ebb_draft *lender,
                   uint64_t loan_bytes, const ebb_block *workspaces) {
    for (uint32_t at = 0; at < self->plan->step_count; at++) {
        ebb_planned_step *step = &self->plan->steps[at];
        if (ebb_step_own_bytes(step) && step->device == device_index) {
            step->workspace_offset = workspaces[at].offset - loan_bytes;
        }
    }
    for (uint32_t i = 0; i < self->stage->value_count; i++) {
        ebb_draft *draft = &self->drafts[i];
        if (draft->placed ||
            self->stage->values[i].value->device != self->program->devices[device_index]) {
            continue;
        }
        const uint64_t offset = draft->block.offset;
        draft->address = (ebb_address){EBB_IN_ARENA, device_index, .offset = 0};
        if (offset >= loan_bytes) {
            draft->address.offset = offset - loan_bytes;
        } else if (draft->block.bytes) {
            draft->address = (ebb_address){EBB_IN_SLOT, lender->address.index, .offset = offset};
        }
    }
}

/* Lays out one device's arena. `blocks` has room for every value and step, and `workspaces` is
 * parallel to the steps. */
static ebb_status lay_out_arena(ebb_planner *self, uint32_t device_index, ebb_block **blocks,
                                ebb_block *workspaces, ebb_error *error) {
    const ebb_device *device = self->program->devices[device_index];
    const uint64_t alignment = device ? device->definition.alignment : EBB_HOST_ALIGNMENT;
    const ebb_draft *lender = find_lender(self, device);
    const uint64_t loan_bytes = lender ? tensor_of(self, lender)->bytes / alignment * alignment : 0;
    size_t count = 0;
    for (uint32_t at = 0; at < self->plan->step_count; at++) {
        const ebb_planned_step *step = &self->plan->steps[at];
        for (uint32_t i = step->input_count; i < step->operand_count; i++) {
            ebb_draft *draft = operand_draft(self, step, i);
            if (draft && owner_of(draft) == draft && !draft->placed && step->operands[i]->bytes &&
                self->stage->values[draft - self->drafts].value->device == device) {
                draft->block.bytes = ebb_round_up(step->operands[i]->bytes, alignment);
                draft->block.may_borrow = may_borrow(self, draft, lender);
                blocks[count++] = &draft->block;
            }
        }
        if (ebb_step_own_bytes(step) && step->device == device_index) {
            workspaces[at] =
                (ebb_block){ebb_round_up(ebb_step_own_bytes(step), alignment), at, at, 0, false};
            blocks[count++] = &workspaces[at];
        }
    }
    EBB_TRY(ebb_assign_offsets(self->scratch.tag, blocks, count, loan_bytes,
                               &self->plan->arena_bytes[device_index], error));
    settle(self, device_index, lender, loan_bytes, workspaces);
    return EBB_OK;
}

ebb_status ebb_planner_assign_storage(ebb_planner *self, ebb_error *error) {
    ebb_plan *plan = self->plan;
    find_lifetimes(self);
    compute_in_place(self);
    find_heirs(self);
    EBB_TRY(list_exports(self, error));

    const size_t most_blocks = (size_t)self->stage->value_count + plan->step_count;
    ebb_block **blocks = ebb_region_allocate(&self->scratch, most_blocks, sizeof *blocks, error);
    ebb_block *workspaces =
        blocks ? ebb_region_allocate(&self->scratch, plan->step_count, sizeof *workspaces, error)
               : NULL;
    if (!workspaces) {
        return EBB_ERROR_MEMORY;
    }
    for (uint32_t device = 0; device < self->program->device_count; device++) {
        EBB_TRY(lay_out_arena(self, device, blocks, workspaces, error));
    }
    for (uint32_t i = 0; i < self->stage->value_count; i++) {
        plan->tensors[i].address = owner_of(&self->drafts[i])->address;
    }
    return EBB_OK;
}
