#include "eager/variable.h"

#include "eager/tape.h"
#include "eager/transfer.h"

static void drop_storage(ebb_storage *storage) {
    if (atomic_fetch_sub(&storage->references, 1) != 1) {
        return;
    }
    ebb_eager *eager = storage->eager;
    pthread_mutex_lock(&eager->lock);
    ebb_link_leave(&storage->link);
    pthread_mutex_unlock(&eager->lock);
    ebb_buffer_release(storage->buffer);
    ebb_session_free(storage);
    ebb_session_release(eager);
}

ebb_variable *ebb_variable_adopt(ebb_eager *eager, const ebb_tensor *values, ebb_holder *maker,
                                 ebb_error *error) {
    ebb_storage *storage = ebb_session_allocate(eager, sizeof *storage, error);
    ebb_variable *variable = storage ? ebb_session_allocate(eager, sizeof *variable, error) : NULL;
    if (!variable) {
        ebb_session_free(storage);
        ebb_buffer_release(values->buffer);
        return NULL;
    }
    *storage =
        (ebb_storage){.references = 1, .eager = eager, .buffer = values->buffer, .maker = maker};
    atomic_init(&variable->references, 1);
    variable->storage = storage;
    variable->description.dtype = values->dtype;
    variable->description.shape = values->shape;
    ebb_session_retain(eager);
    pthread_mutex_lock(&eager->lock);
    ebb_link_join(&eager->storages, &storage->link);
    pthread_mutex_unlock(&eager->lock);
    return variable;
}

ebb_variable *ebb_variable_of(ebb_eager *eager, const ebb_tensor *values, ebb_error *error) {
    const size_t bytes = ebb_tensor_size(values);
    ebb_tensor copy = *values;
    if (!(copy.buffer = ebb_pool_take(&eager->pool, bytes, error))) {
        return NULL;
    }
    if (bytes) {
        memcpy(copy.buffer->data, values->data, bytes);
    }
    return ebb_variable_adopt(eager, &copy, eager->created, error);
}

ebb_variable *ebb_variable_view(ebb_variable *variable, const ebb_shape *shape, bool is_detached,
                                ebb_error *error) {
    ebb_storage *storage = variable->storage;
    ebb_variable *view = ebb_session_allocate(storage->eager, sizeof *view, error);
    if (!view) {
        return NULL;
    }
    atomic_init(&view->references, 1);
    atomic_fetch_add(&storage->references, 1);
    view->storage = storage;
    view->description.dtype = variable->description.dtype;
    view->description.shape = shape ? *shape : variable->description.shape;
    view->is_detached = is_detached;
    pthread_mutex_lock(&storage->eager->lock);
    view->recorded_version = ebb_side_of(view)->recorded_version;
    pthread_mutex_unlock(&storage->eager->lock);
    return view;
}

/* Under the lock. */
static ebb_tensor values_of(const ebb_variable *variable) {
    ebb_tensor values = variable->description;
    values.buffer = ebb_buffer_retain(variable->storage->buffer);
    values.data = values.buffer->data;
    return values;
}

ebb_variable *ebb_variable_clone(ebb_variable *variable, ebb_holder *maker, ebb_error *error) {
    ebb_eager *eager = ebb_session_of(variable);
    pthread_mutex_lock(&eager->lock);
    const ebb_tensor values = values_of(variable);
    maker = maker ? maker : variable->storage->maker;
    pthread_mutex_unlock(&eager->lock);
    return ebb_variable_adopt(eager, &values, maker, error);
}

ebb_variable *ebb_variable_hold(ebb_variable *variable) {
    if (variable) {
        atomic_fetch_add(&variable->references, 1);
    }
    return variable;
}

/* The storage goes last, since it holds the session. */
void ebb_variable_drop(ebb_variable *variable) {
    if (variable && atomic_fetch_sub(&variable->references, 1) == 1) {
        ebb_storage *storage = variable->storage;
        if (ebb_record_is_leaf(variable->history.record)) {
            pthread_mutex_lock(&storage->eager->lock);
            ebb_side_of(variable)->leaf_count--;
            pthread_mutex_unlock(&storage->eager->lock);
        }
        ebb_record_drop(variable->history.record);
        ebb_session_free(variable);
        drop_storage(storage);
    }
}

/* Under the lock. A leaf's history is true of any values. */
static bool is_stale(const ebb_variable *variable) {
    return variable->recorded_version != ebb_side_of(variable)->recorded_version &&
           !ebb_record_is_leaf(variable->history.record);
}

ebb_status ebb_snapshots_take(ebb_eager *eager, ebb_variable *const *variables, size_t count,
                              ebb_snapshot *snapshots, ebb_error *error) {
    const bool with_history = !ebb_session_no_grad(eager);
    const char *fault = NULL;
    pthread_mutex_lock(&eager->lock);
    for (size_t i = 0; i < count && !fault; i++) {
        const ebb_variable *variable = variables[i];
        if (!variable) {
            continue;
        }
        const ebb_storage *storage = variable->storage;
        if (storage->eager != eager) {
            fault = "belongs to another session or runtime";
        } else if (with_history && is_stale(variable)) {
            fault = "was changed in place through another view of its values, so its gradient "
                    "would be wrong: go on from that view, or change a copy";
        } else {
            *snapshots[i].values = values_of(variable);
            snapshots[i].version = storage->version;
            snapshots[i].is_detached = variable->is_detached || !with_history;
            snapshots[i].history = with_history ? ebb_edge_hold(variable->history) : (ebb_edge){0};
        }
    }
    pthread_mutex_unlock(&eager->lock);
    return fault ? EBB_FAIL(error, EBB_ERROR_INPUT, "an operand %s", fault) : EBB_OK;
}

void ebb_snapshots_drop(const ebb_snapshot *snapshots, size_t count) {
    for (size_t i = 0; i < count; i++) {
        ebb_buffer_release(snapshots[i].values->buffer);
        ebb_record_drop(snapshots[i].history.record);
    }
}

uint64_t ebb_variable_version(const ebb_variable *variable) {
    ebb_eager *eager = ebb_session_of(variable);
    pthread_mutex_lock(&eager->lock);
    const uint64_t version = variable->storage->version;
    pthread_mutex_unlock(&eager->lock);
    return version;
}

void ebb_variable_overwrite(ebb_variable *target, ebb_variable *source, ebb_edge history) {
    ebb_storage *storage = target->storage;
    ebb_record *former_record = NULL;
    pthread_mutex_lock(&storage->eager->lock);
    ebb_buffer *former = storage->buffer;
    storage->buffer = ebb_buffer_retain(source->storage->buffer);
    storage->version++;
    if (history.record) {
        former_record = target->history.record;
        target->history = ebb_edge_hold(history);
        target->recorded_version = ebb_side_of(target)->recorded_version = storage->version;
    }
    pthread_mutex_unlock(&storage->eager->lock);
    ebb_buffer_release(former);
    ebb_record_drop(former_record);
}

ebb_status ebb_variable_copy_out(ebb_variable *variable, void *destination, ebb_error *error) {
    ebb_eager *eager = ebb_session_of(variable);
    pthread_mutex_lock(&eager->lock);
    const ebb_tensor values = values_of(variable);
    pthread_mutex_unlock(&eager->lock);
    const ebb_status status =
        ebb_transfer(eager, values.buffer->device, EBB_COPY_TO_HOST, destination, values.data,
                     ebb_tensor_size(&values), error);
    ebb_buffer_release(values.buffer);
    return status;
}
