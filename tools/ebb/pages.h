/* What --report shows. Like the text for people, each page is made from its command's report. */
#ifndef EBB_TOOLS_PAGES_H
#define EBB_TOOLS_PAGES_H

#include <stdio.h>

#include "tools/ebb/report.h"

void draw_run_page(FILE *page, const json_t *report);
void draw_plan_page(FILE *page, const json_t *report);
void draw_soak_page(FILE *page, const json_t *report);

#endif
