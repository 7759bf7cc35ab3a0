#include "tools/ebb/suggestion.h"

#include <stdbool.h>
#include <string.h>

enum { LONGEST_COMPARED = 127 };

static size_t smaller(size_t left, size_t right) {
    return left < right ? left : right;
}

/* The fewest insertions, deletions and replacements that turn one into the other. */
static size_t count_edits(const char *from, const char *to) {
    const size_t length = strnlen(to, LONGEST_COMPARED);
    size_t edits[LONGEST_COMPARED + 1]; /* from the part of `from` seen, to each prefix of `to` */
    for (size_t i = 0; i <= length; i++) {
        edits[i] = i;
    }
    for (; *from; from++) {
        size_t without_both = edits[0]++;
        for (size_t i = 1; i <= length; i++) {
            const size_t by_replacing = without_both + (*from != to[i - 1]);
            without_both = edits[i];
            edits[i] = smaller(by_replacing, smaller(edits[i], edits[i - 1]) + 1);
        }
    }
    return edits[length];
}

void suggestion_offer(suggestion *best, const char *name) {
    /* An abbreviation is one slip, however much it leaves out. */
    const bool abbreviated = strlen(best->typed) > 2 && strstr(name, best->typed);
    const size_t edits = abbreviated ? 1 : count_edits(best->typed, name);
    if (!best->name || edits < best->edits) {
        best->name = name;
        best->edits = edits;
    }
}
