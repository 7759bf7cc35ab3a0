/* What the checks of a plugin came to, for programs and for people. */
#ifndef EBB_TOOLS_CONFORM_VERDICTS_H
#define EBB_TOOLS_CONFORM_VERDICTS_H

#include "tools/ebb/conform/board.h"
#include "tools/ebb/report.h"

EBB_MUST_CHECK ebb_status verdicts_report(board *all, json_t *report, ebb_error *error);
void verdicts_print(const json_t *report);

#endif
