/* Assignment, branches, loops, and the arrays that loops fill. */
#include "formats/paddle/translations.h"

void pd_assign(pd_builder *self) {
    ebb_value *value = pd_input(self, 0);
    if (self->op->outputs[0].count == 1) {
        pd_bind(self, self->op->outputs[0].at[0], value);
    }
}

/* What the block writes that is used outside `owner` too. A list with no room yet is only counted.
 */
static void list_escaping(const pd_op *owner, const pd_block *block, pd_slot *list) {
    for (const pd_op *op = block ? block->first : NULL; op; op = op->next) {
        for (size_t result = 0; op->live && result < PD_MOST_OUTPUTS; result++) {
            for (size_t i = 0; i < op->outputs[result].count; i++) {
                pd_variable *variable = op->outputs[result].at[i];
                const bool escapes =
                    variable->needed && (variable->first_touch <= owner->number ||
                                         variable->last_touch > owner->last_number);
                if (escapes && !list->at) {
                    list->count++;
                } else if (escapes && !variable->is_listed) {
                    variable->is_listed = true;
                    list->at[list->count++] = variable;
                }
            }
        }
        list_escaping(owner, op->bodies[0], list);
        list_escaping(owner, op->bodies[1], list);
    }
}

static pd_slot escaping_variables(pd_builder *self) {
    const pd_op *op = self->op;
    pd_slot list = {0};
    list_escaping(op, op->bodies[0], &list);
    list_escaping(op, op->bodies[1], &list);
    list = (pd_slot){0, pd_scratch(self, list.count, sizeof(pd_variable *))};
    if (list.at) {
        list_escaping(op, op->bodies[0], &list);
        list_escaping(op, op->bodies[1], &list);
    }
    for (size_t i = 0; list.at && i < list.count; i++) {
        list.at[i]->is_listed = false;
    }
    return list;
}

/* The legacy op has no second block. */
void pd_if(pd_builder *self) {
    if (!pd_int(self, "is_scalar_condition", true)) {
        PD_DECLINE(self, "a condition on whether tensors are empty is not supported");
    }
    const pd_slot written = escaping_variables(self);
    ebb_value *condition = pd_input(self, 0);
    pd_scope *bodies[2];
    for (size_t side = 0; side < 2; side++) {
        bodies[side] = pd_enter(self);
        pd_translate_block(self, self->op->bodies[side]);
        pd_leave(self, bodies[side]);
    }
    pd_join(self, condition, bodies, written);
}

void pd_select_input(pd_builder *self) {
    enum { CHOICES, MASK };
    if (pd_length(self, CHOICES) != 2 || self->op->outputs[0].count != 1) {
        PD_DECLINE(self, "it must choose one of two inputs");
        return;
    }
    pd_scope *bodies[2];
    for (size_t side = 0; side < 2; side++) {
        bodies[side] = pd_enter(self);
        pd_bind(self, self->op->outputs[0].at[0], pd_member(self, CHOICES, 1 - side));
        pd_leave(self, bodies[side]);
    }
    pd_join(self, pd_input(self, MASK), bodies, self->op->outputs[0]);
}

void pd_while(pd_builder *self) {
    pd_input(self, 0);
    if (!self->status) {
        pd_repeat(self, self->op->inputs[0].at[0], self->op->bodies[0], escaping_variables(self));
    }
}

/* ---- Arrays ---- */

void pd_create_array(pd_builder *self) {
    pd_give(self, 0,
            pd_apply(self, "SequenceEmpty", PD_WITH(PD_INT("dtype", pd_result_type(self)->dtype)),
                     NULL, 0));
}

void pd_array_length(pd_builder *self) {
    pd_give(self, 0, pd_at_rank(self, PD_OP(self, "SequenceLength", pd_input(self, 0)), 1));
}

/* A sequence that started empty has lost its elements' rank. */
static void give_from_array(pd_builder *self, ebb_value *tensor) {
    pd_give(self, 0, pd_assert_rank(self, tensor, pd_result_type(self)->shape.rank));
}

void pd_array_read(pd_builder *self) {
    give_from_array(self, PD_OP(self, "SequenceAt", pd_input(self, 0),
                                pd_scalar_setting(self, 1, "starts", EBB_INT64, 0)));
}

static bool is_length_of(const ebb_value *index, const ebb_value *array) {
    const ebb_node *source = index->producer;
    while (source && ebb_node_has(source, EBB_SCHEMA_VIEW)) {
        source = source->inputs[0]->producer;
    }
    return source && ebb_node_is(source, "", "SequenceLength") && source->inputs[0] == array;
}

/* It replaces an element or, just past the last, appends one. */
void pd_array_write(pd_builder *self) {
    enum { ELEMENT = 1, INDEX };
    const pd_slot written = self->op->outputs[0];
    if (written.count != 1) {
        PD_REFUSE(self, "it must write one array");
        return;
    }
    ebb_value *array = pd_read(self, written.at[0]);
    ebb_value *index = pd_scalar_setting(self, INDEX, "", EBB_INT64, 0);
    if (!is_length_of(index, array)) {
        pd_scope *bodies[2] = {pd_enter(self)};
        pd_give(self, 0,
                PD_OP(self, "SequenceErase", pd_read(self, written.at[0]),
                      pd_scalar_setting(self, INDEX, "", EBB_INT64, 0)));
        pd_leave(self, bodies[0]);
        bodies[1] = pd_enter(self);
        pd_leave(self, bodies[1]);
        pd_join(self, PD_OP(self, "Less", index, PD_OP(self, "SequenceLength", array)), bodies,
                written);
        array = pd_read(self, written.at[0]);
    }
    pd_give(self, 0,
            PD_OP(self, "SequenceInsert", array,
                  pd_cast(self, pd_input(self, ELEMENT), array->tensor.dtype), index));
}

void pd_array_to_tensor(pd_builder *self) {
    give_from_array(self, PD_OP_WITH(self, "ConcatFromSequence",
                                     PD_WITH(PD_INT("axis", pd_int(self, "axis", 0)),
                                             PD_INT("new_axis", pd_int(self, "use_stack", false))),
                                     pd_input(self, 0)));
}
