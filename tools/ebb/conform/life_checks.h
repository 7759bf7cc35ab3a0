/* The checks of a plugin as a whole: what it exports, and how it opens and closes. Each performs
 * the board's current check. */
#ifndef EBB_TOOLS_CONFORM_LIFE_CHECKS_H
#define EBB_TOOLS_CONFORM_LIFE_CHECKS_H

#include "tools/ebb/conform/session.h"

/* Notes the plugin's name and kernels on the board, or the refusal if Ebb cannot load it. */
void check_open(const inquiry *asked);
void check_exports(const inquiry *asked);
void check_failed_open(const inquiry *asked);
void check_unload(const inquiry *asked);

#endif
