/* A command's results are a JSON object, its report. --json prints that, and the text for people is
 * made from it, so the two cannot disagree.
 *
 * Functions that make a value return NULL when memory runs out. Those that take a value own it from
 * then on, and pass a NULL along, so one check at report_add covers all. */
#ifndef EBB_TOOLS_REPORT_H
#define EBB_TOOLS_REPORT_H

#include <jansson.h>

#include "tools/ebb/failure.h"

/* Adds the members of the object `members`. */
EBB_MUST_CHECK ebb_status report_add(json_t *report, json_t *members, ebb_error *error);

/* A string, even if `text` is not UTF-8; null if it is NULL. */
json_t *text_value(const char *text);
/* Null for NaN and the infinities, which JSON lacks. */
json_t *number_value(double number);
/* Null for 0, which stands for no limit, or a figure that cannot be read. */
json_t *measured_value(uint64_t figure);
/* An array with null for each size that may vary; null if `rank` is negative. */
json_t *shape_value(const int64_t *dims, int64_t rank);

/* Each returns its first argument, changed. */
json_t *with_item(json_t *array, json_t *item);
json_t *with_member(json_t *object, const char *key, json_t *value);
json_t *with_one_counted(json_t *object, const char *key);
/* Orders objects by a numeric member, largest first, and keeps the order of equals. */
json_t *sorted_by(json_t *array, const char *key);

/* Members of an object. Where there is none they give "", 0 and "unknown". */
const char *text_at(const json_t *object, const char *key);
double number_at(const json_t *object, const char *key);
phrase bytes_at(const json_t *object, const char *key);

/* The width of a column that shows a text member of each object in `array`. */
int column_width(const json_t *array, const char *key);

#endif
