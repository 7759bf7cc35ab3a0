#include "eager/tape.h"

#include "eager/recipe.h"

ebb_record *ebb_record_create(ebb_eager *eager, ebb_holder *holder, const ebb_snapshot *inputs,
                              size_t input_count, size_t output_count, size_t saved_count,
                              ebb_error *error) {
    ebb_record *record = ebb_session_allocate(
        eager,
        sizeof *record + output_count * sizeof *record->outputs +
            input_count * sizeof *record->inputs + saved_count * sizeof *record->saved,
        error);
    if (!record) {
        return NULL;
    }
    atomic_init(&record->references, 1);
    record->eager = eager;
    record->holder = holder;
    record->input_count = (uint32_t)input_count;
    record->output_count = (uint32_t)output_count;
    record->saved_count = (uint32_t)saved_count;
    record->outputs = (ebb_record_output *)(record + 1);
    record->inputs = (ebb_edge *)(record->outputs + output_count);
    record->saved = (ebb_saved *)(record->inputs + input_count);
    for (size_t i = 0; i < input_count; i++) {
        record->inputs[i] = ebb_edge_hold(inputs[i].history);
    }
    return record;
}

ebb_status ebb_record_save(ebb_record *record, size_t place, ebb_variable *variable,
                           uint64_t version, ebb_error *error) {
    if (!variable) {
        return EBB_OK;
    }
    record->saved[place] = (ebb_saved){ebb_variable_view(variable, NULL, true, error), version};
    return record->saved[place].variable ? EBB_OK : EBB_ERROR_MEMORY;
}

void ebb_record_publish(ebb_record *record, ebb_variable *const *outputs) {
    for (uint32_t i = 0; i < record->output_count; i++) {
        if (outputs[i] && ebb_dtype_is_float(outputs[i]->description.dtype)) {
            record->outputs[i].dtype = outputs[i]->description.dtype;
            record->outputs[i].shape = outputs[i]->description.shape;
            outputs[i]->history = ebb_edge_hold((ebb_edge){record, i});
        }
    }
    ebb_eager *eager = record->eager;
    pthread_mutex_lock(&eager->lock);
    record->serial = ++eager->records_made;
    ebb_link_join(&eager->records, &record->link);
    pthread_mutex_unlock(&eager->lock);
}

static void drop_into(ebb_record **dying, ebb_record *record) {
    if (record && atomic_fetch_sub(&record->references, 1) == 1) {
        record->below[0] = *dying;
        *dying = record;
    }
}

/* The user's data goes first. It may hold the function's inputs, whose records would otherwise die
 * inside its release, and theirs inside that. */
static void empty(ebb_record *record, ebb_record **dying) {
    if (record->function.release) {
        record->function.release(record->user);
    }
    ebb_recipe_release(record->eager, record->recipe);
    for (uint32_t i = 0; i < record->saved_count; i++) {
        ebb_variable_drop(record->saved[i].variable);
    }
    for (uint32_t i = 0; i < record->input_count; i++) {
        drop_into(dying, record->inputs[i].record);
    }
}

static void bury(ebb_record *dying) {
    while (dying) {
        ebb_record *record = dying;
        dying = record->below[0];
        if (record->serial) {
            pthread_mutex_lock(&record->eager->lock);
            ebb_link_leave(&record->link);
            pthread_mutex_unlock(&record->eager->lock);
        }
        if (!record->is_spent) {
            empty(record, &dying);
        }
        if (ebb_record_is_leaf(record)) {
            ebb_variable_drop(record->outputs[0].grad);
        }
        ebb_session_free(record);
    }
}

void ebb_record_spend(ebb_record *record) {
    pthread_mutex_lock(&record->eager->lock);
    record->is_spent = true;
    pthread_mutex_unlock(&record->eager->lock);
    ebb_record *dying = NULL;
    empty(record, &dying);
    bury(dying);
}

void ebb_record_drop(ebb_record *record) {
    ebb_record *dying = NULL;
    drop_into(&dying, record);
    bury(dying);
}
