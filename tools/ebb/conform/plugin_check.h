/* ebb conform --plugin: chooses the checks, has them performed, and reports them. */
#ifndef EBB_TOOLS_CONFORM_PLUGIN_CHECK_H
#define EBB_TOOLS_CONFORM_PLUGIN_CHECK_H

#include "tools/ebb/comparison.h"
#include "tools/ebb/job.h"

extern const flag_group plugin_check_flags;

bool plugin_check_is_asked(const command_line *line);

/* Adds "plugin" and "checks" to the report, and counts them in "passed", "failed" and
 * "unchecked". `cases` are the author's, from cases_find. */
EBB_MUST_CHECK ebb_status plugin_check(job *work, const json_t *cases, tolerance allowed,
                                       ebb_error *error);

#endif
