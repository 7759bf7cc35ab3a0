/* TopK, Compress and Unique. */
#include <inttypes.h>

#include "plugins/ref/parallel.h"
#include "plugins/ref/ranking.h"

static bool has_axis(const ebb_step *step) {
    return ebb_op_attribute(step->op, "axis") != NULL;
}

/* The input around its axis. With none it is flat. */
static ref_split slices_of(const ebb_step *step) {
    const ebb_operand *input = step->inputs[0];
    return has_axis(step) ? ref_split_at(input, ebb_axis_attribute(step))
                          : (ref_split){input, 1, ebb_operand_elements(input), 1};
}

static void store_index(const ebb_operand *output, int64_t offset, int64_t value) {
    if (output) {
        ((int64_t *)output->data)[offset] = value;
    }
}

/* ---- TopK ---- */

/* The result is in order whatever `sorted` says, since the other order is anyone's choice. */
static void rank_line(const void *argument, int64_t line, void *slot) {
    const ebb_step *step = argument;
    const ref_split all = slices_of(step);
    const ebb_operand *values = step->outputs[0];
    int64_t k = values->dims[ebb_axis_attribute(step)];
    ref_span from = ref_span_of(all.operand, ref_line_start(&all, line), all.after);
    ref_ranking ranking = {.entries = slot, .capacity = k};
    ref_ranking_offer_all(&ranking, from, all.length, ebb_op_int(step->op, "largest") != 0);
    ref_ranking_sort(&ranking);
    for (int64_t i = 0, to = ref_line_offset(line, k, all.after); i < k; i++, to += all.after) {
        int64_t index = ranking.entries[i].index;
        ref_convert(ref_span_of(values, to, 1), ref_shift(from, index * all.after), 1);
        store_index(ebb_output_of(step, 1), to, index);
    }
}

static ref_slotted lines_to_rank(const ebb_step *step) {
    const ref_split all = slices_of(step);
    int64_t k = step->outputs[0]->dims[ebb_axis_attribute(step)];
    return (ref_slotted){ref_line_count(&all), (double)all.length, k * sizeof(ref_ranked),
                         rank_line};
}

static ebb_status measure_top_k(const ebb_step *step, ebb_needs *out_needs, ebb_error *error) {
    (void)error;
    const ref_slotted lines = lines_to_rank(step);
    ref_slotted_measure(step, &lines, out_needs);
    return EBB_OK;
}

static ebb_status run_top_k(const ebb_step *step, ebb_error *error) {
    (void)error;
    const ref_slotted lines = lines_to_rank(step);
    ref_slotted_run(step, &lines, step);
    return EBB_OK;
}

/* ---- Keeping some slices ---- */

static void report_kept_slices(const ebb_step *step, int64_t kept, ebb_result_shape *out_shape) {
    const ebb_operand *output = step->outputs[0];
    out_shape->rank = output->rank;
    memcpy(out_shape->dims, output->dims, output->rank * sizeof(int64_t));
    out_shape->dims[has_axis(step) ? ebb_axis_attribute(step) : 0] = kept;
}

static int64_t kept_slices(const ebb_step *step) {
    return step->outputs[0]->dims[has_axis(step) ? ebb_axis_attribute(step) : 0];
}

/* Copies slice `from` of the input to slice `to` of an output that has `kept` of them. */
static void copy_slice(const ref_split *all, int64_t from, const ebb_operand *output, int64_t to,
                       int64_t kept) {
    if (all->before > 0 && all->after > 0) {
        ref_convert_rows(ref_span_of(output, to * all->after, 1), kept * all->after,
                         ref_span_of(all->operand, from * all->after, 1), all->length * all->after,
                         all->before, all->after);
    }
}

/* ---- Compress ---- */

static ebb_status compress_shape(const ebb_step *step, ebb_result_shape *const *out_shapes,
                                 ebb_error *error) {
    const uint8_t *condition = step->inputs[1]->data;
    int64_t count = slices_of(step).length;
    int64_t kept = 0;
    for (int64_t i = 0; i < step->inputs[1]->dims[0]; i++) {
        if (condition[i] && i >= count) {
            return step->host->fail(error, EBB_ERROR_INPUT,
                                    "the condition is true at %" PRId64
                                    ", but there are only %" PRId64 " slices",
                                    i, count);
        }
        kept += condition[i] != 0;
    }
    report_kept_slices(step, kept, out_shapes[0]);
    return EBB_OK;
}

static ebb_status run_compress(const ebb_step *step, ebb_error *error) {
    (void)error;
    const uint8_t *condition = step->inputs[1]->data;
    const ref_split all = slices_of(step);
    int64_t length = ebb_min(step->inputs[1]->dims[0], all.length);
    int64_t kept = kept_slices(step);
    for (int64_t from = 0, to = 0; from < length && to < kept; from++) {
        if (condition[from]) {
            copy_slice(&all, from, step->outputs[0], to++, kept);
        }
    }
    return EBB_OK;
}

/* ---- Unique ----
 * The workspace holds two lists. The first has every slice, in order; the second has each group of
 * equal ones as it is to be output, by its start in the first. */

static int compare_slices(const void *context, int64_t left, int64_t right) {
    const ref_split *all = context;
    for (int64_t i = 0; i < ref_line_count(all); i++) {
        int64_t line = ref_line_start(all, i);
        uint64_t keys[2];
        ref_order_keys(
            keys, ref_span_of(all->operand, line + left * all->after, (right - left) * all->after),
            2);
        if (keys[0] != keys[1]) {
            return keys[0] < keys[1] ? -1 : 1;
        }
    }
    return 0;
}

static void sort_slices(const ref_split *all, ref_ranked *entries) {
    int64_t elements = ref_line_count(all);
    ref_ranking ranking = {entries, all->length, 0, elements > 1 ? compare_slices : NULL, all};
    if (elements > 0) {
        ref_ranking_offer_all(&ranking, ref_span_of(all->operand, 0, all->after), all->length,
                              false);
    }
    while (ranking.count < all->length) {
        ref_ranking_offer(&ranking, (ref_ranked){0, ranking.count});
    }
    ref_ranking_sort(&ranking);
}

static int64_t group_end(const ref_split *all, const ref_ranked *entries, int64_t start) {
    int64_t end = start + 1;
    while (end < all->length && entries[end].key == entries[start].key &&
           (ref_line_count(all) == 1 ||
            compare_slices(all, entries[start].index, entries[end].index) == 0)) {
        end++;
    }
    return end;
}

static ebb_status measure_unique(const ebb_step *step, ebb_needs *out_needs, ebb_error *error) {
    (void)error;
    out_needs->least_workspace_bytes = slices_of(step).length * 2 * sizeof(ref_ranked);
    return EBB_OK;
}

enum { FIRST_INDICES = 1, INVERSE_INDICES, COUNTS };

static ebb_status unique_shapes(const ebb_step *step, ebb_result_shape *const *out_shapes,
                                ebb_error *error) {
    (void)error;
    const ref_split all = slices_of(step);
    ref_ranked *entries = step->workspace;
    ref_ranking groups = {.entries = all.length ? entries + all.length : NULL,
                          .capacity = all.length};
    bool by_value = ebb_op_int(step->op, "sorted") != 0;
    sort_slices(&all, entries);
    for (int64_t start = 0; start < all.length; start = group_end(&all, entries, start)) {
        ref_ranking_offer(&groups, (ref_ranked){by_value ? start : entries[start].index, start});
    }
    ref_ranking_sort(&groups);
    report_kept_slices(step, groups.count, out_shapes[0]);
    for (uint32_t i = FIRST_INDICES; i < step->output_count; i++) {
        out_shapes[i]->rank = 1;
        out_shapes[i]->dims[0] = i == INVERSE_INDICES ? all.length : groups.count;
    }
    return EBB_OK;
}

static ebb_status run_unique(const ebb_step *step, ebb_error *error) {
    (void)error;
    const ref_split all = slices_of(step);
    const ref_ranked *entries = step->workspace;
    int64_t kept = kept_slices(step);
    for (int64_t group = 0; group < kept; group++) {
        int64_t start = entries[all.length + group].index;
        int64_t end = group_end(&all, entries, start);
        copy_slice(&all, entries[start].index, step->outputs[0], group, kept);
        store_index(ebb_output_of(step, FIRST_INDICES), group, entries[start].index);
        store_index(ebb_output_of(step, COUNTS), group, end - start);
        for (int64_t i = start; i < end; i++) {
            store_index(ebb_output_of(step, INVERSE_INDICES), entries[i].index, group);
        }
    }
    return EBB_OK;
}

const ebb_kernel ref_selection_kernels[] = {
    {.op = "Compress", .output_shapes = compress_shape, .run = run_compress},
    {.op = "TopK", .measure = measure_top_k, .run = run_top_k},
    {.op = "Unique", .measure = measure_unique, .output_shapes = unique_shapes, .run = run_unique},
    {0},
};
