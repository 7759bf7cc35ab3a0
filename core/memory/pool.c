#include "core/memory/pool.h"

#include <sched.h>
#include <unistd.h>

#include "core/memory/poison.h"

/* Sizes go up in steps of 64 bytes, and from 1 KiB in eight steps to each doubling. Above the last,
 * new pages cost little beside the work on them, and an exact size matters more. */
#define LEAST_STEP_BITS 6
#define STEPS 8
#define MOST_POOLED_BYTES ((size_t)64 << 20)

#define LEAST_IDLE_ALLOWANCE ((uint64_t)8 << 20)
#define HEAP_WORTH_RETURNING ((uint64_t)256 << 10)
#define BY_CALLER (-1)

static size_t class_of(size_t bytes, size_t *out_bytes) {
    const size_t last = bytes ? bytes - 1 : 0;
    const int top_bit = 63 - __builtin_clzll(last | (size_t)STEPS << LEAST_STEP_BITS);
    const int step_bits = top_bit - 3;
    *out_bytes = ((last >> step_bits) + 1) << step_bits;
    return (size_t)(step_bits - LEAST_STEP_BITS) * STEPS + (last >> step_bits);
}

/* The thread that ages a pool may hold the lock as the process forks, so it signs with its process
 * id, and a child takes the lock over. The lists are whole at every moment of ageing. */
static void lock(ebb_pool *pool, pid_t signature) {
    for (pid_t holder = 0; !atomic_compare_exchange_strong_explicit(
             &pool->lock, &holder, signature, memory_order_acquire, memory_order_relaxed);) {
        if (holder <= 0 || holder == getpid()) {
            holder = 0;
            sched_yield();
        }
    }
}

static void unlock(ebb_pool *pool) {
    atomic_store_explicit(&pool->lock, 0, memory_order_release);
}

static uint64_t idle_bytes(const ebb_pool *pool) {
    uint64_t bytes = 0;
    for (size_t i = 0; i < EBB_USE_WINDOWS; i++) {
        bytes += pool->windows[i].bytes;
    }
    return bytes;
}

static void poison(const ebb_buffer *buffer, size_t bytes, bool poisoned) {
    ebb_poison(buffer->data, buffer->device ? 0 : bytes, poisoned);
}

static uint64_t destroy(ebb_buffer *buffer) {
    const uint64_t charge = ebb_buffer_charge(buffer->device, buffer->bytes);
    buffer->pool = NULL;
    buffer->references = 1;
    ebb_buffer_release(buffer);
    return charge;
}

/* The newest first, so that the others can age. */
static ebb_buffer *reuse(ebb_pool *pool, size_t size_class) {
    for (size_t age = 0; age < EBB_USE_WINDOWS; age++) {
        struct ebb_pool_window *window = &pool->windows[(pool->newest + age) % EBB_USE_WINDOWS];
        ebb_buffer *buffer = window->idle[size_class];
        if (buffer) {
            window->idle[size_class] = buffer->next;
            window->bytes -= buffer->bytes;
            return buffer;
        }
    }
    return NULL;
}

static void count_lent(ebb_pool *pool, size_t bytes) {
    pool->lent_bytes += bytes;
    if (pool->lent_bytes > pool->most_lent_bytes) {
        pool->most_lent_bytes = pool->lent_bytes;
    }
}

ebb_buffer *ebb_pool_take(ebb_pool *pool, size_t bytes, ebb_error *error) {
    if (!pool->on_idle || bytes > MOST_POOLED_BYTES) {
        return ebb_buffer_create(pool->tag, pool->device, bytes, error);
    }
    size_t rounded = 0;
    const size_t size_class = class_of(bytes, &rounded);
    lock(pool, BY_CALLER);
    ebb_buffer *buffer = reuse(pool, size_class);
    count_lent(pool, buffer ? rounded : 0);
    /* Sizes that keep changing would leave some of every class behind. */
    const bool is_hoarding =
        !buffer && idle_bytes(pool) > 2 * pool->most_lent_bytes + LEAST_IDLE_ALLOWANCE;
    unlock(pool);
    if (is_hoarding) {
        ebb_pool_trim(pool);
    }
    if (!buffer) {
        if (!(buffer = ebb_buffer_create(pool->tag, pool->device, rounded, error))) {
            return NULL;
        }
        buffer->pool = pool;
        poison(buffer, rounded, true);
        lock(pool, BY_CALLER);
        count_lent(pool, rounded);
        unlock(pool);
    }
    atomic_store_explicit(&buffer->references, 1, memory_order_relaxed);
    buffer->next = NULL;
    poison(buffer, bytes, false);
    return buffer;
}

void ebb_pool_put(ebb_buffer *buffer) {
    ebb_pool *pool = buffer->pool;
    size_t bytes = 0;
    const size_t size_class = class_of(buffer->bytes, &bytes);
    poison(buffer, bytes, true);
    lock(pool, BY_CALLER);
    struct ebb_pool_window *window = &pool->windows[pool->newest];
    buffer->next = window->idle[size_class];
    window->idle[size_class] = buffer;
    window->bytes += bytes;
    pool->lent_bytes -= bytes;
    const bool was_watched = pool->is_watched;
    pool->is_watched = true;
    unlock(pool);
    if (!was_watched) {
        pool->on_idle(pool->context);
    }
}

/* Frees the oldest window's buffers, and makes it the newest. */
static uint64_t turn(ebb_pool *pool, pid_t signature) {
    lock(pool, signature);
    pool->newest = (pool->newest + EBB_USE_WINDOWS - 1) % EBB_USE_WINDOWS;
    const struct ebb_pool_window expired = pool->windows[pool->newest];
    pool->windows[pool->newest] = (struct ebb_pool_window){0};
    unlock(pool);
    uint64_t freed = 0;
    for (size_t size_class = 0; size_class < EBB_POOL_CLASSES; size_class++) {
        for (ebb_buffer *buffer = expired.idle[size_class], *next; buffer; buffer = next) {
            next = buffer->next;
            freed += destroy(buffer);
        }
    }
    if (!pool->device && freed >= HEAP_WORTH_RETURNING) {
        ebb_return_free_heap();
    }
    return freed;
}

bool ebb_pool_age(ebb_pool *pool) {
    const pid_t signature = getpid();
    const bool has_ebbed = turn(pool, signature) > 0;
    lock(pool, signature);
    pool->most_lent_bytes = has_ebbed ? pool->lent_bytes : pool->most_lent_bytes;
    const bool is_watched = pool->is_watched = idle_bytes(pool) > 0;
    unlock(pool);
    return is_watched;
}

uint64_t ebb_pool_trim(ebb_pool *pool) {
    uint64_t freed = 0;
    for (size_t i = 0; i < EBB_USE_WINDOWS; i++) {
        freed += turn(pool, BY_CALLER);
    }
    return freed;
}
