/* What translations make the IR with.
 *
 * The first failure sticks. After it every call does nothing, and gives zeros or a stand-in scalar,
 * never NULL. So a translation nests its calls like a formula and checks none of them.
 *
 * Each node is verified as it is made, so a value's type is known, and nearly always its rank. */
#ifndef EBB_FORMATS_PADDLE_BUILDER_H
#define EBB_FORMATS_PADDLE_BUILDER_H

#include "formats/paddle/ops.h"

/* A graph while it is built. */
typedef struct pd_scope {
    ebb_graph *graph;
    struct pd_scope *parent;
    struct pd_capture *captures;
    size_t capture_count;
} pd_scope;

struct pd_builder {
    const pd_program *program;
    ebb_module *module;
    ebb_error *error;
    ebb_status status;
    bool blamed; /* the message names the op */
    pd_scope *scope;
    ebb_table bindings; /* what a variable, or an outer value, is in a scope */
    const pd_op *op;
    uint32_t nodes_for_op;
    bool missed_rank;  /* the failure is that pd_rank did not know one */
    bool trusts_ranks; /* so on its second try, the op's operands get their declared ranks */
    ebb_value stand_in;
};

/* A short list of integers that is known at load. */
typedef struct pd_list {
    int32_t count;
    int64_t at[2 * EBB_MAX_RANK];
} pd_list;

/* ---- Failing ---- */

#define PD_FAIL(self, code, ...)                                                                   \
    ((self)->status =                                                                              \
         (self)->status ? (self)->status : ebb_error_set((self)->error, (code), __VA_ARGS__))
#define PD_REFUSE(self, ...) PD_FAIL((self), EBB_ERROR_MODEL, __VA_ARGS__)
#define PD_DECLINE(self, ...) PD_FAIL((self), EBB_ERROR_UNSUPPORTED, __VA_ARGS__)

/* Zeroed scratch memory. This one does give NULL after a failure. */
void *pd_scratch(pd_builder *self, size_t count, size_t size);

/* ---- Nodes (emit.c) ---- */

#define PD_INT(key, value)                                                                         \
    {                                                                                              \
        .kind = EBB_ATTRIBUTE_INT, .name = (key), .ints = &(const int64_t) {                       \
            (value)                                                                                \
        }                                                                                          \
    }
#define PD_FLOAT(key, value)                                                                       \
    {                                                                                              \
        .kind = EBB_ATTRIBUTE_FLOAT, .name = (key), .floats = &(const float) {                     \
            (float)(value)                                                                         \
        }                                                                                          \
    }
#define PD_STRING(key, value)                                                                      \
    { .kind = EBB_ATTRIBUTE_STRING, .name = (key), .string = (value) }
/* Left out if the pd_list is empty. */
#define PD_INTS(key, list)                                                                         \
    { .kind = EBB_ATTRIBUTE_INTS, .name = (key), .count = (list).count, .ints = (list).at }
/* A NULL key ends the list early. */
#define PD_WITH(...) ((const ebb_attribute[]){__VA_ARGS__, {0}})

/* An array of values and its length, as two arguments. */
#define PD_VALUES(...)                                                                             \
    (ebb_value *[]){__VA_ARGS__}, sizeof((ebb_value *[]){__VA_ARGS__}) / sizeof(ebb_value *)

/* A node that is not verified, nor in the graph, until it is finished. `op` may start with "ebb.",
 * and `attributes` may be NULL. NULL after a failure. */
ebb_node *pd_start_node(pd_builder *self, const char *op, const ebb_attribute *attributes,
                        ebb_value *const *inputs, size_t input_count, size_t output_count);
void pd_finish_node(pd_builder *self, ebb_node *node);
ebb_node *pd_node(pd_builder *self, const char *op, const ebb_attribute *attributes,
                  ebb_value *const *inputs, size_t input_count, size_t output_count);
ebb_value *pd_result(pd_builder *self, const ebb_node *node, size_t index);

/* The only result of a new node. */
ebb_value *pd_apply(pd_builder *self, const char *op, const ebb_attribute *attributes,
                    ebb_value *const *inputs, size_t input_count);
#define PD_OP(self, op, ...) pd_apply((self), (op), NULL, PD_VALUES(__VA_ARGS__))
#define PD_OP_WITH(self, op, attributes, ...)                                                      \
    pd_apply((self), (op), (attributes), PD_VALUES(__VA_ARGS__))

/* With no type, for a graph's input. */
ebb_value *pd_new_value(pd_builder *self, const char *name);

/* `shape` is known, and has as many elements as `numbers`. */
ebb_value *pd_constant(pd_builder *self, ebb_dtype dtype, const ebb_shape *shape,
                       const ebb_number *numbers);
ebb_value *pd_scalar(pd_builder *self, ebb_dtype dtype, double value);
ebb_value *pd_constant_list(pd_builder *self, const pd_list *list);
#define PD_LIST(...)                                                                               \
    (&(const pd_list){sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t), {__VA_ARGS__}})
#define PD_CONSTANTS(self, ...) pd_constant_list((self), PD_LIST(__VA_ARGS__))

/* ---- Common formulas (formulas.c). They make no node where none is needed. ---- */

/* If it is not known, the op is translated again with its operands' declared ranks. */
int32_t pd_rank(pd_builder *self, const ebb_value *value);
/* From 0, for an axis that may count from the end. */
int32_t pd_axis(pd_builder *self, int64_t axis, int32_t rank);

/* Floats win over integers, and then the wider type. */
ebb_dtype pd_promoted(ebb_dtype left, ebb_dtype right);
ebb_value *pd_cast(pd_builder *self, ebb_value *value, ebb_dtype dtype);
/* op(value, number), with the number in the value's type. */
ebb_value *pd_with_number(pd_builder *self, const char *op, ebb_value *value, double number);
ebb_value *pd_reshape(pd_builder *self, ebb_value *value, ebb_value *target);
#define PD_RESHAPE(self, value, ...) pd_reshape((self), (value), PD_CONSTANTS((self), __VA_ARGS__))
/* As a scalar, or flattened to a list: `rank` is 0 or 1. */
ebb_value *pd_at_rank(pd_builder *self, ebb_value *value, int32_t rank);
/* The same tensor, of a rank that is known at load. A run in which it has another fails. */
ebb_value *pd_assert_rank(pd_builder *self, ebb_value *value, int32_t rank);
ebb_value *pd_unsqueeze(pd_builder *self, ebb_value *value, int64_t axis);
ebb_value *pd_transpose(pd_builder *self, ebb_value *value, const pd_list *order);
ebb_value *pd_move_axis(pd_builder *self, ebb_value *value, int32_t from, int32_t to);
ebb_value *pd_concat(pd_builder *self, int64_t axis, ebb_value *const *values, size_t count);
#define PD_CONCAT(self, axis, ...) pd_concat((self), (axis), PD_VALUES(__VA_ARGS__))
ebb_value *pd_slice(pd_builder *self, ebb_value *value, int64_t axis, int64_t start, int64_t end);
ebb_value *pd_gather(pd_builder *self, ebb_value *value, int64_t axis, ebb_value *indices);
/* Its dims from `start` up to `end`, as a list. */
ebb_value *pd_dims(pd_builder *self, ebb_value *value, int64_t start, int64_t end);
/* 0, 1 and so on up to `count`, which is an int64 of one element. */
ebb_value *pd_count_to(pd_builder *self, ebb_value *count);
ebb_value *pd_reduce(pd_builder *self, const char *op, ebb_value *value, int64_t axis, bool keep);

/* ---- The op at hand (operands.c). Operands go by their place in its row. ---- */

#define PD_NO_OPERAND (PD_MOST_INPUTS - 1) /* no row is this long */

static inline size_t pd_length(const pd_builder *self, size_t operand) {
    return self->op->inputs[operand].count;
}

/* For an op that Paddle 2 replaced by one whose name ends in "_v2". */
static inline bool pd_is_from_paddle_1(const pd_builder *self) {
    return !self->program->is_pir && !strstr(self->op->type, "_v2");
}

ebb_value *pd_member(pd_builder *self, size_t operand, size_t index);
ebb_value *pd_input(pd_builder *self, size_t operand);
/* NULL if it is left out. */
ebb_value *pd_optional(pd_builder *self, size_t operand);
/* All of a list, in an array that may be changed. NULL after a failure. */
ebb_value **pd_members(pd_builder *self, size_t operand);

/* NULL if it has none of them. */
const pd_attribute *pd_attribute_named(pd_builder *self, const char *names);
int64_t pd_int(pd_builder *self, const char *names, int64_t otherwise);
double pd_real(pd_builder *self, const char *names, double otherwise);
const char *pd_text(pd_builder *self, const char *names, const char *otherwise);
bool pd_text_is(pd_builder *self, const char *names, const char *text);
pd_list pd_ints(pd_builder *self, const char *names);
ebb_dtype pd_dtype(pd_builder *self, const char *names, ebb_dtype otherwise);
/* A list of float32. */
ebb_value *pd_floats(pd_builder *self, const char *names);

/* Settings are attributes in one generation and operands in the other. These read the operand if it
 * is there, and otherwise the attribute: as an int64 list, as a scalar, or as what must be known at
 * load. */
ebb_value *pd_list_setting(pd_builder *self, size_t operand, const char *names);
ebb_value *pd_scalar_setting(pd_builder *self, size_t operand, const char *names, ebb_dtype dtype,
                             double otherwise);
pd_list pd_fixed_list(pd_builder *self, size_t operand, const char *names);
double pd_fixed_number(pd_builder *self, size_t operand, const char *names, double otherwise);

/* False if its values are not known at load. */
bool pd_read_list(const ebb_value *value, pd_list *out_list);

/* The declared type of the op's first result. */
const pd_type *pd_result_type(pd_builder *self);
bool pd_is_wanted(const pd_builder *self, size_t result);
void pd_give(pd_builder *self, size_t result, ebb_value *value);
void pd_give_member(pd_builder *self, size_t result, size_t index, ebb_value *value);

/* Whether its layout has the channels last. The other two convert for such an op only. */
bool pd_has_channels_last(pd_builder *self);
ebb_value *pd_channels_first(pd_builder *self, ebb_value *value);
ebb_value *pd_channels_back(pd_builder *self, ebb_value *value);

/* ---- Variables and bodies (scope.c) ---- */

/* As it was last written, or NULL if it never was. */
ebb_value *pd_look_up(pd_builder *self, const pd_variable *variable);
/* The same, but it fails if there is none. */
ebb_value *pd_read(pd_builder *self, const pd_variable *variable);
void pd_bind(pd_builder *self, const pd_variable *variable, ebb_value *value);

/* Starts a body, in which nodes go until it is left. NULL after a failure. */
pd_scope *pd_enter(pd_builder *self);
void pd_leave(pd_builder *self, const pd_scope *body);

/* An If over two bodies that have been left. Each variable gets what it is in the one that runs. */
void pd_join(pd_builder *self, ebb_value *condition, pd_scope *const bodies[2], pd_slot variables);
/* A Loop of the block, for as long as `condition` holds. */
void pd_repeat(pd_builder *self, const pd_variable *condition, const pd_block *block,
               pd_slot carried);

/* ---- build.c ---- */

/* Takes back the nodes that came after `last`, which may be NULL, in the scope's graph. */
void pd_discard_nodes(const pd_scope *scope, const ebb_node *last);

void pd_translate_block(pd_builder *self, const pd_block *block);

#endif
