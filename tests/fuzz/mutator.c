#include "tests/fuzz/mutator.h"

#include <float.h>
#include <math.h>
#include <pb_decode.h>
#include <pb_encode.h>
#include <string.h>

enum { MOST_DEPTH = 40, MOST_VARINT_BYTES = 10 };

typedef struct field {
    pb_wire_type_t wire;
    size_t begin; /* its tag */
    size_t value; /* a number, or a length and that many bytes */
    size_t content;
    size_t end;
} field;

size_t below(unsigned *seed, size_t bound) {
    return (size_t)rand_r(seed) % bound;
}

int64_t awkward_integer(unsigned *seed) {
    static const int64_t edges[] = {0,         16,        255,       65536,
                                    INT32_MAX, INT32_MIN, 1LL << 32, 1LL << 40,
                                    1LL << 47, 1LL << 62, INT64_MAX, INT64_MIN};
    if (below(seed, 4)) {
        return (int64_t)below(seed, 12) - 3;
    }
    return (int64_t)((uint64_t)edges[below(seed, sizeof edges / sizeof *edges)] + below(seed, 3) -
                     1);
}

float awkward_float(unsigned *seed) {
    static const float sizes[] = {0,    1e-40F, 1e-9F,   0.5F,     1,  3,
                                  3e9F, 1e19F,  FLT_MAX, INFINITY, NAN};
    return sizes[below(seed, sizeof sizes / sizeof *sizes)] * (below(seed, 3) ? 1.0F : -1.0F);
}

/* Bytes that are no message: a name, or a tensor's elements. */
static size_t mutate_leaf(uint8_t *data, size_t size, size_t room, unsigned *seed) {
    if (size && size % sizeof(int64_t) == 0 && below(seed, 2)) {
        const int64_t number = awkward_integer(seed);
        memcpy(data + below(seed, size / sizeof number) * sizeof number, &number, sizeof number);
    } else if (size && size % sizeof(float) == 0 && below(seed, 4)) {
        const float number = awkward_float(seed);
        memcpy(data + below(seed, size / sizeof number) * sizeof number, &number, sizeof number);
    } else {
        return LLVMFuzzerMutate(data, size, room);
    }
    return size;
}

/* A field at random, messages more often than numbers. False if the bytes are no message. */
static bool choose_field(const uint8_t *data, size_t size, unsigned *seed, field *out_field) {
    size_t total = 0;
    for (pb_istream_t stream = pb_istream_from_buffer(data, size); stream.bytes_left;) {
        field next = {.begin = size - stream.bytes_left};
        uint32_t number = 0;
        uint32_t length = 0;
        bool at_end = false;
        if (!pb_decode_tag(&stream, &next.wire, &number, &at_end) || number == 0) {
            return false;
        }
        next.value = size - stream.bytes_left;
        if (next.wire == PB_WT_STRING
                ? !pb_decode_varint32(&stream, &length) || !pb_read(&stream, NULL, length)
                : !pb_skip_field(&stream, next.wire)) {
            return false;
        }
        next.end = size - stream.bytes_left;
        next.content = next.end - length;
        const size_t weight = 16 + (length < 400 ? length : 400);
        total += weight;
        if (below(seed, total) < weight) {
            *out_field = next;
        }
    }
    return total > 0;
}

static size_t mutate(uint8_t *data, size_t size, size_t room, int depth, unsigned *seed);

/* Writes what takes the field's place: nothing, two of it, or another value. */
static bool rewrite(const uint8_t *data, field old, pb_ostream_t *out, int depth, unsigned *seed) {
    const size_t action = below(seed, depth < 2 ? 64 : 16);
    if (action < 2) {
        bool fits = true;
        for (size_t copy = 0; copy < 2 * action; copy++) {
            fits = fits && pb_write(out, data + old.begin, old.end - old.begin);
        }
        return fits;
    }
    if (!pb_write(out, data + old.begin, old.value - old.begin)) {
        return false;
    }
    if (old.wire == PB_WT_VARINT) {
        return pb_encode_varint(out, (uint64_t)awkward_integer(seed));
    }
    if (old.wire != PB_WT_STRING) {
        const float single = awkward_float(seed);
        const double wide = single;
        return old.wire == PB_WT_32BIT ? pb_encode_fixed32(out, &single)
                                       : pb_encode_fixed64(out, &wide);
    }
    const size_t size = old.end - old.content;
    const size_t room = 2 * size + MOST_VARINT_BYTES;
    uint8_t *content = malloc(room);
    REQUIRE(content);
    memcpy(content, data + old.content, size);
    const bool fits = pb_encode_string(out, content, mutate(content, size, room, depth + 1, seed));
    free(content);
    return fits;
}

static size_t mutate(uint8_t *data, size_t size, size_t room, int depth, unsigned *seed) {
    field chosen = {0};
    if (depth == MOST_DEPTH || below(seed, 64) == 0 || !choose_field(data, size, seed, &chosen)) {
        return mutate_leaf(data, size, room, seed);
    }
    uint8_t *copy = malloc(room);
    REQUIRE(copy);
    pb_ostream_t out = pb_ostream_from_buffer(copy, room);
    if (pb_write(&out, data, chosen.begin) && rewrite(data, chosen, &out, depth, seed) &&
        pb_write(&out, data + chosen.end, size - chosen.end)) {
        size = out.bytes_written;
        memcpy(data, copy, size);
    }
    free(copy);
    return size;
}

size_t mutate_protobuf(uint8_t *data, size_t size, size_t room, unsigned *seed) {
    return mutate(data, size, room, 0, seed);
}
