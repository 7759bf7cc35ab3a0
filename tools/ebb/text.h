/* Text for people. Names come from models and users, so all of it leaves through print_line and
 * print_message, which let no control character or broken UTF-8 reach the terminal. */
#ifndef EBB_TOOLS_TEXT_H
#define EBB_TOOLS_TEXT_H

#include <stdbool.h>

#include "ebb/ebb.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Call once, before any thread starts. */
void text_use_utf8(void);

/* Replaces with '?' each byte that is not part of valid UTF-8. */
void text_make_valid(char *text);

/* Replaces control characters as well. */
void text_make_printable(char *text);

/* One line of results, on standard output. */
void print_line(const char *format, ...) EBB_PRINTF(1, 2);
void print_blank_line(void);
/* One line on standard error: "ebb: `kind`: ...". Any thread may call it. */
void print_message(const char *kind, const char *format, ...) EBB_PRINTF(2, 3);

/* A short text that is passed by value. What does not fit is dropped. */
typedef struct phrase {
    char text[400];
} phrase;

void phrase_add(phrase *words, const char *format, ...) EBB_PRINTF(2, 3);
/* "97.5 MiB" */
phrase bytes_phrase(uint64_t bytes);
phrase errno_phrase(void);

/* Reads decimal digits at `*cursor` and moves past them. False if none, or too many for the type.
 */
bool scan_number(const char **cursor, int64_t *out_number);

#endif
