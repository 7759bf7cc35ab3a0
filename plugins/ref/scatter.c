/* The gathers and scatters whose indices name single elements, or slices by tuples, and
 * TensorScatter. A scatter applies its updates in order, so the last of equal indices wins. */
#include <inttypes.h>
#include <math.h>

#include "plugins/ref/copy.h"
#include "plugins/ref/indices.h"
#include "plugins/ref/parallel.h"

enum { DATA, INDICES, UPDATES };

/* ---- Applying updates ---- */

enum { REPLACE, ADD, MUL, MAX, MIN };
static const char *const reductions[] = {"none", "add", "mul", "max", "min", NULL};

static double reduce_reals(int reduction, double old, double update) {
    if (reduction == ADD || reduction == MUL) {
        return reduction == ADD ? old + update : old * update;
    }
    return isnan(update) || (reduction == MAX ? update > old : update < old) ? update : old;
}

static uint64_t reduce_integers(int reduction, uint64_t old, uint64_t update, bool is_signed) {
    if (reduction == ADD || reduction == MUL) {
        return reduction == ADD ? old + update : old * update;
    }
    bool is_greater = is_signed ? (int64_t)update > (int64_t)old : update > old;
    return is_greater == (reduction == MAX) ? update : old;
}

/* Both spans are dense. */
static void apply(int reduction, ref_span to, ref_span updates, int64_t count) {
    if (reduction == REPLACE) {
        ref_convert(to, updates, count);
        return;
    }
    ebb_dtype wide = ref_wide_type(to.dtype);
    for (int64_t first = 0; first < count; first += REF_BLOCK) {
        int64_t part = ebb_min(REF_BLOCK, count - first);
        ref_buffer old;
        ref_buffer update;
        ref_convert(ref_dense(&old, wide), ref_shift(to, first), part);
        ref_convert(ref_dense(&update, wide), ref_shift(updates, first), part);
        for (int64_t i = 0; i < part; i++) {
            if (wide == EBB_FLOAT64) {
                old.reals[i] = reduce_reals(reduction, old.reals[i], update.reals[i]);
            } else {
                old.bits[i] =
                    reduce_integers(reduction, old.bits[i], update.bits[i], wide == EBB_INT64);
            }
        }
        ref_convert(ref_shift(to, first), ref_dense(&old, wide), part);
    }
}

static void start_from_data(const ebb_step *step) {
    if (step->outputs[0]->data != step->inputs[DATA]->data) {
        ref_broadcast(step, step->outputs[0], step->inputs[DATA]);
    }
}

/* Slices of the data that a gather packs side by side, or that a scatter unpacks. */
typedef struct exchange {
    const ebb_operand *data;
    const ebb_operand *packed;
    const ebb_operand *indices;
    bool scatters;
    int reduction;
    int32_t first_axis; /* of those that the indices are for */
    int64_t strides[EBB_MAX_RANK];
    ebb_walk walk; /* over the indices, and the data off their axis; only for single elements */
} exchange;

static exchange exchange_of(const ebb_step *step, int32_t first_axis) {
    const ebb_operand *updates = ebb_input_of(step, UPDATES);
    exchange job = {.data = updates ? step->outputs[0] : step->inputs[DATA],
                    .packed = updates ? updates : step->outputs[0],
                    .indices = step->inputs[INDICES],
                    .scatters = updates != NULL,
                    .reduction = ebb_choice(step, "reduction", reductions),
                    .first_axis = first_axis};
    ebb_strides(job.data, job.strides);
    return job;
}

static void move(const exchange *job, int64_t data_offset, int64_t packed_offset, int64_t count) {
    ref_span data = ref_span_of(job->data, data_offset, 1);
    ref_span packed = ref_span_of(job->packed, packed_offset, 1);
    apply(job->reduction, job->scatters ? data : packed, job->scatters ? packed : data, count);
}

static void move_all(const ebb_step *step, exchange *job, int64_t count, int64_t cost,
                     ref_items *items) {
    if (!job->scatters) {
        ref_parallel(step, count, cost, items, job);
        return;
    }
    start_from_data(step);
    if (count > 0 && cost > 0) {
        items(job, 0, count);
    }
}

/* ---- Single elements ---- */

/* Neighbours that are neighbours in the data too move together, as exporters expand one index
 * over a whole slice. */
static void move_elements(void *argument, int64_t begin, int64_t end) {
    const exchange *job = argument;
    int64_t size = job->data->dims[job->first_axis];
    ebb_cursor at;
    ebb_cursor_seek(&job->walk, begin, &at);
    for (int64_t count = 0; begin < end; begin += count) {
        count = ebb_cursor_run(&job->walk, &at, ebb_min(REF_BLOCK, end - begin));
        int64_t offsets[REF_BLOCK];
        ref_convert(ref_dense(offsets, EBB_INT64), ref_span_of(job->indices, begin, 1), count);
        for (int64_t i = 0; i < count; i++) {
            offsets[i] = at.from + i * job->walk.axes[0].from +
                         ebb_from_end(offsets[i], size) * job->strides[job->first_axis];
        }
        for (int64_t first = 0, past = 1; first < count; first = past++) {
            while (past < count && offsets[past] == offsets[past - 1] + 1) {
                past++;
            }
            move(job, offsets[first], begin + first, past - first);
        }
        ebb_cursor_advance(&job->walk, &at, count);
    }
}

static ebb_status run_elements(const ebb_step *step, ebb_error *error) {
    exchange job = exchange_of(step, ebb_axis_attribute(step));
    int64_t count = ebb_operand_elements(job.indices);
    ebb_status status =
        ref_check_indices(step, ref_span_of(job.indices, 0, 1), count, job.first_axis, error);
    if (status != EBB_OK) {
        return status;
    }
    int64_t index_strides[EBB_MAX_RANK];
    ebb_strides(job.indices, index_strides);
    for (int32_t axis = 0; axis < job.indices->rank; axis++) {
        ebb_walk_add(&job.walk, job.indices->dims[axis], index_strides[axis],
                     axis == job.first_axis ? 0 : job.strides[axis]);
    }
    ebb_walk_simplify(&job.walk);
    move_all(step, &job, count, 4, move_elements);
    return EBB_OK;
}

/* ---- Slices by tuples ---- */

static int64_t tuple_length(const exchange *job) {
    return job->indices->dims[job->indices->rank - 1];
}

static int64_t slice_elements(const exchange *job) {
    return ebb_dims_product(job->data, job->first_axis + (int32_t)tuple_length(job),
                            job->data->rank);
}

static void move_slices(void *argument, int64_t begin, int64_t end) {
    const exchange *job = argument;
    int64_t length = tuple_length(job);
    int64_t slice = slice_elements(job);
    int64_t batch_tuples = ebb_dims_product(job->indices, job->first_axis, job->indices->rank - 1);
    int64_t batch_elements = ebb_dims_product(job->data, job->first_axis, job->data->rank);
    for (int64_t tuple = begin; tuple < end; tuple++) {
        int64_t indices[EBB_MAX_RANK];
        ref_convert(ref_dense(indices, EBB_INT64), ref_span_of(job->indices, tuple * length, 1),
                    length);
        int64_t offset = tuple / batch_tuples * batch_elements;
        for (int64_t i = 0, axis = job->first_axis; i < length; i++, axis++) {
            offset += ebb_from_end(indices[i], job->data->dims[axis]) * job->strides[axis];
        }
        move(job, offset, tuple * slice, slice);
    }
}

static ebb_status run_slices(const ebb_step *step, ebb_error *error) {
    exchange job = exchange_of(step, (int32_t)ebb_op_int(step->op, "batch_dims"));
    int64_t tuples = ebb_dims_product(job.indices, 0, job.indices->rank - 1);
    int64_t length = tuple_length(&job);
    for (int32_t i = 0; i < length && tuples > 0; i++) {
        ebb_status status = ref_check_indices(step, ref_span_of(job.indices, i, length), tuples,
                                              job.first_axis + i, error);
        if (status != EBB_OK) {
            return status;
        }
    }
    move_all(step, &job, tuples, slice_elements(&job), move_slices);
    return EBB_OK;
}

/* ---- TensorScatter ---- */

static ebb_status run_tensor_scatter(const ebb_step *step, ebb_error *error) {
    const ebb_operand *update = step->inputs[1];
    const ebb_operand *starts = ebb_input_of(step, 2);
    const ebb_operand *cache = step->outputs[0];
    bool circular = strcmp(ebb_op_string(step->op, "mode"), "circular") == 0;
    int32_t axis = ebb_axis_attribute(step);
    int64_t room = cache->dims[axis];
    int64_t length = update->dims[axis];
    int64_t batch_lines = ebb_dims_product(cache, 1, axis);
    int64_t slice = ebb_dims_product(cache, axis + 1, cache->rank);
    start_from_data(step);
    for (int64_t line = 0; length > 0 && line < cache->dims[0] * batch_lines; line++) {
        int64_t start = starts ? ref_integer_at(starts, line / batch_lines) : 0;
        if (circular) {
            start = ref_wrap(start, room);
        } else if (start < 0 || start > room - length) {
            return step->host->fail(error, EBB_ERROR_INPUT,
                                    "%" PRId64 " positions from write index %" PRId64
                                    " do not fit a cache of %" PRId64,
                                    length, start, room);
        }
        int64_t before_end = ebb_min(length, room - start);
        ref_span to = ref_span_of(cache, line * room * slice, 1);
        ref_span from = ref_span_of(update, line * length * slice, 1);
        ref_convert(ref_shift(to, start * slice), from, before_end * slice);
        ref_convert(to, ref_shift(from, before_end * slice), (length - before_end) * slice);
    }
    return EBB_OK;
}

const ebb_kernel ref_scatter_kernels[] = {
    {.op = "GatherElements", .run = run_elements},
    {.op = "GatherND", .run = run_slices},
    {.op = "ScatterElements", .run = run_elements, .in_place_inputs = EBB_INPUT(DATA)},
    {.op = "ScatterND", .run = run_slices, .in_place_inputs = EBB_INPUT(DATA)},
    {.op = "TensorScatter", .run = run_tensor_scatter, .in_place_inputs = EBB_INPUT(DATA)},
    {0},
};
