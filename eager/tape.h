/* The tape. A record is held by the variables that it made and by the records of their users, and
 * holds only what came before it. What it saves has no history. So there is never a cycle, even
 * where it saves its own output, and counting references frees everything. */
#ifndef EBB_EAGER_TAPE_H
#define EBB_EAGER_TAPE_H

#include "eager/variable.h"

typedef struct ebb_saved {
    ebb_variable *variable; /* a detached view, or NULL */
    uint64_t version;       /* of its storage */
} ebb_saved;

typedef struct ebb_record_output {
    ebb_dtype dtype; /* NONE if it can have no gradient */
    ebb_shape shape;
    /* A leaf's gradient, under the session's lock. Otherwise the sum so far of the pass that has
     * claimed the record. */
    ebb_variable *grad;
} ebb_record_output;

/* A leaf's record has no holder, no inputs and one output. */
typedef struct ebb_record {
    ebb_link link; /* first, so that a pointer to it is one to the record */
    _Atomic size_t references;
    ebb_eager *eager;
    ebb_holder *holder;
    uint64_t serial; /* above those of all that it holds */
    uint32_t input_count;
    uint32_t output_count;
    uint32_t saved_count;
    ebb_record_output *outputs;

    /* What backward takes. None of it may be used once the record is spent. */
    ebb_edge *inputs;
    ebb_saved *saved; /* an op's has a place for each input, then for each output */
    struct ebb_recipe *recipe;
    ebb_function function; /* if there is no recipe */
    void *user;
    bool is_reusable; /* it keeps nothing worth freeing, so backward leaves it whole */
    bool is_spent;    /* guarded by the session's lock */

    _Atomic(const void *) claimant; /* the backward pass that it is waiting in, or NULL */
    struct ebb_record *below[2];    /* in that pass's heap, or among the dying */
} ebb_record;

/* Zeroed, with one reference and the inputs' histories. NULL means EBB_ERROR_MEMORY. */
ebb_record *ebb_record_create(ebb_eager *eager, ebb_holder *holder, const ebb_snapshot *inputs,
                              size_t input_count, size_t output_count, size_t saved_count,
                              ebb_error *error);
/* Keeps a view of `variable`, which may be NULL, in that place. */
EBB_MUST_CHECK ebb_status ebb_record_save(ebb_record *record, size_t place, ebb_variable *variable,
                                          uint64_t version, ebb_error *error);
/* Once it is filled in: lists it, and makes it the history of those outputs that are of floats.
 * No other thread may have them yet. */
void ebb_record_publish(ebb_record *record, ebb_variable *const *outputs);

/* Lets go of all that backward takes. */
void ebb_record_spend(ebb_record *record);
/* Takes NULL. It does not recurse, however long the tape. */
void ebb_record_drop(ebb_record *record);

static inline ebb_edge ebb_edge_hold(ebb_edge edge) {
    if (edge.record) {
        atomic_fetch_add(&edge.record->references, 1);
    }
    return edge;
}

static inline bool ebb_record_is_leaf(const ebb_record *record) {
    return record && !record->holder;
}

static inline bool ebb_snapshots_have_history(const ebb_snapshot *snapshots, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (snapshots[i].history.record) {
            return true;
        }
    }
    return false;
}

#endif
