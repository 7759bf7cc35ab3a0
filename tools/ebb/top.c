#include "tools/ebb/top.h"

#include <math.h>

#include "tools/ebb/elements.h"
#include "tools/ebb/labels.h"

/* The entry that follows `previous` by falling value, then rising index, or `all.count` if none
 * does. `all.count` as `previous` asks for the first. NaN has no place in that order. */
static size_t next_largest(elements all, size_t previous) {
    const bool first = previous == all.count;
    const double bound = first ? INFINITY : element_get(all, previous);
    size_t best = all.count;
    for (size_t i = 0; i < all.count; i++) {
        const double value = element_get(all, i);
        const bool follows = value < bound || (value == bound && (first || i > previous));
        if (follows && (best == all.count || value > element_get(all, best))) {
            best = i;
        }
    }
    return best;
}

ebb_status top_report(job *work, int64_t wanted, const json_t *labels, ebb_error *error) {
    const ebb_tensor *first = work->output_count ? work->outputs[0] : NULL;
    TRY(labels ? labels_check(labels, first, error) : EBB_OK);
    const elements all = first ? elements_of(first) : (elements){0};
    const size_t label_count = json_array_size(labels);
    json_t *top = json_array();
    size_t index = all.count;
    for (; wanted > 0 && (index = next_largest(all, index)) < all.count; wanted--) {
        json_t *entry = json_pack("{sI so}", "index", (json_int_t)index, "value",
                                  number_value(element_get(all, index)));
        if (label_count > 0) {
            json_t *label = json_array_get(labels, index % label_count);
            entry = with_member(entry, "label", json_incref(label));
        }
        top = with_item(top, entry);
    }
    return report_add(work->report, json_pack("{so}", "top", top), error);
}

void top_print(const json_t *top) {
    print_blank_line();
    print_line("  rank     index       value");
    for (size_t i = 0; i < json_array_size(top); i++) {
        const json_t *entry = json_array_get(top, i);
        const char *label = text_at(entry, "label");
        phrase value = {0};
        if (json_is_null(json_object_get(entry, "value"))) {
            phrase_add(&value, "infinite");
        } else {
            phrase_add(&value, "%.5g", number_at(entry, "value"));
        }
        print_line("  %4zu  %8.0f  %10s%s%s", i + 1, number_at(entry, "index"), value.text,
                   *label ? "  " : "", label);
    }
}
