/* The names of an output's entries, from a file with one on each line. */
#ifndef EBB_TOOLS_LABELS_H
#define EBB_TOOLS_LABELS_H

#include <jansson.h>

#include "tools/ebb/failure.h"

/* Makes an array of at least one string. */
EBB_MUST_CHECK ebb_status labels_read(const char *path, json_t **out_labels, ebb_error *error);

/* Fails unless there is one for each entry of the last axes of `output`, which may be NULL. */
EBB_MUST_CHECK ebb_status labels_check(const json_t *labels, const ebb_tensor *output,
                                       ebb_error *error);

#endif
