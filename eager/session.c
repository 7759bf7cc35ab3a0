#include "eager/session.h"

/* Room for some hundreds of ops at one shape each. */
#define RECIPE_CACHE_BYTES ((int64_t)2 << 20)

typedef struct ebb_device_pool {
    ebb_pool pool;
    struct ebb_device_pool *next;
} ebb_device_pool;

static void destroy(ebb_eager *eager) {
    ebb_scheduler *scheduler = eager->context.scheduler;
    ebb_cache_drop(&scheduler->plans, eager);
    ebb_cache_add_budget(&scheduler->plans, -RECIPE_CACHE_BYTES);
    for (ebb_device_pool *pool = eager->device_pools, *next; pool; pool = next) {
        next = pool->next;
        ebb_scheduler_close_pool(scheduler, &pool->pool);
        ebb_free(pool);
    }
    ebb_scheduler_close_pool(scheduler, &eager->pool);
    for (ebb_holder *holder = eager->holders, *next; holder; holder = next) {
        next = holder->next;
        ebb_free(holder);
    }
    ebb_scheduler_leave(scheduler);
    ebb_registry_let_go(&eager->config.engine->registry, &eager->hold);
    pthread_key_delete(eager->no_grad);
    pthread_mutex_destroy(&eager->lock);
    ebb_free(eager);
}

ebb_status ebb_session_create(const ebb_eager_config *config, ebb_eager **out_eager,
                              ebb_error *error) {
    ebb_engine *engine = config->engine;
    ebb_eager *eager = ebb_allocate(engine->tag, sizeof *eager, error);
    if (!eager) {
        return EBB_ERROR_MEMORY;
    }
    *eager = (ebb_eager){.references = 1,
                         .config = *config,
                         .context = {.scheduler = &engine->scheduler,
                                     .tag = engine->tag,
                                     .workspace_limit = config->workspace_limit},
                         .dice = {.seeded = config->seeded, .seed = config->seed},
                         .storages = {&eager->storages, &eager->storages},
                         .records = {&eager->records, &eager->records}};
    if (pthread_key_create(&eager->no_grad, NULL) != 0) {
        ebb_free(eager);
        return EBB_FAIL(error, EBB_ERROR_MEMORY,
                        "the process has no thread-specific key left, and each session needs one");
    }
    pthread_mutex_init(&eager->lock, NULL);
    ebb_registry_hold(&engine->registry, &eager->hold, "eager mode", NULL);
    ebb_registry_narrow(&engine->registry, &eager->hold, &(ebb_plugin_list){.count = 0});
    ebb_scheduler_enter(&engine->scheduler);
    ebb_scheduler_open_pool(&engine->scheduler, &eager->pool,
                            ebb_tag_for(engine->tag, EBB_PURPOSE_EAGER), NULL);
    ebb_cache_add_budget(&engine->scheduler.plans, RECIPE_CACHE_BYTES);
    if (!(eager->created = ebb_session_holder(eager, "(created)", error)) ||
        !(eager->gradients = ebb_session_holder(eager, "(gradients)", error)) ||
        !(eager->optimizer = ebb_session_holder(eager, "(optimizer)", error))) {
        destroy(eager);
        return EBB_ERROR_MEMORY;
    }
    *out_eager = eager;
    return EBB_OK;
}

void ebb_session_release(ebb_eager *eager) {
    if (atomic_fetch_sub(&eager->references, 1) == 1) {
        const ebb_eager_config config = eager->config;
        destroy(eager);
        config.let_go(config.owner);
    }
}

ebb_status ebb_session_attempt(ebb_eager *eager, ebb_attempt attempt, void *argument,
                               ebb_error *error) {
    const ebb_status status = attempt(argument, NULL, error);
    if (status != EBB_ERROR_MEMORY || ebb_error_refusal(error) != EBB_REFUSED_BY_DEVICE) {
        return status;
    }
    return ebb_scheduler_take_turn(eager->context.scheduler, &(ebb_patience){0}, attempt, argument,
                                   error);
}

bool ebb_session_no_grad(const ebb_eager *eager) {
    return pthread_getspecific(eager->no_grad) != NULL;
}

bool ebb_session_set_no_grad(ebb_eager *eager, bool no_grad) {
    const bool before = ebb_session_no_grad(eager);
    if (no_grad != before) {
        pthread_setspecific(eager->no_grad, no_grad ? eager : NULL);
    }
    return before;
}

/* Two threads may each add one for the same device. Both then serve. */
ebb_pool *ebb_session_pool(ebb_eager *eager, ebb_device *device, ebb_error *error) {
    if (!device) {
        return &eager->pool;
    }
    pthread_mutex_lock(&eager->lock);
    ebb_device_pool *found = eager->device_pools;
    while (found && found->pool.device != device) {
        found = found->next;
    }
    pthread_mutex_unlock(&eager->lock);
    if (!found && (found = ebb_allocate(eager->context.tag, sizeof *found, error))) {
        ebb_scheduler_open_pool(eager->context.scheduler, &found->pool, eager->pool.tag, device);
        pthread_mutex_lock(&eager->lock);
        found->next = eager->device_pools;
        eager->device_pools = found;
        pthread_mutex_unlock(&eager->lock);
    }
    return found ? &found->pool : NULL;
}

/* Adds `fresh`, if that is given, unless there is a holder of its name already. */
static ebb_holder *find_holder(ebb_eager *eager, const char *name, ebb_holder *fresh,
                               size_t *out_passed) {
    pthread_mutex_lock(&eager->lock);
    ebb_holder **link = &eager->holders;
    for (*out_passed = 0; *link && strcmp((*link)->name, name) != 0; ++*out_passed) {
        link = &(*link)->next;
    }
    ebb_holder *found = *link = *link ? *link : fresh;
    pthread_mutex_unlock(&eager->lock);
    return found;
}

ebb_holder *ebb_session_holder(ebb_eager *eager, const char *name, ebb_error *error) {
    size_t count = 0;
    ebb_holder *found = find_holder(eager, name, NULL, &count);
    if (found) {
        return found;
    }
    const size_t length = strlen(name);
    if (count >= EBB_MAX_HOLDER_NAMES || length > EBB_MAX_HOLDER_NAME_BYTES) {
        ebb_error_set(error, EBB_ERROR_UNSUPPORTED,
                      "a session's ops and functions may have %d different names, of %d bytes each",
                      EBB_MAX_HOLDER_NAMES, EBB_MAX_HOLDER_NAME_BYTES);
        return NULL;
    }
    ebb_holder *fresh =
        ebb_allocate_zeroed(eager->context.tag, 1, sizeof *fresh + length + 1, error);
    if (!fresh) {
        return NULL;
    }
    found = find_holder(eager, memcpy(fresh->name, name, length + 1), fresh, &count);
    if (found != fresh) {
        ebb_free(fresh);
    }
    return found;
}

void ebb_session_hold_plugins(ebb_eager *eager, const ebb_graph *graph) {
    pthread_mutex_lock(&eager->lock);
    ebb_plugin_list used = eager->hold.plugins;
    for (const ebb_node *node = graph->first; node; node = node->next) {
        ebb_plugin_list_add_for_node(&used, node);
    }
    if (used.count > eager->hold.plugins.count) {
        ebb_registry_narrow(&eager->config.engine->registry, &eager->hold, &used);
    }
    pthread_mutex_unlock(&eager->lock);
}

static ebb_buffer *buffer_of(const void *block) {
    return (ebb_buffer *)((char *)block - EBB_BUFFER_RECORD_BYTES);
}

void *ebb_session_allocate(ebb_eager *eager, size_t bytes, ebb_error *error) {
    const ebb_buffer *buffer = ebb_pool_take(&eager->pool, bytes, error);
    return buffer ? memset(buffer->data, 0, bytes) : NULL;
}

void ebb_session_free(void *block) {
    ebb_buffer_release(block ? buffer_of(block) : NULL);
}

size_t ebb_session_block_charge(const void *block) {
    return ebb_buffer_charge(NULL, buffer_of(block)->bytes);
}
