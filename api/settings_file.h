/* Settings from an INI file. */
#ifndef EBB_API_SETTINGS_FILE_H
#define EBB_API_SETTINGS_FILE_H

#include "ebb/ebb.h"

/* Sets the file's keys in order, so a failure leaves those before it set. */
EBB_MUST_CHECK ebb_status ebb_settings_add_file(ebb_settings *settings, const char *path,
                                                ebb_error *error);

#endif
