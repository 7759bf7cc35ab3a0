/* A count of failed runs by message, in a fixed space. */
#ifndef EBB_TOOLS_TALLY_H
#define EBB_TOOLS_TALLY_H

#include "tools/ebb/ranges.h"
#include "tools/ebb/report.h"

enum { MOST_KINDS = 12 };

/* Messages that differ only in their numbers are of one kind. This has the first of them. */
typedef struct failure_kind {
    ebb_error error;
    uint64_t request, count;
} failure_kind;

typedef struct failure_tally {
    uint64_t total;
    ebb_status first_status;
    size_t kind_count;
    failure_kind kinds[MOST_KINDS];
} failure_tally;

void tally_add(failure_tally *tally, ebb_status status, const ebb_error *error, uint64_t request);
/* [{count, message, inputs}], the most frequent first. */
json_t *describe_tally(const failure_tally *tally, const workload *load);

#endif
