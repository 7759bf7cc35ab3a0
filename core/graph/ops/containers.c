/* The ops of sequences and optionals. Their rules serve only at load, on what all of a container's
 * elements have in common; a run checks the elements that it meets. */
#include "core/graph/containers.h"

#include "core/graph/ops/families.h"
#include "core/graph/ops/rules.h"

/* Without an input, `dtype` says what the container would hold. */
static ebb_status infer_element_type(const ebb_inference *inference, ebb_error *error) {
    (void)error;
    const int64_t declared = ebb_op_int(inference->op, "dtype");
    inference->outputs[0]->dtype = inference->input_count && inference->inputs[0]
                                       ? inference->inputs[0]->dtype
                                       : (ebb_dtype)ebb_clamp(declared, 0, INT32_MAX);
    return EBB_OK;
}

/* What the first `count` inputs share. A symbol would say that all elements have one size. */
static void share_shapes(const ebb_inference *inference, uint32_t count) {
    ebb_shape *shared = ebb_output_shape(inference);
    *shared = *ebb_input_shape(inference, 0);
    for (uint32_t i = 0; i < count; i++) {
        const ebb_shape *shape = ebb_input_shape(inference, i);
        shared->rank = shape->rank == shared->rank ? shape->rank : EBB_UNKNOWN;
        for (int32_t axis = 0; axis < shared->rank; axis++) {
            if (shape->dims[axis] < 0 || shape->dims[axis] != shared->dims[axis]) {
                shared->dims[axis] = EBB_UNKNOWN;
            }
        }
    }
}

static ebb_status infer_from_first(const ebb_inference *inference, ebb_error *error) {
    (void)error;
    if (inference->input_count && inference->inputs[0]) {
        share_shapes(inference, 1);
    }
    return EBB_OK;
}

static ebb_status infer_construct(const ebb_inference *inference, ebb_error *error) {
    (void)error;
    share_shapes(inference, inference->input_count);
    return EBB_OK;
}

static ebb_status infer_insert(const ebb_inference *inference, ebb_error *error) {
    (void)error;
    share_shapes(inference, 2);
    return EBB_OK;
}

static ebb_status infer_split(const ebb_inference *inference, ebb_error *error) {
    ebb_shape *part = ebb_output_shape(inference);
    share_shapes(inference, 1);
    int32_t axis = 0;
    EBB_TRY(ebb_read_axis(inference, part->rank, &axis, error));
    part->dims[axis] = inference->inputs[1] ? EBB_UNKNOWN : 1;
    if (!inference->inputs[1] && !ebb_op_int(inference->op, "keepdims")) {
        part->rank--;
        memmove(part->dims + axis, part->dims + axis + 1,
                (size_t)(part->rank - axis) * sizeof(int64_t));
    }
    return EBB_OK;
}

static ebb_status infer_concat(const ebb_inference *inference, ebb_error *error) {
    const ebb_shape *part = ebb_input_shape(inference, 0);
    ebb_shape *whole = ebb_output_shape(inference);
    const bool stacks = ebb_op_int(inference->op, "new_axis");
    int32_t axis = 0;
    EBB_TRY(ebb_set_rank(whole, part->rank + stacks, error));
    EBB_TRY(ebb_read_axis(inference, whole->rank, &axis, error));
    for (int32_t at = 0; at < whole->rank; at++) {
        if (at != axis) {
            whole->dims[at] = ebb_max(part->dims[at - (stacks && at > axis)], EBB_UNKNOWN);
        }
    }
    return EBB_OK;
}

#define CONTAINER (EBB_SCHEMA_CONTROL | EBB_SCHEMA_CONTAINER)
#define ANY_KIND (EBB_KIND_SEQUENCE | EBB_KIND_OPTIONAL)
#define DOES(what, ...)                                                                            \
    .data = &(const ebb_container_op) {                                                            \
        .action = EBB_CONTAINER_##what, __VA_ARGS__                                                \
    }
#define MAKES(what) DOES(what, .adds = EBB_KIND_SEQUENCE)
#define EDITS(what) DOES(what, .takes = EBB_KIND_SEQUENCE, .adds = EBB_KIND_SEQUENCE)
#define READS(what) DOES(what, .takes = EBB_KIND_SEQUENCE)

const ebb_schema ebb_container_schemas[] = {
    {EBB_OP("SequenceEmpty", "", 0, "*", infer_from_first), .flags = CONTAINER, MAKES(CONSTRUCT),
     .infer_types = infer_element_type,
     .attributes = EBB_ATTRIBUTES(EBB_INT("dtype", EBB_FLOAT32))},
    {EBB_OP("SequenceConstruct", "T", 1, "T", infer_construct),
     .flags = CONTAINER | EBB_SCHEMA_VARIADIC_INPUTS, MAKES(CONSTRUCT)},
    {EBB_OP("SplitToSequence", "TI", 1, "T", infer_split), .flags = CONTAINER, MAKES(SPLIT),
     .attributes = EBB_ATTRIBUTES(EBB_INT("axis", 0), EBB_INT("keepdims", 1))},
    {EBB_OP("SequenceInsert", "TTI", 2, "T", infer_insert), .flags = CONTAINER, EDITS(INSERT)},
    {EBB_OP("SequenceErase", "TI", 1, "T", infer_from_first), .flags = CONTAINER, EDITS(ERASE)},
    {EBB_OP("SequenceAt", "TI", 2, "T", infer_from_first), .flags = CONTAINER, READS(AT)},
    {EBB_OP("SequenceLength", "T", 1, "l", ebb_infer_scalar), .flags = CONTAINER, READS(LENGTH)},
    {EBB_OP("ConcatFromSequence", "T", 1, "T", infer_concat), .flags = CONTAINER, READS(CONCAT),
     .attributes = EBB_ATTRIBUTES(EBB_MUST_HAVE("axis", INT), EBB_INT("new_axis", 0))},
    {EBB_OP("Optional", "T", 0, "*", infer_from_first), .flags = CONTAINER,
     DOES(PASS_ON, .ignores = EBB_KIND_SEQUENCE, .keeps = ANY_KIND, .adds = EBB_KIND_OPTIONAL),
     .infer_types = infer_element_type,
     .attributes = EBB_ATTRIBUTES(EBB_MAY_HAVE("dtype", INT), EBB_MAY_HAVE("of_sequence", INT))},
    {EBB_OP("OptionalHasElement", "T", 0, "b", ebb_infer_scalar), .flags = CONTAINER,
     DOES(HAS_ELEMENT, .ignores = ANY_KIND)},
    {EBB_OP("OptionalGetElement", "T", 1, "T", infer_from_first), .flags = CONTAINER,
     DOES(GET_ELEMENT, .ignores = ANY_KIND, .keeps = EBB_KIND_SEQUENCE)},
    {EBB_OP("PassOn", "T", 1, "T", infer_from_first), .domain = EBB_DOMAIN, .flags = CONTAINER,
     DOES(PASS_ON, .ignores = ANY_KIND, .keeps = ANY_KIND)},
    {0},
};
