/* What the variables of one session share: pools, backends, a lock, and the lists of all that is
 * alive. Thread-safe. */
#ifndef EBB_EAGER_SESSION_H
#define EBB_EAGER_SESSION_H

#include "core/engine.h"
#include "core/schedule/chance.h"
#include "ebb/eager.h"

#define EBB_MAX_HOLDER_NAMES 4096
#define EBB_MAX_HOLDER_NAME_BYTES 255

/* A member of a ring, or its head. */
typedef struct ebb_link {
    struct ebb_link *previous;
    struct ebb_link *next;
} ebb_link;

/* A name under which memory is reported. It lasts as long as its session. */
typedef struct ebb_holder {
    struct ebb_holder *next;
    ebb_holder_info tallies[2]; /* by `saved`; the report's own, under the lock */
    char name[];
} ebb_holder;

typedef struct ebb_eager_config {
    ebb_engine *engine;
    uint64_t workspace_limit;
    int32_t precision;
    bool seeded;
    uint64_t seed;
    /* Keeps the engine alive, until `let_go` is called as the session ends. */
    void *owner;
    void (*let_go)(void *owner);
    void (*order_backends)(const void *owner, const ebb_plugin_list *loaded,
                           ebb_plugin_list *out_order);
} ebb_eager_config;

struct ebb_eager {
    _Atomic size_t references; /* the user's, and one for each storage */
    ebb_eager_config config;
    ebb_context context;
    ebb_dice dice;
    pthread_key_t no_grad;
    ebb_pool pool; /* the host's */
    ebb_holder *created;
    ebb_holder *gradients;
    ebb_holder *optimizer;

    /* Held for a few instructions, or for a report and its visitor: never while computing, or
     * allocating or freeing through the ledger. It guards what follows, and the parts of variables
     * and records that say so. */
    pthread_mutex_t lock;
    ebb_link storages;
    ebb_link records; /* oldest first */
    uint64_t records_made;
    ebb_holder *holders;
    struct ebb_device_pool *device_pools;
    ebb_hold hold;
};

/* If it fails, `let_go` is not called. */
EBB_MUST_CHECK ebb_status ebb_session_create(const ebb_eager_config *config, ebb_eager **out_eager,
                                             ebb_error *error);

static inline void ebb_session_retain(ebb_eager *eager) {
    atomic_fetch_add(&eager->references, 1);
}

void ebb_session_release(ebb_eager *eager);

/* Makes an attempt, and if the limit refuses it, more in turn with the runtime's runs and loads. */
EBB_MUST_CHECK ebb_status ebb_session_attempt(ebb_eager *eager, ebb_attempt attempt, void *argument,
                                              ebb_error *error);

bool ebb_session_no_grad(const ebb_eager *eager);
bool ebb_session_set_no_grad(ebb_eager *eager, bool no_grad);

/* These return NULL with `error` filled in. The device's plugin must be held. */
ebb_pool *ebb_session_pool(ebb_eager *eager, ebb_device *device, ebb_error *error);
ebb_holder *ebb_session_holder(ebb_eager *eager, const char *name, ebb_error *error);

/* Holds the plugins of a placed graph until the session ends. */
void ebb_session_hold_plugins(ebb_eager *eager, const ebb_graph *graph);

/* A zeroed block from the host's pool, or NULL for EBB_ERROR_MEMORY. It must be freed before the
 * session ends. */
void *ebb_session_allocate(ebb_eager *eager, size_t bytes, ebb_error *error);
void ebb_session_free(void *block);
size_t ebb_session_block_charge(const void *block);

/* Under the lock. A member joins at the end. */
static inline void ebb_link_join(ebb_link *head, ebb_link *member) {
    *member = (ebb_link){head->previous, head};
    head->previous->next = member;
    head->previous = member;
}

static inline void ebb_link_leave(ebb_link *member) {
    member->previous->next = member->next;
    member->next->previous = member->previous;
}

#endif
