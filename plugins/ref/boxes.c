#include "plugins/ref/boxes.h"

enum { COUNTS_OUTPUT = 2 };

static float area_of(const ref_box *box, float offset) {
    float width = box->high[0] - box->low[0];
    float height = box->high[1] - box->low[1];
    return width < 0 || height < 0 ? 0 : (width + offset) * (height + offset);
}

float ref_overlap(const ref_box *a, const ref_box *b, float offset) {
    float shared = 1;
    for (int axis = 0; axis < 2; axis++) {
        if (b->low[axis] > a->high[axis] || b->high[axis] < a->low[axis]) {
            return 0;
        }
        shared *= (a->high[axis] < b->high[axis] ? a->high[axis] : b->high[axis]) -
                  (a->low[axis] > b->low[axis] ? a->low[axis] : b->low[axis]) + offset;
    }
    return shared / (area_of(a, offset) + area_of(b, offset) - shared);
}

ref_sieve ref_sieve_of(const ebb_step *step, ref_box *room) {
    return (ref_sieve){.offset = ebb_op_int(step->op, "pixel_offset") ? 1.0F : 0.0F,
                       .threshold = ebb_op_float(step->op, "iou_threshold"),
                       .eta = ebb_op_float(step->op, "eta"),
                       .kept = room};
}

bool ref_sieve_keeps(ref_sieve *sieve, const ref_box *box) {
    for (int64_t i = 0; i < sieve->count; i++) {
        if (!(ref_overlap(box, &sieve->kept[i], sieve->offset) <= sieve->threshold)) {
            return false;
        }
    }
    sieve->kept[sieve->count++] = *box;
    if (sieve->eta < 1 && sieve->threshold > 0.5F) {
        sieve->threshold *= sieve->eta;
    }
    return true;
}

int64_t ref_at_most(const ebb_step *step, const char *attribute, int64_t count) {
    int64_t most = ebb_op_int(step->op, attribute);
    return most < 0 ? count : ebb_min(most, count);
}

void ref_report_rows(ebb_result_shape *const *out_shapes, const ebb_step *step, int64_t columns,
                     const int64_t *counts, int64_t images) {
    int64_t rows = 0;
    for (int64_t image = 0; image < images; image++) {
        rows += counts[image];
    }
    for (uint32_t i = 0; i < step->output_count; i++) {
        if (out_shapes[i]) {
            out_shapes[i]->rank = i == COUNTS_OUTPUT ? 1 : 2;
            out_shapes[i]->dims[0] = i == COUNTS_OUTPUT ? images : rows;
            out_shapes[i]->dims[1] = i == 0 ? columns : 1;
        }
    }
}

void ref_store_counts(const ebb_step *step, const int64_t *counts, int64_t images) {
    const ebb_operand *output = ebb_output_of(step, COUNTS_OUTPUT);
    for (int64_t image = 0; output && image < images; image++) {
        ((int32_t *)output->data)[image] = (int32_t)counts[image];
    }
}
