/* Reads the JSON of Paddle 3. It looks like SSA, but an op whose name ends in '_' changes an
 * operand for all later readers, even from inside a loop. So values become variables, and what a
 * block takes and yields becomes assignments. */
#include <inttypes.h>
#include <stdio.h>

#include "formats/json.h"
#include "formats/paddle/ops.h"
#include "formats/paddle/types.h"

typedef struct reader {
    pd_program *program;
    ebb_error *error;
    ebb_table values; /* the slot of each id */
} reader;

/* Where a block's yield goes. */
typedef struct destination {
    pd_slot *slots;
    size_t count;
} destination;

static ebb_status read_ops(reader *self, const ebb_json *source, pd_block *block,
                           destination yielded);

static ebb_status refuse(const reader *self, const char *fault) {
    return EBB_FAIL(self->error, EBB_ERROR_MODEL, "%s", fault);
}

static const char *tag_of(const ebb_json *object) {
    return ebb_json_string(ebb_json_member(object, "#"));
}

static const ebb_json *data_of(const ebb_json *object) {
    return ebb_json_member(object, "D");
}

static const ebb_json *attribute_data(const ebb_json *op, const char *name) {
    for (const ebb_json *at = ebb_json_first(ebb_json_member(op, "A")); at; at = at->next) {
        if (strcmp(ebb_json_string(ebb_json_member(at, "N")), name) == 0) {
            return data_of(ebb_json_member(at, "AT"));
        }
    }
    return NULL;
}

/* ---- Values ---- */

/* A block's argument has its id under "#". NULL for id 0, which stands for an omitted value. */
static const int64_t *id_of(const ebb_json *value) {
    const ebb_json *id = ebb_json_member(value, ebb_json_member(value, "%") ? "%" : "#");
    return ebb_json_integer(id) ? &id->number.integer : NULL;
}

static ebb_bytes key_of(const int64_t *id) {
    return (ebb_bytes){(const uint8_t *)id, sizeof *id};
}

static ebb_status use(const reader *self, const ebb_json *operand, pd_slot *out_slot) {
    const int64_t *id = id_of(operand);
    const pd_slot *slot = id ? ebb_table_find(&self->values, NULL, key_of(id)) : &(pd_slot){0};
    if (!slot) {
        return EBB_FAIL(self->error, EBB_ERROR_MODEL, "value %" PRId64 " is not defined", *id);
    }
    *out_slot = *slot;
    return EBB_OK;
}

static ebb_status define_as(reader *self, const ebb_json *result, pd_slot slot) {
    const int64_t *id = id_of(result);
    if (!id) {
        return EBB_OK;
    }
    if (ebb_table_find(&self->values, NULL, key_of(id))) {
        return EBB_FAIL(self->error, EBB_ERROR_MODEL, "value %" PRId64 " is defined twice", *id);
    }
    pd_slot *entry = ebb_table_add(&self->values, NULL, key_of(id), sizeof *entry, self->error);
    if (!entry) {
        return EBB_ERROR_MEMORY;
    }
    *entry = slot;
    return EBB_OK;
}

static ebb_status read_type(const reader *self, const ebb_json *type, pd_type *out_type) {
    const ebb_json *dims = ebb_json_at(data_of(type), 1);
    EBB_TRY(pd_check_rank(ebb_json_length(dims), self->error));
    *out_type = (pd_type){pd_dtype_of_name(tag_of(ebb_json_first(data_of(type)))),
                          strcmp(tag_of(type), "1.t_dense_tensor_array") == 0,
                          {.rank = dims ? 0 : EBB_UNKNOWN}};
    for (const ebb_json *dim = ebb_json_first(dims); dim; dim = dim->next) {
        const int64_t size = ebb_json_integer(dim);
        out_type->shape.dims[out_type->shape.rank++] = size < 0 ? EBB_UNKNOWN : size;
    }
    return EBB_OK;
}

/* New variables, which go by the op's name and the value's id: one, or those of a list. */
EBB_OWN_FRAME static ebb_status define(reader *self, const ebb_json *result, const char *op,
                                       pd_slot *out_slot) {
    const ebb_json *type = ebb_json_member(result, "TT");
    const bool is_list = strcmp(tag_of(type), "0.t_vec") == 0;
    const int64_t *id = id_of(result);
    const size_t count = !id ? 0 : is_list ? ebb_json_length(data_of(type)) : 1;
    EBB_TRY(pd_allocate_slot(self->program, count, out_slot));
    type = is_list ? ebb_json_first(data_of(type)) : type;
    for (size_t i = 0; i < count; i++, type = type ? type->next : NULL) {
        ebb_text name;
        snprintf(name.text, sizeof name.text, "%.80s_%" PRId64, op, *id);
        pd_variable *variable = out_slot->at[i] = pd_allocate(self->program, 1, sizeof *variable);
        if (!variable ||
            !(variable->name = ebb_region_string(self->program->region, name.text, self->error))) {
            return EBB_ERROR_MEMORY;
        }
        EBB_TRY(read_type(self, type, &variable->type));
    }
    return define_as(self, result, *out_slot);
}

static ebb_status assign(const reader *self, pd_block *block, pd_slot from, pd_slot to) {
    if (from.count != to.count) {
        return refuse(self, "a block passes on a list of the wrong length");
    }
    for (size_t i = 0; i < to.count; i++) {
        pd_op *op = pd_add_op(self->program, block, "assign");
        if (!op) {
            return self->error->status;
        }
        op->inputs[0] = (pd_slot){1, from.at + i};
        op->outputs[0] = (pd_slot){1, to.at + i};
    }
    return EBB_OK;
}

/* New variables with the present values of `original`. */
static ebb_status copy_of(const reader *self, pd_block *block, pd_slot original,
                          pd_slot *out_copy) {
    EBB_TRY(pd_allocate_slot(self->program, original.count, out_copy));
    for (size_t i = 0; i < original.count; i++) {
        if (!(out_copy->at[i] = pd_allocate(self->program, 1, sizeof(pd_variable)))) {
            return EBB_ERROR_MEMORY;
        }
        *out_copy->at[i] = (pd_variable){original.at[i]->name, .type = original.at[i]->type};
    }
    return assign(self, block, original, *out_copy);
}

/* ---- Attributes ---- */

/* A plain number, or an attribute that holds one: alone, after its type's name, or as a word. */
static ebb_number number_of(const ebb_json *value) {
    ebb_number number = {0};
    if (ebb_number_parse(ebb_bytes_of(ebb_json_string(ebb_json_member(value, "VD"))), &number)) {
        return number;
    }
    value = data_of(value) ? data_of(value) : value;
    value = ebb_json_first(value) ? ebb_json_at(value, 1) : value;
    return value && value->kind == EBB_JSON_NUMBER ? value->number : number;
}

static ebb_status read_attribute(const reader *self, pd_op *op, const ebb_json *entry) {
    const ebb_json *value = ebb_json_member(entry, "AT");
    const ebb_json *data = data_of(value);
    const bool is_list =
        data && data->kind == EBB_JSON_ARRAY && strcmp(tag_of(value), "1.a_scalar") != 0;
    const size_t count = is_list ? data->count : !data || data->kind != EBB_JSON_STRING;
    pd_attribute *attribute =
        pd_add_attribute(self->program, op, ebb_json_string(ebb_json_member(entry, "N")), count);
    if (!attribute) {
        return EBB_ERROR_MEMORY;
    }
    attribute->text = ebb_json_string(data);
    const ebb_json *element = is_list ? data->first : value;
    for (size_t i = 0; i < count && element; i++, element = element->next) {
        attribute->numbers[i] = number_of(element);
    }
    return EBB_OK;
}

/* ---- The ops that have no row ---- */

typedef struct source_op {
    const ebb_json *whole;
    const char *name; /* without its dialect */
    const ebb_json *inputs;
    const ebb_json *outputs;
    pd_block *block;
    destination yielded;
} source_op;

static ebb_status define_named(reader *self, const ebb_json *result, const char *name,
                               pd_variable **out_variable) {
    pd_slot slot;
    EBB_TRY(define(self, result, "", &slot));
    if (slot.count != 1) {
        return refuse(self, "it must give one tensor");
    }
    *out_variable = slot.at[0];
    slot.at[0]->name = name;
    return EBB_OK;
}

static ebb_status read_parameter(reader *self, const source_op *op) {
    enum { NAME = 3 };
    const ebb_json *persists = ebb_json_first(ebb_json_member(op->whole, "OA"));
    pd_variable *variable = NULL;
    EBB_TRY(define_named(self, op->outputs,
                         ebb_json_string(ebb_json_at(ebb_json_member(op->whole, "A"), NAME)),
                         &variable));
    if (!persists || ebb_json_integer(persists)) {
        pd_add_weight(self->program, variable);
    }
    return EBB_OK;
}

static ebb_status read_input(reader *self, const source_op *op) {
    pd_ports *inputs = &self->program->inputs;
    pd_variable *variable = NULL;
    EBB_TRY(define_named(self, ebb_json_first(op->outputs),
                         ebb_json_string(attribute_data(op->whole, "name")), &variable));
    return pd_add_port(self->program, inputs, variable->name, variable, (int64_t)inputs->count);
}

static ebb_status read_output(reader *self, const source_op *op) {
    pd_slot slot;
    EBB_TRY(use(self, ebb_json_first(op->inputs), &slot));
    if (slot.count != 1 || op->block->owner) {
        return refuse(self, "it must name one tensor of the main block");
    }
    return pd_add_port(self->program, &self->program->outputs,
                       ebb_json_string(attribute_data(op->whole, "name")), slot.at[0],
                       ebb_json_integer(attribute_data(op->whole, "col")));
}

static ebb_status read_combine(reader *self, const source_op *op) {
    pd_slot list;
    EBB_TRY(pd_allocate_slot(self->program, ebb_json_length(op->inputs), &list));
    pd_variable **next = list.at;
    for (const ebb_json *input = ebb_json_first(op->inputs); input; input = input->next) {
        pd_slot member;
        EBB_TRY(use(self, input, &member));
        if (member.count != 1) {
            return refuse(self, "a list's members must be tensors");
        }
        *next++ = member.at[0];
    }
    return define_as(self, ebb_json_first(op->outputs), list);
}

/* Its results are a list's members, from the one at `index` on. */
static ebb_status read_members(reader *self, const source_op *op) {
    pd_slot list;
    EBB_TRY(use(self, ebb_json_first(op->inputs), &list));
    size_t index = (size_t)ebb_json_integer(attribute_data(op->whole, "index"));
    for (const ebb_json *result = ebb_json_first(op->outputs); result; result = result->next) {
        if (index >= list.count) {
            return refuse(self, "the list is too short");
        }
        EBB_TRY(define_as(self, result, (pd_slot){1, list.at + index++}));
    }
    return EBB_OK;
}

/* All are read before any is written, since a loop may swap two of its values. */
static ebb_status read_yield(reader *self, const source_op *op) {
    if (ebb_json_length(op->inputs) != op->yielded.count) {
        return refuse(self, "it has the wrong number of operands");
    }
    pd_slot *copies = pd_allocate(self->program, op->yielded.count, sizeof *copies);
    if (!copies) {
        return EBB_ERROR_MEMORY;
    }
    pd_slot *copy = copies;
    for (const ebb_json *input = ebb_json_first(op->inputs); input; input = input->next, copy++) {
        EBB_TRY(use(self, input, copy));
        EBB_TRY(copy_of(self, op->block, *copy, copy));
    }
    for (size_t i = 0; i < op->yielded.count; i++) {
        EBB_TRY(assign(self, op->block, copies[i], op->yielded.slots[i]));
    }
    return EBB_OK;
}

static const ebb_json *block_of(const ebb_json *owner, size_t region) {
    return ebb_json_first(
        ebb_json_member(ebb_json_at(ebb_json_member(owner, "regions"), region), "blocks"));
}

/* Variables for its results, after `spare` empty slots. */
static ebb_status define_results(reader *self, const source_op *op, size_t spare,
                                 destination *out_results) {
    out_results->count = spare + ebb_json_length(op->outputs);
    pd_slot *slot = out_results->slots =
        pd_allocate(self->program, out_results->count, sizeof *slot);
    if (!slot) {
        return EBB_ERROR_MEMORY;
    }
    for (const ebb_json *result = ebb_json_first(op->outputs); result; result = result->next) {
        EBB_TRY(define(self, result, op->name, spare + slot++));
    }
    return EBB_OK;
}

static ebb_status read_bodies(reader *self, const source_op *op, pd_slot condition, size_t count,
                              destination results) {
    pd_op *control = pd_add_op(self->program, op->block, op->name);
    if (!control) {
        return self->error->status;
    }
    control->inputs[0] = condition;
    for (size_t i = 0; i < count; i++) {
        pd_block *body = pd_add_body(self->program, control, i);
        EBB_TRY(body ? read_ops(self, block_of(op->whole, i), body, results) : self->error->status);
    }
    return EBB_OK;
}

static ebb_status read_if(reader *self, const source_op *op) {
    pd_slot condition;
    destination results;
    EBB_TRY(use(self, ebb_json_first(op->inputs), &condition));
    EBB_TRY(define_results(self, op, 0, &results));
    return read_bodies(self, op, condition, 2, results);
}

/* A carried value is one variable: the block's argument, and then the op's result. */
static ebb_status read_while(reader *self, const source_op *op) {
    const ebb_json *input = ebb_json_first(op->inputs);
    const ebb_json *arguments = ebb_json_member(block_of(op->whole, 0), "args");
    destination carried;
    EBB_TRY(define_results(self, op, 1, &carried));
    if (ebb_json_length(op->inputs) != carried.count ||
        ebb_json_length(arguments) + 1 != carried.count) {
        return refuse(self, "its operands, results and block's arguments differ in number");
    }
    pd_slot *slot = carried.slots;
    EBB_TRY(use(self, input, slot));
    EBB_TRY(copy_of(self, op->block, *slot, slot));
    for (const ebb_json *argument = ebb_json_first(arguments); argument;
         argument = argument->next) {
        pd_slot initial;
        input = input->next;
        EBB_TRY(use(self, input, &initial));
        EBB_TRY(assign(self, op->block, initial, *++slot));
        EBB_TRY(define_as(self, argument, *slot));
    }
    return read_bodies(self, op, carried.slots[0], 1, carried);
}

/* ---- All other ops ---- */

static size_t count_names(const char *row) {
    size_t count = 0;
    for (ebb_bytes rest = ebb_bytes_of(row), name; pd_take_name(&rest, ' ', &name);) {
        count++;
    }
    return count;
}

/* For an op that works in place: the operand that is its first result too, or NULL. Those that are
 * passed over here change only statistics and seeds. */
static const pd_slot *changed_operand(const pd_op *op) {
    if (strstr(op->type, "batch_norm") || strcmp(op->type, "rnn") == 0) {
        return NULL;
    }
    const pd_slot *operand = &op->inputs[strcmp(op->type, "assign_out") == 0];
    return operand->count == 1 ? operand : NULL;
}

static ebb_status read_plain_op(reader *self, const source_op *source) {
    const size_t length = strlen(source->name);
    const bool in_place = length > 0 && source->name[length - 1] == '_';
    const char *type =
        ebb_region_copy(self->program->region, source->name, length - in_place, self->error);
    pd_op *op = type ? pd_add_op(self->program, source->block, type) : NULL;
    if (!op) {
        return self->error->status;
    }
    const ebb_json *attributes = ebb_json_member(source->whole, "A");
    EBB_TRY(pd_check_count(self->program, ebb_json_length(attributes), EBB_MAX_ATTRIBUTES,
                           "attributes of one op"));
    for (const ebb_json *entry = ebb_json_first(attributes); entry; entry = entry->next) {
        EBB_TRY(read_attribute(self, op, entry));
    }
    const size_t input_count = op->kind ? count_names(op->kind->inputs) : 0;
    for (size_t i = 0; i < input_count; i++) {
        EBB_TRY(use(self, ebb_json_at(source->inputs, i), &op->inputs[i]));
    }
    size_t index = 0;
    for (const ebb_json *result = ebb_json_first(source->outputs); result;
         result = result->next, index++) {
        const pd_slot *changed = index == 0 && in_place ? changed_operand(op) : NULL;
        pd_slot slot = changed ? *changed : (pd_slot){0};
        EBB_TRY(changed ? define_as(self, result, slot) : define(self, result, type, &slot));
        if (index < PD_MOST_OUTPUTS) {
            op->outputs[index] = slot;
        }
    }
    return EBB_OK;
}

static const struct {
    const char *tag;
    ebb_status (*read)(reader *self, const source_op *op);
} structural_ops[] = {
    {"p", read_parameter},     {"1.data", read_input},      {"1.feed", read_input},
    {"1.fetch", read_output},  {"0.combine", read_combine}, {"0.split", read_members},
    {"0.slice", read_members}, {"2.yield", read_yield},     {"1.if", read_if},
    {"1.while", read_while},
};

static ebb_status read_ops(reader *self, const ebb_json *source, pd_block *block,
                           destination yielded) {
    for (const ebb_json *whole = ebb_json_first(ebb_json_member(source, "ops")); whole;
         whole = whole->next) {
        const char *tag = tag_of(whole);
        const source_op op = {whole,
                              strncmp(tag, "1.", 2) == 0 ? tag + 2 : tag,
                              ebb_json_member(whole, "I"),
                              ebb_json_member(whole, "O"),
                              block,
                              yielded};
        ebb_status (*read)(reader *, const source_op *) = read_plain_op;
        for (size_t i = 0; i < EBB_COUNT_OF(structural_ops); i++) {
            read = strcmp(tag, structural_ops[i].tag) == 0 ? structural_ops[i].read : read;
        }
        const ebb_status status = read(self, &op);
        if (status != EBB_OK) {
            if (!ebb_json_member(whole, "regions")) { /* else the chain could crowd out the cause */
                ebb_error_prefix(self->error, "op %.80s", op.name);
            }
            return status;
        }
    }
    return EBB_OK;
}

ebb_status pd_read_pir(pd_program *program, ebb_bytes graph) {
    const ebb_json *root = NULL;
    EBB_TRY(ebb_json_parse(graph, program->region, &root, program->error));
    const ebb_json *header = ebb_json_member(root, "base_code");
    reader self = {program, program->error, {.region = program->region}};
    if (strcmp(ebb_json_string(ebb_json_member(header, "magic")), "pir") != 0) {
        return refuse(&self, "it is not a model but a JSON file of another kind");
    }
    program->is_pir = true;
    program->version = ebb_json_integer(ebb_json_member(header, "version"));
    return read_ops(&self, block_of(ebb_json_member(root, "program"), 0), &program->main,
                    (destination){0});
}
