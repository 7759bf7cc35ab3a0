/* Compares results with the reference's. One child writes every tensor to a file, and others read
 * them back a piece at a time, so nobody holds them all. The model's outputs decide whether there
 * is a difference; the tensors before them, matched by name, say where it starts. */
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "tools/ebb/doctor/examinations.h"

#define RELATIVE_TOLERANCE 1e-4
#define ABSOLUTE_TOLERANCE 1e-6

enum { PIECE_WORDS = 4096, MOST_KEPT_BYTES = 512 * MEBIBYTE };

/* In the file, each is followed by the tensor's bytes. */
typedef struct record {
    phrase key;
    int64_t dtype;
    uint64_t bytes;
    shape shape;
} record;

typedef struct mismatch {
    bool found;
    double relative_error; /* NaN where numbers cannot express it */
    phrase how;
} mismatch;

typedef struct comparison {
    patient *self;
    FILE *file;
    json_t *offsets; /* of the records, by key; when writing, the keys that have one */
    size_t request;
    bool broken;       /* the file could not be written or read */
    size_t first_node; /* to compute something else than the reference, or EBB_NO_NODE */
    double first_error;
} comparison;

/* A name that is too long is cut off. Only the first tensor with a key counts. */
static phrase key_of(const comparison *state, const char *role, const char *name) {
    phrase key = {0};
    phrase_add(&key, "%zu %s %s", state->request, role, name);
    text_make_valid(key.text);
    return key;
}

static phrase output_key(const comparison *state, size_t index) {
    phrase number = {0};
    phrase_add(&number, "%zu", index);
    return key_of(state, "output", number.text);
}

static record record_of(phrase key, const ebb_tensor *tensor) {
    record header = {
        key, ebb_tensor_dtype(tensor), ebb_tensor_bytes(tensor), {ebb_tensor_rank(tensor), {0}}};
    for (size_t axis = 0; axis < header.shape.rank; axis++) {
        header.shape.dims[axis] = ebb_tensor_dims(tensor)[axis];
    }
    return header;
}

static void write_tensor(comparison *state, phrase key, const ebb_tensor *tensor) {
    if (json_object_get(state->offsets, key.text)) {
        return;
    }
    const record header = record_of(key, tensor);
    state->broken |=
        json_object_set_new(state->offsets, key.text, json_true()) != 0 ||
        fwrite(&header, sizeof header, 1, state->file) != 1 ||
        (header.bytes && fwrite(ebb_tensor_data(tensor), header.bytes, 1, state->file) != 1);
}

static void write_result(void *user, size_t node, const char *name, const ebb_tensor *result) {
    (void)node;
    comparison *state = user;
    if (name && *name && ftello(state->file) < MOST_KEPT_BYTES) {
        write_tensor(state, key_of(state, "tensor", name), result);
    }
}

static void write_outputs(comparison *state) {
    const job *work = &state->self->work;
    for (size_t i = 0; i < work->output_count; i++) {
        write_tensor(state, output_key(state, i), work->outputs[i]);
    }
    state->broken |= fflush(state->file) != 0;
}

static bool read_at(comparison *state, void *into, size_t bytes, off_t offset) {
    state->broken |= pread(fileno(state->file), into, bytes, offset) != (ssize_t)bytes;
    return !state->broken;
}

static void read_offsets(comparison *state) {
    record header;
    for (off_t offset = 0;
         pread(fileno(state->file), &header, sizeof header, offset) == sizeof header;
         offset += (off_t)(sizeof header + header.bytes)) {
        state->broken |=
            json_object_set_new(state->offsets, header.key.text, json_integer(offset)) != 0;
    }
}

typedef struct distance {
    double squared_error, squared_size, largest_error;
    uint64_t unequal; /* of the elements that must be equal: integers, infinities and NaNs */
} distance;

static void add_distance(distance *sum, elements actual, elements expected) {
    const size_t width = ebb_dtype_bytes(actual.dtype);
    for (size_t i = 0; i < actual.count; i++) {
        const double got = element_get(actual, i);
        const double wanted = element_get(expected, i);
        if (actual.dtype == EBB_BOOL) {
            sum->unequal += (got != 0) != (wanted != 0);
        } else if (!is_floating(actual.dtype)) {
            sum->unequal += memcmp((char *)actual.data + i * width,
                                   (char *)expected.data + i * width, width) != 0;
        } else if (!isfinite(got) || !isfinite(wanted)) {
            sum->unequal += got != wanted && !(isnan(got) && isnan(wanted));
        } else {
            sum->squared_error += (got - wanted) * (got - wanted);
            sum->squared_size += wanted * wanted;
            sum->largest_error = fmax(sum->largest_error, fabs(got - wanted));
        }
    }
}

static distance distance_from(comparison *state, const ebb_tensor *tensor, off_t offset) {
    const elements all = elements_of(tensor);
    const size_t width = ebb_dtype_bytes(all.dtype);
    uint64_t piece[PIECE_WORDS];
    distance sum = {0};
    for (size_t done = 0; done < all.count; done += PIECE_WORDS) {
        const size_t count = all.count - done < PIECE_WORDS ? all.count - done : PIECE_WORDS;
        if (read_at(state, piece, count * width, offset + (off_t)(done * width))) {
            add_distance(&sum, (elements){all.dtype, (char *)all.data + done * width, count},
                         (elements){all.dtype, piece, count});
        }
    }
    return sum;
}

/* A tensor that the reference lacks, or that has been compared already, matches. */
static mismatch compare(comparison *state, phrase key, const ebb_tensor *tensor) {
    mismatch result = {.relative_error = NAN};
    const json_t *place = json_object_get(state->offsets, key.text);
    const off_t offset = json_integer_value(place);
    record expected;
    if (!place || !read_at(state, &expected, sizeof expected, offset)) {
        return result;
    }
    json_object_del(state->offsets, key.text);
    const record actual = record_of(key, tensor);
    if (actual.dtype != expected.dtype ||
        memcmp(&actual.shape, &expected.shape, sizeof actual.shape) != 0) {
        return (mismatch){true, NAN, {"in its type or shape"}};
    }
    const distance sum = distance_from(state, tensor, offset + (off_t)sizeof expected);
    if (sum.unequal) {
        result.found = true;
        phrase_add(&result.how, "in %" PRIu64 " integers, infinities or NaNs", sum.unequal);
    } else if (sum.largest_error >= ABSOLUTE_TOLERANCE) {
        result.relative_error = sqrt(sum.squared_error / sum.squared_size);
        result.found = result.relative_error >= RELATIVE_TOLERANCE;
        phrase_add(&result.how, "by a relative error of %.2g", result.relative_error);
    }
    return result;
}

static void compare_result(void *user, size_t node, const char *name, const ebb_tensor *result) {
    comparison *state = user;
    if (state->first_node == EBB_NO_NODE && name && *name) {
        const mismatch seen = compare(state, key_of(state, "tensor", name), result);
        state->first_node = seen.found ? node : EBB_NO_NODE;
        state->first_error = seen.found ? seen.relative_error : NAN;
    }
}

static void compare_outputs(comparison *state) {
    const job *work = &state->self->work;
    outcome *result = state->self->outcome;
    for (size_t i = 0; i < work->output_count && result->symptom.kind == HEALTHY; i++) {
        const mismatch seen = compare(state, output_key(state, i), work->outputs[i]);
        if (seen.found) {
            result->symptom = (symptom){
                .kind = DIFFERENCE,
                .suspect = suspect_at(state->self, state->first_node),
                .request = result->request,
                .figures = {{"relative_error", seen.relative_error},
                            {"node_relative_error", state->first_error}},
            };
            phrase_add(&result->symptom.what, "the output '%s' differs from ref's %s",
                       ebb_model_output_at(work->model, i)->name, seen.how.text);
        }
    }
}

static ebb_status run_samples(comparison *state, uint64_t most, const observer *watching,
                              void (*after_run)(comparison *state), ebb_error *error) {
    patient *self = state->self;
    TRY(patient_admit(self, error));
    uint64_t requests[MOST_SAMPLES];
    const size_t sampled = requests_sample(&self->work, self->study->folder, requests);
    const size_t count = sampled < most ? sampled : most;
    self->outcome->due = count;
    for (; state->request < count && self->outcome->symptom.kind == HEALTHY; state->request++) {
        state->first_node = EBB_NO_NODE;
        state->first_error = NAN;
        TRY(patient_draw(self, requests[state->request], FILL_FULLY, error));
        TRY(patient_run(self, watching, error));
        after_run(state);
        if (state->broken) {
            return FAIL(error, ERROR_OUTPUT, "cannot keep ref's results in a temporary file: %s",
                        errno_phrase().text);
        }
        self->outcome->done++;
    }
    symptom *found = &self->outcome->symptom;
    if (found->kind == HEALTHY) {
        found->figures[0] = (figure){"requests", (double)count};
        phrase_add(&found->what, "none in %zu request%s, up to %s", count, count == 1 ? "" : "s",
                   self->outcome->request.text);
    }
    return EBB_OK;
}

ebb_status record_reference(patient *self, ebb_error *error) {
    comparison state = {.self = self, .file = self->study->reference, .offsets = json_object()};
    const observer watching = {&state, NULL, write_result};
    const ebb_status status = run_samples(&state, MOST_SAMPLES, &watching, write_outputs, error);
    json_decref(state.offsets);
    return status;
}

ebb_status examine_difference(patient *self, ebb_error *error) {
    comparison state = {.self = self, .file = self->study->reference, .offsets = json_object()};
    read_offsets(&state);
    const observer watching = {&state, NULL, self->confirming ? NULL : compare_result};
    const ebb_status status =
        run_samples(&state, self->study->recorded, &watching, compare_outputs, error);
    json_decref(state.offsets);
    return status;
}
