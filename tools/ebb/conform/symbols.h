/* The dynamic symbols of a shared object that the loader has accepted, read from its file. */
#ifndef EBB_TOOLS_CONFORM_SYMBOLS_H
#define EBB_TOOLS_CONFORM_SYMBOLS_H

#include "tools/ebb/failure.h"

/* Visits each symbol that it defines for others, but for those that linkers add. */
EBB_MUST_CHECK ebb_status symbols_visit_exports(const char *path,
                                                void (*visit)(void *user, const char *name),
                                                void *user, ebb_error *error);

typedef void (*any_function)(void);

typedef struct redirection {
    const char *name;
    any_function replacement;
} redirection;

/* Makes the loaded `library` call the replacements for those functions of other libraries. What
 * those libraries call does not change. */
EBB_MUST_CHECK ebb_status symbols_redirect(const char *path, void *library,
                                           const redirection *wanted, size_t count,
                                           ebb_error *error);

/* What a call of that name from `library` is bound to, or NULL. */
any_function symbols_find(void *library, const char *name);

#endif
