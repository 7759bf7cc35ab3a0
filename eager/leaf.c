#include "eager/leaf.h"

#include "eager/algebra.h"

static int32_t role_of(const ebb_variable *variable) {
    const ebb_record *record = variable->history.record;
    return !record ? EBB_GRAD_NONE : ebb_record_is_leaf(record) ? EBB_GRAD_LEAF : EBB_GRAD_RESULT;
}

int32_t ebb_leaf_role(ebb_variable *variable) {
    ebb_eager *eager = ebb_session_of(variable);
    pthread_mutex_lock(&eager->lock);
    const int32_t role = role_of(variable);
    pthread_mutex_unlock(&eager->lock);
    return role;
}

ebb_status ebb_leaf_set_requires_grad(ebb_variable *variable, bool requires_grad,
                                      ebb_error *error) {
    const ebb_tensor *description = &variable->description;
    if (requires_grad && !ebb_dtype_is_float(description->dtype)) {
        return EBB_FAIL(error, EBB_ERROR_INPUT, "only floats can require a gradient, not %s",
                        ebb_dtype_name(description->dtype));
    }
    if (requires_grad && variable->is_grad) {
        return EBB_FAIL(error, EBB_ERROR_INPUT, "a gradient cannot require one: detach it first");
    }
    ebb_storage *storage = variable->storage;
    ebb_record *spare = NULL;
    if (requires_grad) {
        if (!(spare = ebb_record_create(storage->eager, NULL, NULL, 0, 1, 0, error))) {
            return EBB_ERROR_MEMORY;
        }
        *spare->outputs = (ebb_record_output){description->dtype, description->shape, NULL};
    }
    pthread_mutex_lock(&storage->eager->lock);
    const int32_t role = role_of(variable);
    if (role == (requires_grad ? EBB_GRAD_NONE : EBB_GRAD_LEAF)) {
        ebb_record *former = variable->history.record;
        variable->history = (ebb_edge){spare, 0};
        spare = former;
        struct ebb_side *side = ebb_side_of(variable);
        side->leaf_count = requires_grad ? side->leaf_count + 1 : side->leaf_count - 1;
        variable->recorded_version = side->recorded_version;
    }
    pthread_mutex_unlock(&storage->eager->lock);
    ebb_record_drop(spare);
    if (role == EBB_GRAD_RESULT && !requires_grad) {
        return EBB_FAIL(error, EBB_ERROR_INPUT,
                        "only a leaf can stop requiring a gradient: detach a result instead");
    }
    return EBB_OK;
}

ebb_variable *ebb_leaf_grad(ebb_variable *variable) {
    ebb_eager *eager = ebb_session_of(variable);
    pthread_mutex_lock(&eager->lock);
    const ebb_record *record = variable->history.record;
    ebb_variable *grad =
        ebb_record_is_leaf(record) ? ebb_variable_hold(record->outputs->grad) : NULL;
    pthread_mutex_unlock(&eager->lock);
    return grad;
}

ebb_status ebb_check_grad(const ebb_variable *variable, const ebb_variable *grad,
                          ebb_error *error) {
    if (ebb_session_of(grad) != ebb_session_of(variable)) {
        return EBB_FAIL(error, EBB_ERROR_INPUT,
                        "the gradient belongs to another session or runtime");
    }
    const ebb_tensor *given = &grad->description;
    const ebb_tensor *wanted = &variable->description;
    if (given->dtype != wanted->dtype) {
        return EBB_FAIL(error, EBB_ERROR_INPUT, "the gradient is %s, but its tensor is %s",
                        ebb_dtype_name(given->dtype), ebb_dtype_name(wanted->dtype));
    }
    if (!ebb_shape_equal(&given->shape, &wanted->shape)) {
        return EBB_FAIL(error, EBB_ERROR_INPUT,
                        "the gradient has shape %s, but its tensor has shape %s",
                        ebb_shape_text(&given->shape).text, ebb_shape_text(&wanted->shape).text);
    }
    return EBB_OK;
}

/* It has a storage of its own, since one gradient may reach many leaves. */
static ebb_variable *make_grad(ebb_variable *values, ebb_error *error) {
    ebb_variable *grad = ebb_variable_clone(values, ebb_session_of(values)->gradients, error);
    if (grad) {
        grad->is_grad = true;
    }
    return grad;
}

ebb_status ebb_leaf_set_grad(ebb_variable *variable, ebb_variable *grad, ebb_error *error) {
    ebb_variable *spare = NULL;
    if (grad) {
        EBB_TRY(ebb_check_grad(variable, grad, error));
        if (!(spare = make_grad(grad, error))) {
            return EBB_ERROR_MEMORY;
        }
    }
    ebb_eager *eager = ebb_session_of(variable);
    pthread_mutex_lock(&eager->lock);
    ebb_record *record = variable->history.record;
    const bool is_leaf = ebb_record_is_leaf(record);
    if (is_leaf) {
        ebb_variable *former = record->outputs->grad;
        record->outputs->grad = spare;
        spare = former;
    }
    pthread_mutex_unlock(&eager->lock);
    ebb_variable_drop(spare);
    return is_leaf || !grad ? EBB_OK
                            : EBB_FAIL(error, EBB_ERROR_INPUT,
                                       "only a leaf that requires a gradient can be given one");
}

/* If another thread adds its own meanwhile, the sum is made again. */
ebb_status ebb_leaf_accumulate(ebb_record *leaf, ebb_variable *grad, ebb_error *error) {
    ebb_eager *eager = leaf->eager;
    ebb_variable **kept = &leaf->outputs->grad;
    for (bool is_added = false; !is_added;) {
        pthread_mutex_lock(&eager->lock);
        ebb_variable *before = ebb_variable_hold(*kept);
        pthread_mutex_unlock(&eager->lock);
        ebb_algebra algebra = {.eager = eager, .error = error};
        ebb_variable *sum = before ? ebb_add(&algebra, before, grad) : grad;
        ebb_variable *after = sum ? make_grad(sum, error) : NULL;
        if (ebb_algebra_clear(&algebra) != EBB_OK || !after) {
            ebb_variable_drop(before);
            return error->status;
        }
        pthread_mutex_lock(&eager->lock);
        is_added = *kept == before;
        *kept = is_added ? after : *kept;
        pthread_mutex_unlock(&eager->lock);
        ebb_variable_drop(is_added ? before : after);
        ebb_variable_drop(before);
    }
    return EBB_OK;
}
