/* The innermost axes that are not mapped form a chunk, which is copied whole. The next axis gives
 * the columns, whose sources are looked up once and then serve every row. */
#include "plugins/ref/remap.h"

#include "plugins/ref/copy.h"
#include "plugins/ref/parallel.h"
#include "plugins/ref/values.h"

typedef struct remapping {
    const ref_mapping *mapping;
    int64_t input_strides[EBB_MAX_RANK];
    int32_t column_place; /* among the output's axes, as they are stored */
    int64_t chunk;        /* in elements */
    int64_t columns;
    int64_t block_columns;
    int64_t rows;
} remapping;

/* The offset in the input that the output's `index` on one axis stands for, or REF_NO_SOURCE. */
static int64_t source_offset(const remapping *job, int32_t axis, int64_t index) {
    const ref_mapping *mapping = job->mapping;
    if (mapping->mapped_axes >> axis & 1) {
        index = mapping->source(mapping->rule, axis, index + ebb_origin(mapping->output, axis));
        index -= ebb_origin(mapping->input, axis);
    }
    bool inside = index >= 0 && index < mapping->input->dims[axis];
    return inside ? index * job->input_strides[axis] : REF_NO_SOURCE;
}

static int64_t row_offset(const remapping *job, int64_t row) {
    const ebb_operand *output = job->mapping->output;
    int64_t total = 0;
    for (int32_t place = job->column_place - 1; place >= 0; place--) {
        int32_t axis = ebb_stored_axis(output, place);
        int64_t offset = source_offset(job, axis, row % output->dims[axis]);
        if (offset == REF_NO_SOURCE) {
            return REF_NO_SOURCE;
        }
        total += offset;
        row /= output->dims[axis];
    }
    return total;
}

/* Inlined with a constant size, each memcpy is one move. */
static inline void pick_elements(char *to, const char *from, const int64_t *offsets, int64_t count,
                                 const void *filler, size_t bytes) {
    for (int64_t i = 0; i < count; i++) {
        memcpy(to + i * bytes, offsets[i] < 0 ? filler : from + offsets[i] * bytes, bytes);
    }
}

static void copy_row(const remapping *job, int64_t row, int64_t first, const int64_t *offsets,
                     int64_t count) {
    const ref_mapping *mapping = job->mapping;
    ref_span to = ref_span_of(mapping->output, (row * job->columns + first) * job->chunk, 1);
    ref_element element = mapping->filler;
    ref_span filler = {&element, to.dtype, 0};
    int64_t offset = row_offset(job, row);
    if (offset == REF_NO_SOURCE) {
        ref_convert(to, filler, count * job->chunk);
        return;
    }
    ref_span from = ref_span_of(mapping->input, offset, 1);
    size_t bytes = ebb_dtype_bytes(to.dtype);
    if (job->chunk == 1 && bytes == sizeof(float)) {
        pick_elements(to.data, from.data, offsets, count, filler.data, sizeof(float));
    } else if (job->chunk == 1) {
        pick_elements(to.data, from.data, offsets, count, filler.data, bytes);
    } else {
        for (int64_t i = 0; i < count; i++) {
            ref_convert(ref_shift(to, i * job->chunk),
                        offsets[i] == REF_NO_SOURCE ? filler : ref_shift(from, offsets[i]),
                        job->chunk);
        }
    }
}

/* An item is one row of one block of columns. */
static void copy_rows(void *argument, int64_t begin, int64_t end) {
    const remapping *job = argument;
    int32_t column_axis = ebb_stored_axis(job->mapping->output, job->column_place);
    while (begin < end) {
        int64_t first = begin / job->rows * job->block_columns;
        int64_t count = ref_min(job->block_columns, job->columns - first);
        int64_t offsets[REF_BLOCK];
        for (int64_t i = 0; i < count; i++) {
            offsets[i] = source_offset(job, column_axis, first + i);
        }
        for (int64_t row = begin % job->rows; row < job->rows && begin < end; row++, begin++) {
            copy_row(job, row, first, offsets, count);
        }
    }
}

void ref_remap(const ebb_step *step, const ref_mapping *mapping) {
    const ebb_operand *output = mapping->output;
    if (mapping->mapped_axes == 0) {
        ref_broadcast(step, output, mapping->input);
        return;
    }
    remapping job = {.mapping = mapping, .column_place = output->rank, .chunk = 1, .columns = 1};
    ebb_strides(mapping->input, job.input_strides);
    int32_t axis = 0;
    do {
        job.chunk *= job.columns;
        axis = ebb_stored_axis(output, --job.column_place);
        job.columns = output->dims[axis];
    } while (!(mapping->mapped_axes >> axis & 1) && job.input_strides[axis] == job.chunk);

    job.rows = ebb_operand_elements(output) / job.chunk / job.columns;
    job.block_columns =
        ref_clamp(REF_TASK_ELEMENTS / job.chunk, 1, ref_min(job.columns, REF_BLOCK));
    ref_parallel(step, job.rows * ref_divide_up(job.columns, job.block_columns),
                 job.block_columns * job.chunk, copy_rows, &job);
}
