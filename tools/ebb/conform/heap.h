/* Sees what a plugin's own code asks of the C and C++ libraries' allocators. A shared library that
 * the plugin calls is not seen. One plugin at a time is watched. */
#ifndef EBB_TOOLS_CONFORM_HEAP_H
#define EBB_TOOLS_CONFORM_HEAP_H

#include "tools/ebb/failure.h"

/* Called on the allocating thread, with the name of the function. */
typedef void heap_observer(const char *function, uint64_t bytes);

EBB_MUST_CHECK ebb_status heap_watch(const char *path, void *library, heap_observer *observe,
                                     ebb_error *error);

/* The bytes that it took from malloc and its kin and has not freed. Forgets them. */
uint64_t heap_settle(void);

#endif
