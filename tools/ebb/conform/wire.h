/* Writes protobuf's wire format into memory. */
#ifndef EBB_TOOLS_CONFORM_WIRE_H
#define EBB_TOOLS_CONFORM_WIRE_H

#include "tools/ebb/text.h"

/* Starts as zeros. Free `bytes` at the end. */
typedef struct wire {
    unsigned char *bytes;
    size_t size, capacity;
    bool ran_out; /* of memory, after which it takes nothing more */
} wire;

void wire_int(wire *out, int field, int64_t value);
void wire_float(wire *out, int field, float value);
void wire_bytes(wire *out, int field, const void *bytes, size_t size);
void wire_text(wire *out, int field, const char *text);

/* What is written between these is a message of under 256 MiB in that field. */
size_t wire_begin(wire *out, int field);
void wire_end(wire *out, size_t begun);

#endif
