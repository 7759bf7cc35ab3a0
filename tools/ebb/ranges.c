#include "tools/ebb/ranges.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* A prime, so that the repeats do not line up with rows. */
enum { QUICK_PERIOD = 8191 };

static bool skip(const char **cursor, const char *expected) {
    const bool found = strncmp(*cursor, expected, strlen(expected)) == 0;
    *cursor += found ? strlen(expected) : 0;
    return found;
}

static bool scan_range(const char **cursor, range *out_range) {
    *out_range = (range){.step = 1, .count = 1, .place_value = 1};
    if (!scan_number(cursor, &out_range->least)) {
        return false;
    }
    int64_t most = out_range->least;
    if (skip(cursor, "..") && (!scan_number(cursor, &most) ||
                               (skip(cursor, "/") && !scan_number(cursor, &out_range->step)))) {
        return false;
    }
    if (most < out_range->least || out_range->step == 0) {
        return false;
    }
    out_range->count += (uint64_t)((most - out_range->least) / out_range->step);
    return true;
}

ebb_status shape_range_parse(const char *text, shape_range *out_sizes, ebb_error *error) {
    *out_sizes = (shape_range){0};
    if (strcmp(text, "scalar") == 0) {
        return EBB_OK;
    }
    const char *cursor = text;
    while (out_sizes->rank < EBB_MAX_RANK &&
           scan_range(&cursor, &out_sizes->dims[out_sizes->rank++])) {
        if (!*cursor) {
            return EBB_OK;
        }
        if (!skip(&cursor, "x")) {
            break;
        }
    }
    return FAIL(error, EBB_ERROR_ARGUMENT,
                "'%s' is not a shape; give up to %d sizes, as in 1x3x224x224, or 'scalar'%s", text,
                EBB_MAX_RANK,
                strchr(text, '.') ? ". A range rises, as in 96..640, or by steps, 96..640/32" : "");
}

bool shape_range_is_fixed(const shape_range *sizes, shape *out_shape) {
    bool fixed = true;
    out_shape->rank = sizes->rank;
    for (size_t axis = 0; axis < sizes->rank; axis++) {
        out_shape->dims[axis] = sizes->dims[axis].least;
        fixed = fixed && sizes->dims[axis].count == 1;
    }
    return fixed;
}

/* Exporters write "?" for any size at all, so that is no name. */
static const char *dim_name(const input_source *source, size_t axis) {
    const char *name = (int32_t)axis < source->port->rank ? source->port->dim_names[axis] : "";
    return strcmp(name, "?") == 0 ? "" : name;
}

/* The first dim that varies together with `dim`, which may be itself. */
static const range *find_leader(const workload *load, const range *dim, const char *name) {
    for (size_t i = 0; *name && i < load->input_count; i++) {
        const input_source *source = &load->sources[i];
        for (size_t axis = 0; axis < source->sizes.rank; axis++) {
            const range *other = &source->sizes.dims[axis];
            if (other->least == dim->least && other->step == dim->step &&
                other->count == dim->count && strcmp(dim_name(source, axis), name) == 0) {
                return other;
            }
        }
    }
    return dim;
}

ebb_status workload_number(workload *load, ebb_error *error) {
    load->shape_count = 1;
    for (size_t i = 0; i < load->input_count; i++) {
        input_source *source = &load->sources[i];
        for (size_t axis = 0; axis < source->sizes.rank; axis++) {
            range *dim = &source->sizes.dims[axis];
            const range *leader = find_leader(load, dim, dim_name(source, axis));
            dim->place_value = leader == dim ? load->shape_count : leader->place_value;
            if (leader == dim && dim->count > INT64_MAX / load->shape_count) {
                return FAIL(error, EBB_ERROR_ARGUMENT,
                            "the ranges have more than 2^63 combinations; give them steps");
            }
            load->shape_count *= leader == dim ? dim->count : 1;
        }
    }
    return EBB_OK;
}

void workload_release(workload *load) {
    for (size_t i = 0; i < load->input_count; i++) {
        ebb_tensor_release(load->sources[i].file);
    }
    free(load->sources);
    *load = (workload){0};
}

/* A permutation of the numbers below `count`, without a table. Each step permutes the numbers of
 * as many bits, so repeating them until the result is in range permutes the range. */
static uint64_t shuffle(uint64_t number, uint64_t count, uint64_t key) {
    int bits = 1;
    while (count >> bits) {
        bits++;
    }
    const uint64_t mask = UINT64_MAX >> (64 - bits);
    do {
        uint64_t state = key;
        for (int round = 0; round < 4; round++) {
            number = (number + next_random(&state)) * 0x9E3779B97F4A7C15U & mask;
            number ^= number >> (bits + 1) / 2;
        }
    } while (number >= count);
    return number;
}

static uint64_t combination_of(const workload *load, uint64_t request) {
    const uint64_t count = load->shape_count;
    if (request >= SMALLEST_REQUEST) {
        return request == SMALLEST_REQUEST ? 0 : count - 1;
    }
    uint64_t seed = load->seed;
    return shuffle(request % count, count, next_random(&seed) + request / count);
}

static shape shape_in(const input_source *source, uint64_t combination) {
    shape drawn = {source->file ? ebb_tensor_rank(source->file) : source->sizes.rank, {0}};
    for (size_t axis = 0; axis < drawn.rank; axis++) {
        const range *dim = &source->sizes.dims[axis];
        drawn.dims[axis] =
            source->file
                ? ebb_tensor_dims(source->file)[axis]
                : dim->least + (int64_t)(combination / dim->place_value % dim->count) * dim->step;
    }
    return drawn;
}

/* Drawing millions of normal numbers takes longer than many a run. */
static void randomize(ebb_tensor *tensor, filling values, uint64_t seed, uint64_t stream) {
    elements first = elements_of(tensor);
    if (values == FILL_QUICKLY && first.count > QUICK_PERIOD) {
        first.count = QUICK_PERIOD;
    }
    elements_randomize(first, seed, stream);
    const size_t period = first.count * ebb_dtype_bytes(first.dtype);
    for (size_t done = period; done < ebb_tensor_bytes(tensor); done += period) {
        const size_t left = ebb_tensor_bytes(tensor) - done;
        memcpy((char *)first.data + done, first.data, left < period ? left : period);
    }
}

static ebb_status draw_input(const input_source *source, shape drawn, filling values,
                             ebb_tensor **out_tensor, ebb_error *error) {
    const ebb_dtype dtype = source->port->dtype;
    if (source->file) {
        return ebb_tensor_wrap(dtype, drawn.dims, drawn.rank, ebb_tensor_data(source->file),
                               out_tensor, error);
    }
    return values == FILL_NOTHING
               ? ebb_tensor_describe(dtype, drawn.dims, drawn.rank, out_tensor, error)
               : ebb_tensor_create(dtype, drawn.dims, drawn.rank, out_tensor, error);
}

ebb_status workload_draw(const workload *load, uint64_t request, filling values,
                         ebb_tensor **tensors, ebb_error *error) {
    const uint64_t combination = combination_of(load, request);
    for (size_t i = 0; i < load->input_count; i++) {
        const input_source *source = &load->sources[i];
        const ebb_status status =
            draw_input(source, shape_in(source, combination), values, &tensors[i], error);
        if (status != EBB_OK) {
            error_prefix(error, "input '%s'", source->port->name);
            return status;
        }
        if (!source->file && values != FILL_NOTHING) {
            randomize(tensors[i], values, load->seed, request * load->input_count + i);
        }
    }
    return EBB_OK;
}

phrase workload_phrase(const workload *load, uint64_t request) {
    const uint64_t combination = combination_of(load, request);
    phrase words = {0};
    for (size_t i = 0; i < load->input_count; i++) {
        const shape drawn = shape_in(&load->sources[i], combination);
        phrase_add(&words, "%s%s=%s", i ? " " : "", load->sources[i].port->name,
                   drawn.rank ? "" : "scalar");
        for (size_t axis = 0; axis < drawn.rank; axis++) {
            phrase_add(&words, "%s%" PRId64, axis ? "x" : "", drawn.dims[axis]);
        }
    }
    return words;
}

void tensors_release(ebb_tensor **tensors, size_t count) {
    for (size_t i = 0; tensors && i < count; i++) {
        ebb_tensor_release(tensors[i]);
        tensors[i] = NULL;
    }
}
