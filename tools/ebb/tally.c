#include "tools/ebb/tally.h"

#include <string.h>

/* Names are in quotes, and their digits do count. */
static bool differ_only_in_numbers(const char *left, const char *right) {
    static const char number[] = "0123456789.";
    for (bool quoted = false;; left++, right++) {
        if (!quoted) {
            left += strspn(left, number);
            right += strspn(right, number);
        }
        if (*left != *right || !*left) {
            return *left == *right;
        }
        quoted ^= *left == '\'';
    }
}

void tally_add(failure_tally *tally, ebb_status status, const ebb_error *error, uint64_t request) {
    if (tally->total++ == 0) {
        tally->first_status = status;
    }
    for (size_t i = 0; i < tally->kind_count; i++) {
        if (differ_only_in_numbers(tally->kinds[i].error.message, error->message)) {
            tally->kinds[i].count++;
            return;
        }
    }
    if (tally->kind_count < MOST_KINDS) {
        tally->kinds[tally->kind_count++] = (failure_kind){*error, request, 1};
    }
}

static json_t *describe_kind(uint64_t count, const char *message, const char *inputs) {
    return json_pack("{sI so so}", "count", (json_int_t)count, "message", text_value(message),
                     "inputs", text_value(inputs));
}

json_t *describe_tally(const failure_tally *tally, const workload *load) {
    json_t *kinds = json_array();
    uint64_t others = tally->total;
    for (size_t i = 0; i < tally->kind_count; i++) {
        const failure_kind *kind = &tally->kinds[i];
        kinds = with_item(kinds, describe_kind(kind->count, kind->error.message,
                                               workload_phrase(load, kind->request).text));
        others -= kind->count;
    }
    kinds = sorted_by(kinds, "count");
    return others ? with_item(kinds, describe_kind(others, "other messages", NULL)) : kinds;
}
