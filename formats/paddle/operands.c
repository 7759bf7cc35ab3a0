/* Reading the operands and attributes of the op at hand, and giving its results. */
#include <inttypes.h>

#include "formats/paddle/builder.h"
#include "formats/paddle/types.h"

ebb_value *pd_member(pd_builder *self, size_t operand, size_t index) {
    if (index >= pd_length(self, operand)) {
        PD_REFUSE(self, "operand %zu is missing, or is too short a list", operand);
        return &self->stand_in;
    }
    return pd_read(self, self->op->inputs[operand].at[index]);
}

ebb_value *pd_input(pd_builder *self, size_t operand) {
    if (pd_length(self, operand) > 1) {
        PD_REFUSE(self, "operand %zu is a list, and must be one tensor", operand);
    }
    return pd_member(self, operand, 0);
}

ebb_value *pd_optional(pd_builder *self, size_t operand) {
    return pd_length(self, operand) ? pd_input(self, operand) : NULL;
}

ebb_value **pd_members(pd_builder *self, size_t operand) {
    const size_t count = pd_length(self, operand) ? pd_length(self, operand) : 1;
    ebb_value **members = pd_scratch(self, count, sizeof *members);
    for (size_t i = 0; members && i < count; i++) {
        members[i] = pd_member(self, operand, i);
    }
    return self->status ? NULL : members;
}

/* ---- Attributes ---- */

/* One that is empty counts as absent. */
const pd_attribute *pd_attribute_named(pd_builder *self, const char *names) {
    for (ebb_bytes rest = ebb_bytes_of(names), name; pd_take_name(&rest, '|', &name);) {
        for (const pd_attribute *at = self->op->attributes; at; at = at->next) {
            if (!ebb_bytes_are(name, at->name)) {
                continue;
            }
            if (at->is_computed) {
                PD_DECLINE(self, "'%s' must be known at load", at->name);
            }
            if (at->count || at->text[0]) {
                return at;
            }
        }
    }
    return NULL;
}

static ebb_number number_named(pd_builder *self, const char *names, ebb_number otherwise) {
    const pd_attribute *attribute = pd_attribute_named(self, names);
    if (attribute && attribute->count) {
        return attribute->numbers[0];
    }
    if (attribute && !ebb_number_parse(ebb_bytes_of(attribute->text), &otherwise)) {
        PD_REFUSE(self, "'%s' is '%.80s', and must be a number", attribute->name, attribute->text);
    }
    return otherwise;
}

int64_t pd_int(pd_builder *self, const char *names, int64_t otherwise) {
    return number_named(self, names, ebb_number_of_integer(otherwise)).integer;
}

double pd_real(pd_builder *self, const char *names, double otherwise) {
    return number_named(self, names, ebb_number_of_real(otherwise)).real;
}

const char *pd_text(pd_builder *self, const char *names, const char *otherwise) {
    const pd_attribute *attribute = pd_attribute_named(self, names);
    return attribute ? attribute->text : otherwise;
}

bool pd_text_is(pd_builder *self, const char *names, const char *text) {
    return strcmp(pd_text(self, names, ""), text) == 0;
}

pd_list pd_ints(pd_builder *self, const char *names) {
    const pd_attribute *attribute = pd_attribute_named(self, names);
    pd_list list = {0};
    if (attribute && attribute->count > EBB_COUNT_OF(list.at)) {
        PD_DECLINE(self, "'%s' has more entries than the limit of %zu", attribute->name,
                   EBB_COUNT_OF(list.at));
    }
    for (; attribute && !self->status && (size_t)list.count < attribute->count; list.count++) {
        list.at[list.count] = attribute->numbers[list.count].integer;
    }
    return list;
}

ebb_dtype pd_dtype(pd_builder *self, const char *names, ebb_dtype otherwise) {
    const pd_attribute *attribute = pd_attribute_named(self, names);
    if (!attribute || (attribute->count ? attribute->numbers[0].integer < 0
                                        : strstr(attribute->text, "Undefined") != NULL)) {
        return otherwise;
    }
    const ebb_dtype dtype = attribute->count ? pd_dtype_of_number(attribute->numbers[0].integer)
                                             : pd_dtype_of_name(attribute->text);
    if (!dtype) {
        PD_DECLINE(self, "its element type is not supported");
    }
    return dtype ? dtype : EBB_FLOAT32;
}

static ebb_value *constant_named(pd_builder *self, const char *names, ebb_dtype dtype) {
    const pd_attribute *attribute = pd_attribute_named(self, names);
    return pd_constant(self, dtype, &(ebb_shape){1, {attribute ? (int64_t)attribute->count : 0}},
                       attribute ? attribute->numbers : NULL);
}

ebb_value *pd_floats(pd_builder *self, const char *names) {
    return constant_named(self, names, EBB_FLOAT32);
}

/* ---- Settings ---- */

bool pd_read_list(const ebb_value *value, pd_list *out_list) {
    const int64_t count = ebb_shape_elements(&value->tensor.shape);
    *out_list = (pd_list){0};
    if (!value->tensor.data || count > (int64_t)EBB_COUNT_OF(out_list->at)) {
        return false;
    }
    for (; out_list->count < count; out_list->count++) {
        out_list->at[out_list->count] = ebb_tensor_int_at(&value->tensor, out_list->count);
    }
    return true;
}

ebb_value *pd_list_setting(pd_builder *self, size_t operand, const char *names) {
    const size_t count = pd_length(self, operand);
    ebb_value **members = count ? pd_members(self, operand) : NULL;
    if (!members) {
        return constant_named(self, names, EBB_INT64);
    }
    pd_list known = {0};
    for (size_t i = 0; i < count; i++) {
        members[i] = pd_at_rank(self, pd_cast(self, members[i], EBB_INT64), 1);
        pd_list one;
        if (i < EBB_COUNT_OF(known.at) && pd_read_list(members[i], &one) && one.count == 1) {
            known.at[known.count++] = one.at[0];
        }
    }
    return (size_t)known.count == count ? pd_constant_list(self, &known)
                                        : pd_concat(self, 0, members, count);
}

ebb_value *pd_scalar_setting(pd_builder *self, size_t operand, const char *names, ebb_dtype dtype,
                             double otherwise) {
    if (pd_length(self, operand)) {
        return pd_cast(self, pd_at_rank(self, pd_input(self, operand), 0), dtype);
    }
    const ebb_number number = number_named(self, names, ebb_number_of_real(otherwise));
    return pd_constant(self, dtype, &(ebb_shape){0}, &number);
}

pd_list pd_fixed_list(pd_builder *self, size_t operand, const char *names) {
    pd_list list;
    if (!pd_read_list(pd_list_setting(self, operand, names), &list)) {
        PD_DECLINE(self, "'%s' must be a short list that is known at load", names);
    }
    return list;
}

double pd_fixed_number(pd_builder *self, size_t operand, const char *names, double otherwise) {
    const ebb_tensor *number =
        &pd_scalar_setting(self, operand, names, EBB_FLOAT64, otherwise)->tensor;
    if (!number->data) {
        PD_DECLINE(self, "'%s' must be known at load", names);
    }
    return number->data ? ebb_tensor_double_at(number, 0) : otherwise;
}

/* ---- Results ---- */

const pd_type *pd_result_type(pd_builder *self) {
    static const pd_type unknown = {.shape.rank = EBB_UNKNOWN};
    return self->op->outputs[0].count ? &self->op->outputs[0].at[0]->type : &unknown;
}

bool pd_is_wanted(const pd_builder *self, size_t result) {
    const pd_slot *slot = &self->op->outputs[result];
    for (size_t i = 0; i < slot->count; i++) {
        if (slot->at[i]->needed) {
            return true;
        }
    }
    return false;
}

/* Before Paddle had scalars, what would be one was a list of one. */
void pd_give_member(pd_builder *self, size_t result, size_t index, ebb_value *value) {
    const pd_slot *slot = &self->op->outputs[result];
    if (index >= slot->count) {
        return;
    }
    const bool widens = value->kind == EBB_KIND_TENSOR && value->tensor.shape.rank == 0 &&
                        !self->program->is_pir &&
                        ebb_shape_equal(&slot->at[index]->type.shape, &(ebb_shape){1, {1}});
    pd_bind(self, slot->at[index], widens ? pd_at_rank(self, value, 1) : value);
}

void pd_give(pd_builder *self, size_t result, ebb_value *value) {
    pd_give_member(self, result, 0, value);
}

/* ---- Layouts ---- */

bool pd_has_channels_last(pd_builder *self) {
    const char *layout = pd_text(self, "data_format|data_layout", "");
    const size_t length = strlen(layout);
    return length > 2 && layout[length - 1] == 'C';
}

ebb_value *pd_channels_first(pd_builder *self, ebb_value *value) {
    return pd_has_channels_last(self) ? pd_move_axis(self, value, -1, 1) : value;
}

ebb_value *pd_channels_back(pd_builder *self, ebb_value *value) {
    return pd_has_channels_last(self) ? pd_move_axis(self, value, 1, -1) : value;
}
