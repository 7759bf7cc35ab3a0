/* Takes its input as a Paddle graph of either format, and then perhaps a marker and its weights. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "tests/fuzz/mutator.h"
#include "tests/fuzz/trial.h"

static const char marker[] = "<weights>";

static size_t graph_size_of(const uint8_t *data, size_t size) {
    const uint8_t *found = memmem(data, size, marker, strlen(marker));
    return found ? (size_t)(found - data) : size;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const size_t graph_size = graph_size_of(data, size);
    const size_t skipped = graph_size < size ? strlen(marker) : 0;
    uint8_t *joined = malloc(size - skipped + 1);
    REQUIRE(joined);
    memcpy(mempcpy(joined, data, graph_size), data + graph_size + skipped,
           size - graph_size - skipped);
    try_model(joined, size - skipped, graph_size);
    free(joined);
    return 0;
}

typedef struct span {
    size_t begin;
    size_t end;
} span;

/* The first JSON value from `at` on that starts with one of the characters; empty if none does. */
static span next_value(const uint8_t *data, size_t size, size_t at, const char *starts) {
    for (at += at == 0; at < size; at++) {
        if (data[at] && data[at - 1] && strchr(":[,", data[at - 1]) && strchr(starts, data[at])) {
            break;
        }
    }
    span value = {at, at};
    for (int depth = 0; value.end < size; value.end++) {
        const uint8_t byte = data[value.end];
        depth += (byte == '[' || byte == '{') - (byte == ']' || byte == '}');
        if (depth < 0 || (depth == 0 && (byte == ',' || byte == ':'))) {
            break;
        }
    }
    return value;
}

static size_t replace(uint8_t *data, size_t size, size_t room, span old, const void *text,
                      size_t length) {
    const size_t tail = size - old.end;
    if (old.begin + length + tail > room) {
        return size;
    }
    memmove(data + old.begin + length, data + old.end, tail);
    memcpy(data + old.begin, text, length);
    return old.begin + length + tail;
}

/* A number becomes an awkward one, or any value becomes a copy of another of its kind. */
static size_t mutate_json(uint8_t *data, size_t size, size_t room, unsigned *seed) {
    static const char *const kinds[] = {"-0123456789", "-0123456789", "tf", "\"", "[", "{"};
    const size_t kind = below(seed, sizeof kinds / sizeof *kinds);
    const span old = next_value(data, size, below(seed, size), kinds[kind]);
    char text[2048];
    size_t length = 0;
    if (kind > 1) {
        const span other = next_value(data, size, below(seed, size), kinds[kind]);
        length = other.end - other.begin < sizeof text ? other.end - other.begin : 0;
        memcpy(text, data + other.begin, length);
    } else if (below(seed, 4)) {
        length = (size_t)snprintf(text, sizeof text, "%" PRId64, awkward_integer(seed));
    } else {
        const double real = awkward_float(seed);
        length = (size_t)(isfinite(real) ? snprintf(text, sizeof text, "%g", real)
                                         : snprintf(text, sizeof text, "1e999"));
    }
    return length && old.end > old.begin ? replace(data, size, room, old, text, length) : size;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
    const size_t graph_size = graph_size_of(data, size);
    if (graph_size == 0 || below(&seed, graph_size < size ? 4 : 32) == 0) {
        return LLVMFuzzerMutate(data, size, room);
    }
    const size_t rest = size - graph_size; /* which waits at the end of the room */
    memmove(data + room - rest, data + graph_size, rest);
    const size_t changed =
        (data[0] == '{' ? mutate_json : mutate_protobuf)(data, graph_size, room - rest, &seed);
    memmove(data + changed, data + room - rest, rest);
    return changed + rest;
}
