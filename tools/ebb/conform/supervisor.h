/* Has child processes perform the checks, so that the command outlives a plugin that crashes or
 * hangs. The command itself never starts a runtime, so it has no threads when it forks. */
#ifndef EBB_TOOLS_CONFORM_SUPERVISOR_H
#define EBB_TOOLS_CONFORM_SUPERVISOR_H

#include "tools/ebb/conform/session.h"

/* Performs the board's checks from its current one. Fails if there can be no child, or with the
 * board's refusal. */
EBB_MUST_CHECK ebb_status supervise_checks(const inquiry *asked, ebb_error *error);

#endif
