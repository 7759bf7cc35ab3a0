/* From variables to SSA. A body captures an outer value when it first reads it, and what it writes
 * comes out through its If or Loop. */
#include "core/graph/control.h"
#include "formats/paddle/builder.h"

typedef struct pd_capture {
    ebb_value *outer;
    ebb_value *inner;
    struct pd_capture *next;
} pd_capture;

static ebb_bytes key_of(const pd_scope *scope) {
    return (ebb_bytes){(const uint8_t *)&scope->graph, sizeof(ebb_graph *)};
}

static ebb_value *bound_in(const pd_builder *self, const pd_scope *scope, const void *owner) {
    ebb_value *const *binding = ebb_table_find(&self->bindings, owner, key_of(scope));
    return binding ? *binding : NULL;
}

static void bind_in(pd_builder *self, const pd_scope *scope, const void *owner, ebb_value *value) {
    if (self->status) {
        return;
    }
    ebb_value **binding = ebb_table_find(&self->bindings, owner, key_of(scope));
    binding = binding
                  ? binding
                  : ebb_table_add(&self->bindings, owner, key_of(scope), sizeof value, self->error);
    if (binding) {
        *binding = value;
    } else {
        self->status = EBB_ERROR_MEMORY;
    }
}

void pd_bind(pd_builder *self, const pd_variable *variable, ebb_value *value) {
    bind_in(self, self->scope, variable, value);
}

/* An input of a body that stands for `outer`. */
static ebb_value *input_like(pd_builder *self, const ebb_value *outer, bool keeps_shape) {
    ebb_value *inner = pd_new_value(self, outer->name);
    if (!self->status) {
        inner->kind = outer->kind;
        inner->tensor.dtype = outer->tensor.dtype;
        inner->tensor.shape = keeps_shape ? outer->tensor.shape : inner->tensor.shape;
    }
    return inner;
}

static ebb_value *capture(pd_builder *self, pd_scope *scope, ebb_value *outer) {
    ebb_value *inner = outer->constant ? outer : bound_in(self, scope, outer);
    pd_capture *entry = inner ? NULL : pd_scratch(self, 1, sizeof *entry);
    if (!entry) {
        return inner ? inner : &self->stand_in;
    }
    *entry = (pd_capture){outer, input_like(self, outer, true), scope->captures};
    scope->captures = entry;
    scope->capture_count++;
    bind_in(self, scope, outer, entry->inner);
    return entry->inner;
}

static ebb_value *look_up_in(pd_builder *self, pd_scope *scope, const pd_variable *variable) {
    ebb_value *value = bound_in(self, scope, variable);
    if (value || !scope->parent) {
        return value ? value : variable->weight;
    }
    value = look_up_in(self, scope->parent, variable);
    return value ? capture(self, scope, value) : NULL;
}

ebb_value *pd_look_up(pd_builder *self, const pd_variable *variable) {
    return self->status ? &self->stand_in : look_up_in(self, self->scope, variable);
}

ebb_value *pd_read(pd_builder *self, const pd_variable *variable) {
    ebb_value *value = pd_look_up(self, variable);
    if (!value) {
        PD_REFUSE(self, "'%.160s' is read, but no op has given it as a supported result",
                  variable->name);
        return &self->stand_in;
    }
    const ebb_shape *declared = &variable->type.shape;
    if (!self->trusts_ranks || value->kind != EBB_KIND_TENSOR || value->tensor.shape.rank >= 0) {
        return value;
    }
    return ebb_shape_equal(declared, &(ebb_shape){1, {1}})
               ? PD_RESHAPE(self, value, 1)
               : pd_assert_rank(self, value, declared->rank);
}

/* ---- Bodies ---- */

pd_scope *pd_enter(pd_builder *self) {
    pd_scope *body = pd_scratch(self, 1, sizeof *body);
    if (body && !(body->graph = ebb_graph_create(self->module, self->scope->graph, self->error))) {
        self->status = self->error->status;
    }
    if (self->status || !body) {
        return NULL;
    }
    body->parent = self->scope;
    return self->scope = body;
}

void pd_leave(pd_builder *self, const pd_scope *body) {
    self->scope = body ? body->parent : self->scope;
}

/* A value of that type for a way through the graph on which the variable has none, or has one of
 * another type. `value` may be NULL. */
static ebb_value *conform(pd_builder *self, ebb_value *value, const pd_type *type) {
    if (value && (value->kind == EBB_KIND_SEQUENCE) == type->is_array) {
        return type->is_array ? value : pd_cast(self, value, type->dtype);
    }
    if (type->is_array) {
        return pd_apply(self, "SequenceEmpty", PD_WITH(PD_INT("dtype", type->dtype)), NULL, 0);
    }
    return pd_constant(self, type->dtype,
                       &(ebb_shape){.rank = type->shape.rank < 0 ? 0 : type->shape.rank},
                       &(ebb_number){0});
}

/* The type of those of the two that exist, if they agree; otherwise the declared one. */
static pd_type common_type(const pd_variable *variable, const ebb_value *one,
                           const ebb_value *other) {
    one = one ? one : other;
    other = other ? other : one;
    if (!one || one->kind != other->kind || one->tensor.dtype != other->tensor.dtype) {
        return variable->type;
    }
    return (pd_type){one->tensor.dtype, one->kind == EBB_KIND_SEQUENCE, one->tensor.shape};
}

static void close_body(pd_builder *self, const pd_scope *body, ebb_value *const *inputs,
                       size_t input_count, ebb_value *const *outputs, size_t output_count) {
    if (!self->status) {
        self->status = ebb_graph_set_inputs(body->graph, inputs, input_count, self->error);
    }
    if (!self->status) {
        self->status = ebb_graph_set_outputs(body->graph, outputs, output_count, self->error);
    }
}

static void finish_control(pd_builder *self, ebb_node *node, size_t capture_count,
                           pd_slot variables) {
    node->capture_count = (uint32_t)capture_count;
    pd_finish_node(self, node);
    for (size_t i = 0; i < variables.count; i++) {
        pd_bind(self, variables.at[i], pd_result(self, node, i));
    }
}

static void close_branches(pd_builder *self, pd_scope *const bodies[2], ebb_value **outer,
                           size_t capture_count, ebb_value *const *results, size_t result_count) {
    for (size_t side = 0; side < 2; side++) {
        ebb_value **inputs = pd_scratch(self, capture_count, sizeof *inputs);
        for (size_t i = 0; inputs && i < capture_count; i++) {
            inputs[i] = bound_in(self, bodies[side], outer[i]);
            inputs[i] = inputs[i] ? inputs[i] : input_like(self, outer[i], true);
        }
        close_body(self, bodies[side], inputs, capture_count, results + side * result_count,
                   result_count);
    }
}

void pd_join(pd_builder *self, ebb_value *condition, pd_scope *const bodies[2], pd_slot variables) {
    ebb_value **results = pd_scratch(self, 2 * variables.count, sizeof *results);
    if (!results || variables.count == 0) {
        return;
    }
    pd_scope *outside = self->scope;
    for (size_t i = 0; i < variables.count; i++) {
        ebb_value *found[] = {look_up_in(self, bodies[0], variables.at[i]),
                              look_up_in(self, bodies[1], variables.at[i])};
        const pd_type type = common_type(variables.at[i], found[0], found[1]);
        for (size_t side = 0; side < 2; side++) {
            self->scope = bodies[side];
            results[side * variables.count + i] = conform(self, found[side], &type);
        }
    }
    self->scope = outside;

    ebb_value **inputs =
        pd_scratch(self, 1 + bodies[0]->capture_count + bodies[1]->capture_count, sizeof *inputs);
    if (!inputs) {
        return;
    }
    size_t count = 0;
    inputs[count++] = pd_cast(self, condition, EBB_BOOL);
    for (size_t side = 0; side < 2; side++) {
        for (const pd_capture *at = bodies[side]->captures; at; at = at->next) {
            if (side == 0 || !bound_in(self, bodies[0], at->outer)) {
                inputs[count++] = at->outer;
            }
        }
    }
    close_branches(self, bodies, inputs + 1, count - 1, results, variables.count);
    ebb_node *node = pd_start_node(self, "If", NULL, inputs, count, variables.count);
    if (node) {
        node->bodies[0] = bodies[0]->graph;
        node->bodies[1] = bodies[1]->graph;
        finish_control(self, node, count - 1, variables);
    }
}

static ebb_value *condition_of(pd_builder *self, const pd_variable *condition) {
    return pd_at_rank(self, pd_cast(self, pd_read(self, condition), EBB_BOOL), 0);
}

/* `outer` and `inner` have the Loop's and its body's inputs, up to the captures. */
static void close_loop(pd_builder *self, const pd_scope *body, ebb_value *const *outer,
                       ebb_value *const *inner, ebb_value *const *results, pd_slot carried) {
    size_t count = EBB_LOOP_CARRIED + carried.count;
    ebb_value **all_outer = pd_scratch(self, count + body->capture_count, sizeof *all_outer);
    ebb_value **all_inner = pd_scratch(self, count + body->capture_count, sizeof *all_inner);
    if (!all_outer || !all_inner) {
        return;
    }
    memcpy((void *)all_outer, (const void *)outer, count * sizeof *outer);
    memcpy((void *)all_inner, (const void *)inner, count * sizeof *inner);
    for (const pd_capture *at = body->captures; at; at = at->next, count++) {
        all_outer[count] = at->outer;
        all_inner[count] = at->inner;
    }
    close_body(self, body, all_inner, count, results, 1 + carried.count);
    ebb_node *node = pd_start_node(self, "Loop", NULL, all_outer, count, carried.count);
    if (node) {
        node->bodies[0] = body->graph;
        finish_control(self, node, body->capture_count, carried);
    }
}

/* A Loop's values have no rank, but one that starts with a rank and keeps it on a trip always has
 * it. */
static void bind_carried(pd_builder *self, const pd_variable *variable, ebb_value *value,
                         const ebb_value *initial) {
    pd_bind(self, variable,
            variable->rank_varies ? value
                                  : pd_assert_rank(self, value, initial->tensor.shape.rank));
}

/* False if the body gave a value of another rank or type than it was built for, as in
 * `total = 0; total += x`. The variable then says so, for the next try. */
static bool is_as_assumed(pd_variable *variable, const ebb_value *initial, const ebb_value *next) {
    if (variable->type.is_array || !next || next->kind != EBB_KIND_TENSOR) {
        return true;
    }
    /* Python's `total = 0.0` starts as a float64, which the first trip narrows. */
    const bool narrows = !variable->was_retyped && variable->type.dtype == EBB_FLOAT64 &&
                         ebb_dtype_is_float(next->tensor.dtype);
    const ebb_dtype dtype =
        narrows ? next->tensor.dtype : pd_promoted(variable->type.dtype, next->tensor.dtype);
    variable->was_retyped = variable->was_retyped || dtype != variable->type.dtype;
    const int32_t rank = initial->tensor.shape.rank;
    const bool rank_varies =
        variable->rank_varies || (rank >= 0 && rank != next->tensor.shape.rank);
    const bool holds = dtype == variable->type.dtype && rank_varies == variable->rank_varies;
    variable->type.dtype = dtype;
    variable->rank_varies = rank_varies;
    return holds;
}

/* False if it has to be tried again. */
static bool try_loop(pd_builder *self, const pd_variable *condition, const pd_block *block,
                     pd_slot carried) {
    const size_t count = EBB_LOOP_CARRIED + carried.count;
    ebb_value **outer = pd_scratch(self, 3 * count, sizeof *outer);
    if (!outer) {
        return true;
    }
    ebb_value **inner = outer + count;
    ebb_value **results = inner + count;
    ebb_value **initial = outer + EBB_LOOP_CARRIED;
    outer[EBB_LOOP_CONDITION] = condition_of(self, condition);
    for (size_t i = 0; i < carried.count; i++) {
        initial[i] = conform(self, pd_look_up(self, carried.at[i]), &carried.at[i]->type);
    }
    const pd_scope *body = pd_enter(self);
    if (!body) {
        return true;
    }
    inner[EBB_LOOP_COUNT] = pd_new_value(self, "trip");
    inner[EBB_LOOP_CONDITION] = pd_new_value(self, "condition");
    for (size_t i = 0; i < carried.count; i++) {
        inner[EBB_LOOP_CARRIED + i] = input_like(self, initial[i], false);
        bind_carried(self, carried.at[i], inner[EBB_LOOP_CARRIED + i], initial[i]);
    }
    pd_translate_block(self, block);
    bool holds = true;
    for (size_t i = 0; i < carried.count && !self->status; i++) {
        ebb_value *next = pd_look_up(self, carried.at[i]);
        holds = is_as_assumed(carried.at[i], initial[i], next) && holds;
        results[1 + i] = conform(self, next, &carried.at[i]->type);
    }
    results[0] = condition_of(self, condition);
    pd_leave(self, body);
    if (!holds) {
        pd_discard_nodes(body, NULL);
        return false;
    }
    close_loop(self, body, outer, inner, results, carried);
    for (size_t i = 0; i < carried.count && !self->status; i++) {
        bind_carried(self, carried.at[i], pd_look_up(self, carried.at[i]), initial[i]);
    }
    return true;
}

/* It ends, since each try that fails gives up a rank or changes a type, which narrows only once. */
void pd_repeat(pd_builder *self, const pd_variable *condition, const pd_block *block,
               pd_slot carried) {
    const ebb_node *last = self->scope->graph->last;
    while (carried.count > 0 && !try_loop(self, condition, block, carried)) {
        pd_discard_nodes(self->scope, last);
    }
}
