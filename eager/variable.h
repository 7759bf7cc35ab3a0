/* Variables. A buffer never changes once it is written: an assignment puts another in the storage
 * that a variable shares with its views. So an op reads its inputs without a lock, and a copy is
 * free. Thread-safe. Functions that return a pointer return NULL with `error` filled in. */
#ifndef EBB_EAGER_VARIABLE_H
#define EBB_EAGER_VARIABLE_H

#include "eager/session.h"

/* Where a variable's gradient goes: to one output of a record on the tape, which it holds. */
typedef struct ebb_edge {
    struct ebb_record *record; /* NULL: nowhere */
    uint32_t output;
} ebb_edge;

typedef struct ebb_storage {
    ebb_link link; /* first, so that a pointer to it is one to the storage */
    _Atomic size_t references;
    ebb_eager *eager;

    /* Guarded by the session's lock. */
    ebb_buffer *buffer;
    ebb_holder *maker;
    uint64_t version; /* counts assignments */
    /* By `is_detached`. The history that one side is given is nothing to the other. */
    struct ebb_side {
        uint64_t recorded_version; /* that of the last assignment to change a history */
        size_t leaf_count;
    } sides[2];
} ebb_storage;

struct ebb_variable {
    _Atomic size_t references;
    ebb_storage *storage;
    ebb_tensor description;
    ebb_variable *next; /* for its maker's list */
    bool is_grad;       /* a leaf's record holds it, so it must never get a history */
    bool is_detached;   /* it, or a view that led to it, was made by detaching or under no_grad */

    /* Guarded by the session's lock. */
    ebb_edge history;
    uint64_t recorded_version; /* its side's, when `history` was last true of its values */
};

/* What a variable was at one moment, with references to the buffer and the record. */
typedef struct ebb_snapshot {
    ebb_tensor *values; /* set by the caller */
    ebb_edge history;
    uint64_t version;
    bool is_detached;
} ebb_snapshot;

static inline ebb_eager *ebb_session_of(const ebb_variable *variable) {
    return variable->storage->eager;
}

/* Both under the lock. */
static inline struct ebb_side *ebb_side_of(const ebb_variable *variable) {
    return &variable->storage->sides[variable->is_detached];
}

static inline bool ebb_storage_is_parameter(const ebb_storage *storage) {
    return storage->sides[false].leaf_count || storage->sides[true].leaf_count;
}

/* Takes over the buffer of `values`, even when it fails. */
ebb_variable *ebb_variable_adopt(ebb_eager *eager, const ebb_tensor *values, ebb_holder *maker,
                                 ebb_error *error);
/* A copy of values on the host. */
ebb_variable *ebb_variable_of(ebb_eager *eager, const ebb_tensor *values, ebb_error *error);
/* These have no history. The first shares the storage, under `shape` unless that is NULL. The
 * second has a storage of its own, which is reported under `maker` unless that is NULL. */
ebb_variable *ebb_variable_view(ebb_variable *variable, const ebb_shape *shape, bool is_detached,
                                ebb_error *error);
ebb_variable *ebb_variable_clone(ebb_variable *variable, ebb_holder *maker, ebb_error *error);

/* Both take NULL. */
ebb_variable *ebb_variable_hold(ebb_variable *variable);
void ebb_variable_drop(ebb_variable *variable);

/* Takes snapshots of those that are not NULL, into zeroed records: with their histories, unless
 * the thread is under no_grad. Drop them afterwards, also if it fails. */
EBB_MUST_CHECK ebb_status ebb_snapshots_take(ebb_eager *eager, ebb_variable *const *variables,
                                             size_t count, ebb_snapshot *snapshots,
                                             ebb_error *error);
void ebb_snapshots_drop(const ebb_snapshot *snapshots, size_t count);

uint64_t ebb_variable_version(const ebb_variable *variable);
/* Puts the buffer of `source`, which has the same type and size, in the storage of `target`.
 * Unless `history` is empty, the target gets a reference to that in place of its own. */
void ebb_variable_overwrite(ebb_variable *target, ebb_variable *source, ebb_edge history);

/* Copies its values to host memory. */
EBB_MUST_CHECK ebb_status ebb_variable_copy_out(ebb_variable *variable, void *destination,
                                                ebb_error *error);

#endif
