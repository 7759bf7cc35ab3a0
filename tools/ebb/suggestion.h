/* Looks for the name that `typed` was meant to be: offer each known one, then read `name`. */
#ifndef EBB_TOOLS_SUGGESTION_H
#define EBB_TOOLS_SUGGESTION_H

#include <stddef.h>

typedef struct suggestion {
    const char *typed;
    const char *name; /* NULL until something is offered */
    size_t edits;
} suggestion;

void suggestion_offer(suggestion *best, const char *name);

#endif
