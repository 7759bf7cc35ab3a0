#include "tools/ebb/conform/heap.h"

#include <malloc.h>
#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "tools/ebb/conform/symbols.h"

typedef struct block {
    uintptr_t address;
    size_t bytes;
} block;

/* The replacements have their originals' parameters, so there is no other way to reach this. */
static struct {
    pthread_mutex_t lock;
    heap_observer *observe;
    void *blocks; /* a tree of them */
    uint64_t bytes;
    void *library;
} heap = {.lock = PTHREAD_MUTEX_INITIALIZER};

static int compare_blocks(const void *left, const void *right) {
    const uintptr_t first = ((const block *)left)->address;
    const uintptr_t second = ((const block *)right)->address;
    return (first > second) - (first < second);
}

/* Gives the block's size, or 0 if it came from elsewhere. */
static size_t forget(const void *memory) {
    pthread_mutex_lock(&heap.lock);
    block **found = tfind(&(block){(uintptr_t)memory, 0}, &heap.blocks, compare_blocks);
    block *known = found ? *found : NULL;
    const size_t bytes = known ? known->bytes : 0;
    if (known) {
        tdelete(known, &heap.blocks, compare_blocks);
        free(known);
    }
    heap.bytes -= bytes;
    pthread_mutex_unlock(&heap.lock);
    return bytes;
}

static void remember(void *memory, size_t bytes) {
    forget(memory); /* another library may have freed an earlier block there */
    block *added = memory ? malloc(sizeof *added) : NULL;
    if (!added) {
        return;
    }
    *added = (block){(uintptr_t)memory, bytes};
    pthread_mutex_lock(&heap.lock);
    if (tsearch(added, &heap.blocks, compare_blocks)) {
        heap.bytes += bytes;
    } else {
        free(added);
    }
    pthread_mutex_unlock(&heap.lock);
}

static void *taken(const char *function, void *memory, size_t bytes) {
    heap.observe(function, bytes);
    remember(memory, bytes);
    return memory;
}

static void *watch_malloc(size_t bytes) {
    return taken("malloc", malloc(bytes), bytes);
}

static void *watch_calloc(size_t count, size_t size) {
    return taken("calloc", calloc(count, size), count * size);
}

static void *watch_aligned_alloc(size_t alignment, size_t bytes) {
    return taken("aligned_alloc", aligned_alloc(alignment, bytes), bytes);
}

static void *watch_memalign(size_t alignment, size_t bytes) {
    return taken("memalign", memalign(alignment, bytes), bytes);
}

static int watch_posix_memalign(void **out_memory, size_t alignment, size_t bytes) {
    const int fault = posix_memalign(out_memory, alignment, bytes);
    taken("posix_memalign", fault ? NULL : *out_memory, bytes);
    return fault;
}

static char *watch_strdup(const char *text) {
    return taken("strdup", strdup(text), strlen(text) + 1);
}

static char *watch_strndup(const char *text, size_t most) {
    return taken("strndup", strndup(text, most), strnlen(text, most) + 1);
}

static void *watch_reallocarray(void *memory, size_t count, size_t size) {
    forget(memory);
    return taken("realloc", reallocarray(memory, count, size), count * size);
}

static void *watch_realloc(void *memory, size_t bytes) {
    return watch_reallocarray(memory, 1, bytes);
}

static void watch_free(void *memory) {
    forget(memory);
    free(memory);
}

static void *watch_mmap(void *address, size_t bytes, int protection, int flags, int file,
                        off_t offset) {
    heap.observe("mmap", bytes);
    return mmap(address, bytes, protection, flags, file, offset);
}

/* Each form of C++'s new, by its symbol. These blocks are not remembered: C++'s library deletes
 * much of what its headers' code makes. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define WATCH_NEW(symbol, parameters, ...)                                                         \
    static void *watch##symbol parameters {                                                        \
        heap.observe("new", bytes);                                                                \
        return ((void *(*)parameters)symbols_find(heap.library, #symbol))(__VA_ARGS__);            \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

WATCH_NEW(_Znwm, (size_t bytes), bytes)
WATCH_NEW(_Znam, (size_t bytes), bytes)
WATCH_NEW(_ZnwmRKSt9nothrow_t, (size_t bytes, void *tag), bytes, tag)
WATCH_NEW(_ZnamRKSt9nothrow_t, (size_t bytes, void *tag), bytes, tag)
WATCH_NEW(_ZnwmSt11align_val_t, (size_t bytes, size_t alignment), bytes, alignment)
WATCH_NEW(_ZnamSt11align_val_t, (size_t bytes, size_t alignment), bytes, alignment)
WATCH_NEW(_ZnwmSt11align_val_tRKSt9nothrow_t, (size_t bytes, size_t alignment, void *tag), bytes,
          alignment, tag)
WATCH_NEW(_ZnamSt11align_val_tRKSt9nothrow_t, (size_t bytes, size_t alignment, void *tag), bytes,
          alignment, tag)

#define WATCHED(name)                                                                              \
    { #name, (any_function)watch##name }

ebb_status heap_watch(const char *path, void *library, heap_observer *observe, ebb_error *error) {
    static const redirection watched[] = {
        {"malloc", (any_function)watch_malloc},
        {"calloc", (any_function)watch_calloc},
        {"aligned_alloc", (any_function)watch_aligned_alloc},
        {"memalign", (any_function)watch_memalign},
        {"posix_memalign", (any_function)watch_posix_memalign},
        {"strdup", (any_function)watch_strdup},
        {"strndup", (any_function)watch_strndup},
        {"realloc", (any_function)watch_realloc},
        {"reallocarray", (any_function)watch_reallocarray},
        {"free", (any_function)watch_free},
        {"mmap", (any_function)watch_mmap},
        {"mmap64", (any_function)watch_mmap},
        WATCHED(_Znwm),
        WATCHED(_Znam),
        WATCHED(_ZnwmRKSt9nothrow_t),
        WATCHED(_ZnamRKSt9nothrow_t),
        WATCHED(_ZnwmSt11align_val_t),
        WATCHED(_ZnamSt11align_val_t),
        WATCHED(_ZnwmSt11align_val_tRKSt9nothrow_t),
        WATCHED(_ZnamSt11align_val_tRKSt9nothrow_t),
    };
    heap.observe = observe;
    heap.library = library;
    return symbols_redirect(path, library, watched, COUNT_OF(watched), error);
}

uint64_t heap_settle(void) {
    pthread_mutex_lock(&heap.lock);
    const uint64_t left = heap.bytes;
    tdestroy(heap.blocks, free);
    heap.blocks = NULL;
    heap.bytes = 0;
    pthread_mutex_unlock(&heap.lock);
    return left;
}
