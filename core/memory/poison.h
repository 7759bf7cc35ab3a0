/* Tells AddressSanitizer which parts of a larger block may be touched. Elsewhere, nothing. */
#ifndef EBB_CORE_MEMORY_POISON_H
#define EBB_CORE_MEMORY_POISON_H

#include <stdbool.h>
#include <stddef.h>

#if defined(__SANITIZE_ADDRESS__)
#define EBB_ADDRESS_SANITIZER 1
#elif defined(__has_feature)
#define EBB_ADDRESS_SANITIZER __has_feature(address_sanitizer)
#else
#define EBB_ADDRESS_SANITIZER 0
#endif

#if EBB_ADDRESS_SANITIZER
#include <sanitizer/asan_interface.h>
#endif

static inline void ebb_poison(const void *memory, size_t bytes, bool poisoned) {
#if EBB_ADDRESS_SANITIZER
    (poisoned ? __asan_poison_memory_region : __asan_unpoison_memory_region)(memory, bytes);
#else
    (void)memory;
    (void)bytes;
    (void)poisoned;
#endif
}

#endif
