/* A page that stands alone: no script, and nothing to fetch. Text reaches it only through functions
 * that escape it; tags and classes are the program's own. */
#ifndef EBB_TOOLS_HTML_H
#define EBB_TOOLS_HTML_H

#include <stdio.h>

#include "tools/ebb/text.h"

void html_begin(FILE *page, const char *command_name, const char *model_path);
void html_end(FILE *page);

/* `opening` is a tag without its brackets, such as "td class=number". */
void html_element(FILE *page, const char *opening, const char *format, ...) EBB_PRINTF(3, 4);

/* A headline figure. They go between <div class=tiles> and </div>. */
void html_tile(FILE *page, const char *title, const char *figure, const char *note_format, ...)
    EBB_PRINTF(4, 5);

/* `headings` ends with NULL. One that starts with '>' is aligned to the right. One that starts
 * with '?' heads cells of the class "extra", which a narrow page leaves out. */
void html_table_begin(FILE *page, const char *const *headings);
void html_table_end(FILE *page);
/* An extra cell with a bar as long as `part` is of `whole`. */
void html_bar_cell(FILE *page, const char *purpose, double part, double whole);

#endif
