#include "eager/assignment.h"

#include "eager/algebra.h"
#include "eager/tape.h"

enum { TARGET, VALUE, MASK, OPERANDS };

static ebb_status check(ebb_variable *const *operands, const ebb_snapshot *snapshots,
                        ebb_error *error) {
    static const char *const roles[OPERANDS] = {[VALUE] = "value", [MASK] = "mask"};
    const ebb_tensor *target = &operands[TARGET]->description;
    for (size_t i = VALUE; i < OPERANDS && operands[i]; i++) {
        const ebb_tensor *given = &operands[i]->description;
        const ebb_dtype dtype = i == MASK ? EBB_BOOL : target->dtype;
        if (given->dtype != dtype) {
            return EBB_FAIL(error, EBB_ERROR_INPUT, "the %s is %s, but must be %s", roles[i],
                            ebb_dtype_name(given->dtype), ebb_dtype_name(dtype));
        }
        if (!ebb_shape_broadcasts_to(&given->shape, &target->shape)) {
            return EBB_FAIL(
                error, EBB_ERROR_INPUT, "the %s has shape %s, which does not broadcast to shape %s",
                roles[i], ebb_shape_text(&given->shape).text, ebb_shape_text(&target->shape).text);
        }
    }
    ebb_storage *storage = operands[TARGET]->storage;
    pthread_mutex_lock(&storage->eager->lock);
    const bool shares_with_leaf = ebb_side_of(operands[TARGET])->leaf_count > 0;
    pthread_mutex_unlock(&storage->eager->lock);
    if (shares_with_leaf && snapshots[TARGET].history.record) {
        return EBB_FAIL(error, EBB_ERROR_INPUT,
                        "a leaf that requires a gradient, or a view of one, can be changed only "
                        "under no_grad");
    }
    if (operands[TARGET]->is_grad && snapshots[VALUE].history.record) {
        return EBB_FAIL(error, EBB_ERROR_INPUT,
                        "a gradient cannot be given a history: change it under no_grad");
    }
    return EBB_OK;
}

/* Where also broadcasts, keeps the target from becoming a leaf, and gives its old values a gradient
 * of zeros when the new ones have no history. */
static ebb_status assign(ebb_variable *const *operands, const ebb_snapshot *snapshots,
                         ebb_error *error) {
    EBB_TRY(check(operands, snapshots, error));
    ebb_variable *target = operands[TARGET];
    const ebb_edge history = snapshots[VALUE].history;
    if (!operands[MASK] &&
        ebb_shape_equal(&target->description.shape, &operands[VALUE]->description.shape) &&
        (history.record ? !ebb_record_is_leaf(history.record)
                        : !snapshots[TARGET].history.record)) {
        ebb_variable_overwrite(target, operands[VALUE], history);
        return EBB_OK;
    }
    ebb_algebra algebra = {ebb_session_of(target), error, .dtype = EBB_BOOL};
    ebb_variable *mask = operands[MASK] ? operands[MASK] : ebb_number(&algebra, 1);
    ebb_variable *merged = ebb_where(&algebra, mask, operands[VALUE], target);
    if (merged) {
        ebb_variable_overwrite(target, merged, merged->history);
    }
    return ebb_algebra_clear(&algebra);
}

ebb_status ebb_assign(ebb_variable *target, ebb_variable *mask, ebb_variable *value,
                      ebb_error *error) {
    ebb_variable *const operands[OPERANDS] = {target, value, mask};
    ebb_tensor values[OPERANDS] = {0};
    ebb_snapshot snapshots[OPERANDS] = {
        {.values = &values[0]}, {.values = &values[1]}, {.values = &values[2]}};
    ebb_status status =
        ebb_snapshots_take(ebb_session_of(target), operands, OPERANDS, snapshots, error);
    status = status == EBB_OK ? assign(operands, snapshots, error) : status;
    ebb_snapshots_drop(snapshots, OPERANDS);
    if (status != EBB_OK) {
        ebb_error_prefix(error, "assignment");
    }
    return status;
}
