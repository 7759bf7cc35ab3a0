/* The flags that stand for settings. */
#ifndef EBB_TOOLS_SETTINGS_H
#define EBB_TOOLS_SETTINGS_H

#include "tools/ebb/flags.h"

extern const flag_group settings_flags;

/* Applies the INI file, then the environment, then the flags in the order typed, and sends the
 * library's messages to standard error. */
EBB_MUST_CHECK ebb_status settings_fill(ebb_settings *settings, const command_line *line,
                                        ebb_error *error);

bool settings_are_verbose(const command_line *line);

#endif
