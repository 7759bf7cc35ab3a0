/* Reads a ProgramDesc: the .pdmodel of Paddle 2, and the __model__ of Paddle 1. */
#include <inttypes.h>

#include "formats/paddle/ops.h"
#include "formats/paddle/types.h"
#include "formats/protobuf.h"

#define FIRST_WITH_SCALARS 2005000 /* before 2.5, no dims meant that they were never inferred */

enum { PROGRAM_BLOCK = 1, PROGRAM_VERSION = 4 };
static const ebb_pb_layout program_layout = {
    "ProgramDesc", {[PROGRAM_BLOCK] = EBB_PB_BYTES, [PROGRAM_VERSION] = EBB_PB_MESSAGE}};
static const ebb_pb_layout version_layout = {"Version", {[1] = EBB_PB_VARINT}};

enum { BLOCK_VARIABLE = 3, BLOCK_OP = 4 };
static const ebb_pb_layout block_layout = {
    "BlockDesc", {[BLOCK_VARIABLE] = EBB_PB_BYTES, [BLOCK_OP] = EBB_PB_BYTES}};

enum { VARIABLE_NAME = 1, VARIABLE_TYPE = 2, VARIABLE_PERSISTS = 3 };
static const ebb_pb_layout variable_layout = {"VarDesc",
                                              {[VARIABLE_NAME] = EBB_PB_BYTES,
                                               [VARIABLE_TYPE] = EBB_PB_MESSAGE,
                                               [VARIABLE_PERSISTS] = EBB_PB_VARINT}};

enum { TYPE_KIND = 1, TYPE_TENSOR = 3, TYPE_ARRAY = 4 };
enum { KIND_TENSOR = 7, KIND_ARRAY = 13 };
static const ebb_pb_layout type_layout = {
    "VarType",
    {[TYPE_KIND] = EBB_PB_VARINT, [TYPE_TENSOR] = EBB_PB_MESSAGE, [TYPE_ARRAY] = EBB_PB_MESSAGE}};
static const ebb_pb_layout dense_layout = {"DenseTensorDesc", {[1] = EBB_PB_MESSAGE}};

enum { OP_INPUT = 1, OP_OUTPUT = 2, OP_TYPE = 3, OP_ATTRIBUTE = 4 };
static const ebb_pb_layout op_layout = {"OpDesc",
                                        {[OP_INPUT] = EBB_PB_BYTES,
                                         [OP_OUTPUT] = EBB_PB_BYTES,
                                         [OP_TYPE] = EBB_PB_BYTES,
                                         [OP_ATTRIBUTE] = EBB_PB_BYTES}};

enum { NAME = 1, SLOT_ARGUMENT = 2 }; /* a slot and an attribute both start with their name */
static const ebb_pb_layout slot_layout = {"OpDesc.Var",
                                          {[NAME] = EBB_PB_BYTES, [SLOT_ARGUMENT] = EBB_PB_BYTES}};

enum {
    INT = 3,
    FLOAT = 4,
    STRING = 5,
    INTS = 6,
    FLOATS = 7,
    BOOL = 10,
    BOOLS = 11,
    BLOCK = 12,
    LONG = 13,
    LONGS = 15,
    DOUBLES = 16,
    VARIABLE = 17,
    VARIABLES = 18,
    DOUBLE = 19,
    SCALAR = 20,
    SCALARS = 21
};
static const ebb_pb_layout attribute_layout = {"OpDesc.Attr",
                                               {[NAME] = EBB_PB_BYTES,
                                                [INT] = EBB_PB_VARINT,
                                                [FLOAT] = EBB_PB_FIXED32,
                                                [STRING] = EBB_PB_BYTES,
                                                [INTS] = EBB_PB_VARINT,
                                                [FLOATS] = EBB_PB_FIXED32,
                                                [BOOL] = EBB_PB_VARINT,
                                                [BOOLS] = EBB_PB_VARINT,
                                                [BLOCK] = EBB_PB_VARINT,
                                                [LONG] = EBB_PB_VARINT,
                                                [LONGS] = EBB_PB_VARINT,
                                                [DOUBLES] = EBB_PB_FIXED64,
                                                [VARIABLE] = EBB_PB_BYTES,
                                                [VARIABLES] = EBB_PB_BYTES,
                                                [DOUBLE] = EBB_PB_FIXED64,
                                                [SCALAR] = EBB_PB_BYTES,
                                                [SCALARS] = EBB_PB_BYTES}};

enum { SCALAR_BOOL = 2, SCALAR_INT = 3, SCALAR_REAL = 4 };
static const ebb_pb_layout scalar_layout = {
    "Scalar",
    {[SCALAR_BOOL] = EBB_PB_VARINT, [SCALAR_INT] = EBB_PB_VARINT, [SCALAR_REAL] = EBB_PB_FIXED64}};

typedef struct reader {
    pd_program *program;
    ebb_error *error;
    ebb_bytes *blocks; /* each is emptied as it is read, so that none is part of two ops */
    size_t block_count;
    ebb_table variables; /* owned by blocks */
} reader;

static ebb_status read_block(reader *self, int64_t index, pd_block *block);

static const char *text_of(const reader *self, ebb_bytes bytes) {
    return ebb_region_copy(self->program->region, bytes.data, bytes.size, self->error);
}

/* ---- Variables ---- */

static pd_variable *find_variable(const reader *self, const pd_block *block, ebb_bytes name) {
    pd_variable *found = ebb_table_find(&self->variables, block, name);
    return found || !block->owner ? found : find_variable(self, block->owner->block, name);
}

static ebb_status read_type(const reader *self, ebb_bytes bytes, pd_type *out_type,
                            bool *out_is_tensor) {
    ebb_pb_message type;
    ebb_pb_message dense;
    EBB_TRY(ebb_pb_scan(bytes, &type_layout, &type, self->error));
    *out_is_tensor = type.fields[TYPE_KIND].number == KIND_TENSOR;
    out_type->is_array = type.fields[TYPE_KIND].number == KIND_ARRAY;
    EBB_TRY(ebb_pb_scan(type.fields[out_type->is_array ? TYPE_ARRAY : TYPE_TENSOR].bytes,
                        &dense_layout, &dense, self->error));
    EBB_TRY(pd_read_tensor_desc(dense.fields[1].bytes, &out_type->dtype, &out_type->shape,
                                self->error));
    const int64_t version = self->program->version;
    if (out_type->shape.rank == 0 && version > 0 && version < FIRST_WITH_SCALARS) {
        out_type->shape.rank = EBB_UNKNOWN;
    }
    return EBB_OK;
}

/* An array is empty from the start of its block, with no op to say so. */
static ebb_status create_array(const reader *self, pd_block *block, pd_variable *array) {
    pd_op *op = pd_add_op(self->program, block, "create_array");
    if (!op) {
        return self->error->status;
    }
    EBB_TRY(pd_allocate_slot(self->program, 1, &op->outputs[0]));
    op->outputs[0].at[0] = array;
    return EBB_OK;
}

EBB_OWN_FRAME static ebb_status declare(reader *self, pd_block *block, ebb_bytes bytes) {
    ebb_pb_message desc;
    EBB_TRY(ebb_pb_scan(bytes, &variable_layout, &desc, self->error));
    const ebb_bytes name = desc.fields[VARIABLE_NAME].bytes;
    const bool persists = desc.fields[VARIABLE_PERSISTS].number;
    if (ebb_table_find(&self->variables, block, name)) {
        return EBB_FAIL(self->error, EBB_ERROR_MODEL, "'%.*s' is declared twice", EBB_QUOTE(name));
    }
    if (persists && block->owner && find_variable(self, block, name)) {
        return EBB_OK; /* a body may repeat a weight's declaration */
    }
    pd_variable *variable =
        ebb_table_add(&self->variables, block, name, sizeof *variable, self->error);
    if (!variable || !(variable->name = text_of(self, name))) {
        return EBB_ERROR_MEMORY;
    }
    bool is_tensor = false;
    EBB_TRY(read_type(self, desc.fields[VARIABLE_TYPE].bytes, &variable->type, &is_tensor));
    if (persists && is_tensor && !block->owner) {
        pd_add_weight(self->program, variable);
    }
    return variable->type.is_array ? create_array(self, block, variable) : EBB_OK;
}

/* ---- Operands ---- */

static ebb_status resolve(const reader *self, const pd_block *block, const ebb_pb_message *message,
                          uint32_t field, pd_slot *out_slot) {
    EBB_TRY(pd_allocate_slot(self->program, message->fields[field].count, out_slot));
    pd_variable **next = out_slot->at;
    ebb_pb_cursor names = ebb_pb_each(message, field);
    for (ebb_bytes name; ebb_pb_next(&names, &name); next++) {
        if (!(*next = find_variable(self, block, name))) {
            return EBB_FAIL(self->error, EBB_ERROR_MODEL, "'%.*s' is not declared",
                            EBB_QUOTE(name));
        }
    }
    return EBB_OK;
}

/* The slot or attribute of that name, or an empty message. */
static ebb_status find_named(const reader *self, const ebb_pb_message *op, uint32_t field,
                             ebb_bytes name, ebb_pb_message *out_found) {
    const ebb_pb_layout *layout = field == OP_ATTRIBUTE ? &attribute_layout : &slot_layout;
    ebb_pb_cursor each = ebb_pb_each(op, field);
    for (ebb_bytes bytes; ebb_pb_next(&each, &bytes);) {
        EBB_TRY(ebb_pb_scan(bytes, layout, out_found, self->error));
        if (ebb_bytes_equal(out_found->fields[NAME].bytes, name)) {
            return EBB_OK;
        }
    }
    *out_found = (ebb_pb_message){.layout = layout};
    return EBB_OK;
}

static pd_attribute *computed_attribute(const pd_op *op, ebb_bytes name) {
    pd_attribute *attribute = op->attributes;
    while (attribute && !(attribute->is_computed && ebb_bytes_are(name, attribute->name))) {
        attribute = attribute->next;
    }
    return attribute;
}

/* An attribute whose value is a variable counts as an input. */
static ebb_status read_slot(const reader *self, const ebb_pb_message *desc, const pd_op *op,
                            uint32_t field, ebb_bytes names, pd_slot *out_slot) {
    for (ebb_bytes name; out_slot->count == 0 && pd_take_name(&names, '|', &name);) {
        pd_attribute *attribute = field == OP_INPUT ? computed_attribute(op, name) : NULL;
        ebb_pb_message found;
        EBB_TRY(find_named(self, desc, attribute ? OP_ATTRIBUTE : field, name, &found));
        const uint32_t listed = found.fields[VARIABLE].count ? VARIABLE : VARIABLES;
        EBB_TRY(resolve(self, op->block, &found, attribute ? listed : SLOT_ARGUMENT, out_slot));
    }
    return EBB_OK;
}

static ebb_status read_slots(const reader *self, const ebb_pb_message *desc, const pd_op *op,
                             uint32_t field, const char *row, pd_slot *out_slots) {
    ebb_bytes rest = ebb_bytes_of(row);
    for (ebb_bytes names; pd_take_name(&rest, ' ', &names);) {
        EBB_TRY(read_slot(self, desc, op, field, names, out_slots++));
    }
    return EBB_OK;
}

/* ---- Attributes ---- */

static ebb_number number_of(ebb_pb_kind kind, uint64_t bits) {
    const union {
        uint64_t bits;
        float single;
        double real;
    } value = {bits};
    return kind == EBB_PB_VARINT
               ? ebb_number_of_integer((int64_t)bits)
               : ebb_number_of_real(kind == EBB_PB_FIXED32 ? value.single : value.real);
}

static ebb_status read_scalars(const reader *self, ebb_pb_cursor scalars, ebb_number *numbers) {
    for (ebb_bytes bytes; ebb_pb_next(&scalars, &bytes);) {
        ebb_pb_message scalar;
        EBB_TRY(ebb_pb_scan(bytes, &scalar_layout, &scalar, self->error));
        const ebb_pb_field *fields = scalar.fields;
        *numbers++ =
            fields[SCALAR_REAL].count
                ? number_of(EBB_PB_FIXED64, fields[SCALAR_REAL].number)
                : number_of(EBB_PB_VARINT, fields[SCALAR_INT].number | fields[SCALAR_BOOL].number);
    }
    return EBB_OK;
}

static ebb_status read_attribute(const reader *self, pd_op *op, ebb_bytes bytes) {
    ebb_pb_message desc;
    EBB_TRY(ebb_pb_scan(bytes, &attribute_layout, &desc, self->error));
    uint32_t field = INT;
    while (field <= SCALARS && !desc.fields[field].count) {
        field++;
    }
    if (field > SCALARS) {
        return EBB_OK; /* an empty list, or a call stack */
    }
    const ebb_pb_kind kind = attribute_layout.kinds[field];
    const size_t count = kind != EBB_PB_BYTES || field >= SCALAR ? desc.fields[field].count : 0;
    const char *name = text_of(self, desc.fields[NAME].bytes);
    pd_attribute *attribute = name ? pd_add_attribute(self->program, op, name, count) : NULL;
    if (!attribute || !(attribute->text = text_of(self, desc.fields[STRING].bytes))) {
        return EBB_ERROR_MEMORY;
    }
    attribute->is_computed = field == VARIABLE || field == VARIABLES;
    if (field >= SCALAR) {
        return read_scalars(self, ebb_pb_each(&desc, field), attribute->numbers);
    }
    if (count) { /* the raw numbers fill the first half of the room, and are spread out backwards */
        ebb_pb_copy_numbers(&desc, field, sizeof(uint64_t), attribute->numbers);
    }
    for (size_t i = count; i-- > 0;) {
        uint64_t bits = 0;
        memcpy(&bits, (const char *)attribute->numbers + i * sizeof bits, sizeof bits);
        attribute->numbers[i] = number_of(kind, bits);
    }
    return EBB_OK;
}

/* ---- Ops and blocks ---- */

static ebb_status read_integer(const reader *self, const ebb_pb_message *desc, const char *name,
                               uint32_t field, int64_t *out_integer) {
    ebb_pb_message attribute;
    EBB_TRY(find_named(self, desc, OP_ATTRIBUTE, ebb_bytes_of(name), &attribute));
    *out_integer = (int64_t)attribute.fields[field].number;
    return EBB_OK;
}

static ebb_status read_port(const reader *self, const ebb_pb_message *desc, pd_block *block,
                            bool is_feed) {
    pd_program *program = self->program;
    pd_slot slot = {0};
    int64_t position = 0;
    EBB_TRY(read_slots(self, desc, &(pd_op){.block = block}, is_feed ? OP_OUTPUT : OP_INPUT,
                       is_feed ? "Out" : "X", &slot));
    EBB_TRY(read_integer(self, desc, "col", INT, &position));
    if (slot.count != 1 || block->owner) {
        return EBB_FAIL(self->error, EBB_ERROR_MODEL,
                        "it must name one variable of the main block");
    }
    return pd_add_port(program, is_feed ? &program->inputs : &program->outputs, slot.at[0]->name,
                       slot.at[0], position);
}

static ebb_status read_operands(const reader *self, const ebb_pb_message *desc, pd_op *op) {
    ebb_pb_cursor attributes = ebb_pb_each(desc, OP_ATTRIBUTE);
    for (ebb_bytes bytes; ebb_pb_next(&attributes, &bytes);) {
        EBB_TRY(read_attribute(self, op, bytes));
    }
    EBB_TRY(read_slots(self, desc, op, OP_INPUT, op->kind->inputs, op->inputs));
    return read_slots(self, desc, op, OP_OUTPUT, op->kind->outputs, op->outputs);
}

/* `out_body` gets the index of its block, if it has one. */
EBB_OWN_FRAME static ebb_status read_op(const reader *self, pd_block *block, ebb_bytes bytes,
                                        int64_t *out_body) {
    ebb_pb_message desc;
    EBB_TRY(ebb_pb_scan(bytes, &op_layout, &desc, self->error));
    EBB_TRY(pd_check_count(self->program, desc.fields[OP_ATTRIBUTE].count, EBB_MAX_ATTRIBUTES,
                           "attributes of one op"));
    const char *type = text_of(self, desc.fields[OP_TYPE].bytes);
    if (!type) {
        return EBB_ERROR_MEMORY;
    }
    ebb_status status = EBB_OK;
    if (strcmp(type, "feed") == 0 || strcmp(type, "fetch") == 0) {
        status = read_port(self, &desc, block, strcmp(type, "feed") == 0);
    } else if (!pd_add_op(self->program, block, type)) {
        return self->error->status;
    } else if (block->last->kind) {
        status = read_operands(self, &desc, block->last);
    }
    if (status == EBB_OK &&
        (strcmp(type, "while") == 0 || strcmp(type, "conditional_block") == 0)) {
        status = read_integer(self, &desc, "sub_block", BLOCK, out_body);
    }
    if (status != EBB_OK) {
        ebb_error_prefix(self->error, "op %.80s", type);
    }
    return status;
}

static ebb_status read_block(reader *self, int64_t index, pd_block *block) {
    if (index < 0 || (uint64_t)index >= self->block_count || !self->blocks[index].data) {
        return EBB_FAIL(self->error, EBB_ERROR_MODEL,
                        "block %" PRId64 " is missing, or is used twice", index);
    }
    const ebb_bytes desc = self->blocks[index];
    self->blocks[index] = (ebb_bytes){0};
    ebb_pb_cursor each;
    EBB_TRY(ebb_pb_find_each(desc, &block_layout, BLOCK_VARIABLE, &each, self->error));
    for (ebb_bytes bytes; ebb_pb_next(&each, &bytes);) {
        EBB_TRY(declare(self, block, bytes));
    }
    EBB_TRY(ebb_pb_find_each(desc, &block_layout, BLOCK_OP, &each, self->error));
    for (ebb_bytes bytes; ebb_pb_next(&each, &bytes);) {
        int64_t body_index = INT64_MIN;
        EBB_TRY(read_op(self, block, bytes, &body_index));
        if (body_index != INT64_MIN) {
            pd_block *body = pd_add_body(self->program, block->last, 0);
            EBB_TRY(body ? read_block(self, body_index, body) : self->error->status);
        }
    }
    return EBB_OK;
}

ebb_status pd_read_legacy(pd_program *program, ebb_bytes graph) {
    ebb_error *error = program->error;
    ebb_pb_message desc;
    ebb_pb_message version;
    if (ebb_pb_scan(graph, &program_layout, &desc, error) != EBB_OK) {
        return desc.cut_short ? EBB_FAIL(error, EBB_ERROR_MODEL,
                                         "the graph is truncated: it ends after %zu bytes; "
                                         "download or copy it again",
                                         graph.size)
                              : EBB_ERROR_MODEL;
    }
    EBB_TRY(ebb_pb_scan(desc.fields[PROGRAM_VERSION].bytes, &version_layout, &version, error));
    program->version = (int64_t)version.fields[1].number;
    reader self = {program, error, .variables.region = program->region};
    if (!(self.blocks =
              pd_allocate(program, desc.fields[PROGRAM_BLOCK].count, sizeof *self.blocks))) {
        return EBB_ERROR_MEMORY;
    }
    ebb_pb_cursor blocks = ebb_pb_each(&desc, PROGRAM_BLOCK);
    for (ebb_bytes bytes; ebb_pb_next(&blocks, &bytes);) {
        self.blocks[self.block_count++] = bytes;
    }
    return read_block(&self, 0, &program->main);
}
