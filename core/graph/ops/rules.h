/* What shape rules share. A dim is "known" if it is not negative. Every check here passes when
 * too little is known to tell, so a rule needs no separate path for load. `what` names an operand
 * or attribute in messages. */
#ifndef EBB_CORE_GRAPH_OPS_RULES_H
#define EBB_CORE_GRAPH_OPS_RULES_H

#include "core/base/checked.h"
#include "core/graph/schema.h"

#define EBB_MAX_DIM ((int64_t)EBB_MAX_BYTES)
#define EBB_REFUSE(error, ...) EBB_FAIL((error), EBB_ERROR_INPUT, __VA_ARGS__)

static inline const ebb_shape *ebb_input_shape(const ebb_inference *inference, uint32_t index) {
    return &inference->inputs[index]->shape;
}

static inline ebb_shape *ebb_output_shape(const ebb_inference *inference) {
    return &inference->outputs[0]->shape;
}

/* NULL if the node leaves it out. */
static inline ebb_tensor *ebb_optional_output(const ebb_inference *inference, uint32_t index) {
    return index < inference->output_count ? inference->outputs[index] : NULL;
}

static inline void ebb_set_optional_shape(const ebb_inference *inference, uint32_t index,
                                          const ebb_shape *shape) {
    if (ebb_optional_output(inference, index)) {
        inference->outputs[index]->shape = *shape;
    }
}

/* ---- Whole rules ---- */

/* Output 0 has the shape of input 0. */
ebb_status ebb_infer_same_shape(const ebb_inference *inference, ebb_error *error);
/* The same, for an op that works along the axis that its `axis` attribute names. */
ebb_status ebb_infer_along_axis(const ebb_inference *inference, ebb_error *error);
ebb_status ebb_infer_scalar(const ebb_inference *inference, ebb_error *error);
/* For types: ebb_set_output_type, by the attribute `dtype`. */
ebb_status ebb_infer_stated_dtype(const ebb_inference *inference, ebb_error *error);

/* ---- Dims ---- */

static inline int64_t ebb_min(int64_t left, int64_t right) {
    return left < right ? left : right;
}

static inline int64_t ebb_max(int64_t left, int64_t right) {
    return left > right ? left : right;
}

static inline int64_t ebb_clamp(int64_t value, int64_t least, int64_t most) {
    return ebb_min(ebb_max(value, least), most);
}

/* For a divisor above 0. */
static inline int64_t ebb_floor_divide(int64_t dividend, int64_t divisor) {
    return dividend / divisor - (dividend % divisor < 0);
}

/* For two dims that must be equal: false if they cannot be; else `dim` gets the better known. */
bool ebb_merge_dim(int64_t *dim, int64_t other);

/* floor((dim * scale + offset) / divisor), as a number or a symbol, for a scale of 0 or more and a
 * divisor above 0. Refuses a result that is negative or above EBB_MAX_DIM. */
EBB_MUST_CHECK ebb_status ebb_map_dim(const ebb_inference *inference, int64_t dim, int64_t scale,
                                      int64_t offset, int64_t divisor, int64_t *out_dim,
                                      ebb_error *error);

/* The product of some dims, divided by `divisor` (above 0) and rounded down. */
EBB_MUST_CHECK ebb_status ebb_multiply_dims(const ebb_inference *inference, const int64_t *dims,
                                            int32_t count, int64_t divisor, int64_t *out_dim,
                                            ebb_error *error);

/* ---- Shapes ---- */

static inline void ebb_append_dim(ebb_shape *shape, int64_t dim) {
    shape->dims[shape->rank++] = dim;
}

/* Gives it that rank, which may be EBB_UNKNOWN, and unknown dims. Refuses a rank past the limit. */
EBB_MUST_CHECK ebb_status ebb_set_rank(ebb_shape *shape, int64_t rank, ebb_error *error);

EBB_MUST_CHECK ebb_status ebb_require_rank(const ebb_shape *shape, const char *what, int32_t least,
                                           int32_t most, ebb_error *error);

/* Input `index`, unless it is absent, must have that shape, which learns from it. */
EBB_MUST_CHECK ebb_status ebb_require_shape(const ebb_inference *inference, uint32_t index,
                                            const char *what, ebb_shape *shape, ebb_error *error);
/* The same, for a vector of that length. */
EBB_MUST_CHECK ebb_status ebb_require_vector(const ebb_inference *inference, uint32_t index,
                                             const char *what, int64_t length, ebb_error *error);
/* The same, for one element at any rank. */
EBB_MUST_CHECK ebb_status ebb_require_single(const ebb_inference *inference, uint32_t index,
                                             const char *what, ebb_error *error);
/* The same, for a shape that broadcasts to `target` without enlarging it. */
EBB_MUST_CHECK ebb_status ebb_require_broadcast_to(const ebb_inference *inference, uint32_t index,
                                                   const char *what, const ebb_shape *target,
                                                   ebb_error *error);

/* Broadcasts the two against each other, into `shape`. */
EBB_MUST_CHECK ebb_status ebb_broadcast(ebb_shape *shape, const ebb_shape *other, ebb_error *error);

/* ---- Attributes, and inputs that a rule reads ---- */

/* An int attribute that must be 0 or 1, so that no two backends read it differently. */
EBB_MUST_CHECK ebb_status ebb_read_flag(const ebb_inference *inference, const char *name,
                                        bool *out_flag, ebb_error *error);

/* Gives output 0 the type that an int attribute names or, without one, that of input 0. */
EBB_MUST_CHECK ebb_status ebb_set_output_type(const ebb_inference *inference, const char *name,
                                              ebb_error *error);

/* The `axis` attribute, from 0 to rank - 1. */
EBB_MUST_CHECK ebb_status ebb_read_axis(const ebb_inference *inference, int32_t rank,
                                        int32_t *out_axis, ebb_error *error);

/* Integers with at most two for each axis: a shape, axes, pads. An absent list is known to be
 * empty. */
typedef struct ebb_list {
    const char *what;
    bool given;
    bool known;    /* the values are; if not, they are all EBB_UNKNOWN */
    int32_t count; /* or EBB_UNKNOWN */
    int64_t values[2 * EBB_MAX_RANK];
} ebb_list;

/* From a host input. A scalar counts as a list of one. */
EBB_MUST_CHECK ebb_status ebb_read_input_list(const ebb_inference *inference, uint32_t index,
                                              const char *what, ebb_list *out_list,
                                              ebb_error *error);
EBB_MUST_CHECK ebb_status ebb_read_attribute_list(const ebb_inference *inference, const char *name,
                                                  ebb_list *out_list, ebb_error *error);
/* From a host input that lists dims. The rank is unknown if the list's length is. */
EBB_MUST_CHECK ebb_status ebb_read_input_shape(const ebb_inference *inference, uint32_t index,
                                               ebb_shape *out_shape, ebb_error *error);
/* The same, from the attribute `shape`. */
EBB_MUST_CHECK ebb_status ebb_read_attribute_shape(const ebb_inference *inference,
                                                   ebb_shape *out_shape, ebb_error *error);

/* `count` may be negative, for unknown. */
EBB_MUST_CHECK ebb_status ebb_require_count(const ebb_list *list, int32_t count, ebb_error *error);
EBB_MUST_CHECK ebb_status ebb_require_range(const ebb_list *list, int64_t least, int64_t most,
                                            ebb_error *error);
bool ebb_list_has(const ebb_list *list, int64_t value);
ebb_text ebb_list_text(const ebb_list *list); /* "[1, -1]" */

/* Makes each axis count from the front, and refuses one that is out of range or repeated. */
EBB_MUST_CHECK ebb_status ebb_resolve_axes(ebb_list *axes, int32_t rank, ebb_error *error);
/* If the list is absent, makes it the first `count` axes. `count` may be EBB_UNKNOWN. */
void ebb_default_axes(ebb_list *axes, int32_t count);
/* Makes unknown each dim that resolved `axes` name, or may name. */
void ebb_forget_axes(ebb_shape *shape, const ebb_list *axes);

#endif
