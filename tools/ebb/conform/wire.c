#include "tools/ebb/conform/wire.h"

#include <stdlib.h>
#include <string.h>

enum { VARINT = 0, DELIMITED = 2, FIXED_32 = 5 };
enum { MORE = 0x80, LENGTH_BYTES = 4 };

static void append(wire *out, const void *bytes, size_t size) {
    if (!out->ran_out && out->size + size > out->capacity) {
        out->capacity = 2 * (out->size + size);
        unsigned char *grown = realloc(out->bytes, out->capacity);
        out->ran_out = !grown;
        out->bytes = grown ? grown : out->bytes;
    }
    if (!out->ran_out && size) {
        memcpy(out->bytes + out->size, bytes, size);
        out->size += size;
    }
}

static void append_varint(wire *out, uint64_t value) {
    do {
        const unsigned char byte = (unsigned char)(value % MORE | (value >= MORE ? MORE : 0));
        append(out, &byte, 1);
    } while (value /= MORE);
}

static void append_key(wire *out, int field, int kind) {
    append_varint(out, (uint64_t)field << 3 | (uint64_t)kind);
}

void wire_int(wire *out, int field, int64_t value) {
    append_key(out, field, VARINT);
    append_varint(out, (uint64_t)value);
}

void wire_float(wire *out, int field, float value) {
    append_key(out, field, FIXED_32);
    append(out, &value, sizeof value); /* little-endian */
}

void wire_bytes(wire *out, int field, const void *bytes, size_t size) {
    append_key(out, field, DELIMITED);
    append_varint(out, size);
    append(out, bytes, size);
}

void wire_text(wire *out, int field, const char *text) {
    wire_bytes(out, field, text, strlen(text));
}

/* A varint may be longer than it needs to be, so the length has its room before it is known. */
size_t wire_begin(wire *out, int field) {
    append_key(out, field, DELIMITED);
    append(out, (char[LENGTH_BYTES]){0}, LENGTH_BYTES);
    return out->size;
}

void wire_end(wire *out, size_t begun) {
    size_t length = out->size - begun;
    for (size_t at = begun - LENGTH_BYTES; !out->ran_out && at < begun; at++, length /= MORE) {
        out->bytes[at] = (unsigned char)(length % MORE | (at + 1 < begun ? MORE : 0));
    }
}
