#include "formats/protobuf.h"

#include <pb_decode.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "numbers are narrowed by copying");

/* One tag and its value. */
typedef struct record {
    uint32_t field;
    pb_wire_type_t wire;
    ebb_bytes bytes;
    uint64_t number;
} record;

typedef enum outcome { READ, CUT_SHORT, MALFORMED } outcome;

static const pb_wire_type_t wire_of_kind[] = {
    [EBB_PB_BYTES] = PB_WT_STRING,  [EBB_PB_MESSAGE] = PB_WT_STRING, [EBB_PB_VARINT] = PB_WT_VARINT,
    [EBB_PB_FIXED32] = PB_WT_32BIT, [EBB_PB_FIXED64] = PB_WT_64BIT,
};

static size_t fixed_bytes(pb_wire_type_t wire) {
    return wire == PB_WT_32BIT ? 4 : 8;
}

/* For a length-delimited value, this reads the length. */
static outcome read_number(pb_istream_t *stream, pb_wire_type_t wire, uint64_t *out_number) {
    *out_number = 0;
    if (wire == PB_WT_32BIT || wire == PB_WT_64BIT) {
        return pb_read(stream, (pb_byte_t *)out_number, fixed_bytes(wire)) ? READ : CUT_SHORT;
    }
    if (wire != PB_WT_VARINT && wire != PB_WT_STRING) {
        return MALFORMED;
    }
    if (pb_decode_varint(stream, out_number)) {
        return READ;
    }
    return stream->bytes_left ? MALFORMED : CUT_SHORT;
}

/* Lengths are read as 64-bit numbers, since nanopb's substreams stop at 4 GiB. */
static outcome read_record(ebb_bytes *rest, record *out_record) {
    pb_istream_t stream = pb_istream_from_buffer(rest->data, rest->size);
    *out_record = (record){0};
    bool at_end = false;
    if (!pb_decode_tag(&stream, &out_record->wire, &out_record->field, &at_end)) {
        return stream.bytes_left ? MALFORMED : CUT_SHORT;
    }
    if (out_record->field == 0) {
        return MALFORMED;
    }
    const outcome result = read_number(&stream, out_record->wire, &out_record->number);
    if (result != READ) {
        return result;
    }
    const uint64_t length = out_record->wire == PB_WT_STRING ? out_record->number : 0;
    if (length > stream.bytes_left) {
        return CUT_SHORT;
    }
    const uint8_t *value = rest->data + (rest->size - stream.bytes_left);
    out_record->bytes = (ebb_bytes){value, length};
    *rest = (ebb_bytes){value + length, stream.bytes_left - length};
    return READ;
}

bool ebb_pb_take_field(ebb_bytes *rest, uint32_t *out_field, ebb_bytes *out_content) {
    record found;
    const bool sound = read_record(rest, &found) == READ;
    *out_field = found.field;
    *out_content = found.bytes;
    return sound;
}

/* Runs of fixed-width numbers are weights, and are counted without being touched. */
static bool count_packed(ebb_bytes run, pb_wire_type_t wire, size_t *count) {
    if (wire != PB_WT_VARINT) {
        *count += run.size / fixed_bytes(wire);
        return run.size % fixed_bytes(wire) == 0;
    }
    pb_istream_t stream = pb_istream_from_buffer(run.data, run.size);
    for (uint64_t number = 0; stream.bytes_left; ++*count) {
        if (!pb_decode_varint(&stream, &number)) {
            return false;
        }
    }
    return true;
}

static ebb_pb_kind kind_of(const ebb_pb_message *message, const record *found) {
    return found->field < EBB_PB_FIELDS ? message->layout->kinds[found->field] : EBB_PB_SKIPPED;
}

static bool fits_kind(const record *found, ebb_pb_kind kind) {
    return kind == EBB_PB_SKIPPED || found->wire == PB_WT_STRING ||
           found->wire == wire_of_kind[kind];
}

static bool note_record(const record *found, ebb_pb_kind kind, ebb_pb_field *field) {
    if (found->wire != PB_WT_STRING) {
        field->number = found->number;
        field->count++;
        return true;
    }
    field->bytes = found->bytes;
    if (wire_of_kind[kind] != PB_WT_STRING) {
        return count_packed(found->bytes, wire_of_kind[kind], &field->count);
    }
    return ++field->count == 1 || kind != EBB_PB_MESSAGE;
}

ebb_status ebb_pb_scan(ebb_bytes bytes, const ebb_pb_layout *layout, ebb_pb_message *out_message,
                       ebb_error *error) {
    *out_message = (ebb_pb_message){.layout = layout, .bytes = bytes};
    for (ebb_bytes rest = bytes; rest.size;) {
        record found;
        const outcome result = read_record(&rest, &found);
        const ebb_pb_kind kind = kind_of(out_message, &found);
        const bool fits = fits_kind(&found, kind);
        if (result != READ || !fits ||
            (kind != EBB_PB_SKIPPED &&
             !note_record(&found, kind, &out_message->fields[found.field]))) {
            out_message->cut_short = result == CUT_SHORT && fits;
            return EBB_FAIL(error, EBB_ERROR_MODEL, "the data is damaged: field %u of a %s is %s",
                            found.field, layout->name,
                            out_message->cut_short ? "truncated" : "malformed");
        }
    }
    return EBB_OK;
}

ebb_status ebb_pb_find_each(ebb_bytes bytes, const ebb_pb_layout *layout, uint32_t field,
                            ebb_pb_cursor *out_cursor, ebb_error *error) {
    ebb_pb_message message;
    EBB_TRY(ebb_pb_scan(bytes, layout, &message, error));
    *out_cursor = ebb_pb_each(&message, field);
    return EBB_OK;
}

static bool next_record(ebb_pb_cursor *cursor, record *out_record) {
    while (cursor->rest.size && read_record(&cursor->rest, out_record) == READ) {
        if (out_record->field == cursor->field) {
            return true;
        }
    }
    return false;
}

bool ebb_pb_next(ebb_pb_cursor *cursor, ebb_bytes *out_bytes) {
    record found;
    if (!next_record(cursor, &found)) {
        return false;
    }
    *out_bytes = found.bytes;
    return true;
}

void ebb_pb_copy_numbers(const ebb_pb_message *message, uint32_t field, size_t element_bytes,
                         void *destination) {
    const pb_wire_type_t wire = wire_of_kind[message->layout->kinds[field]];
    uint8_t *next = destination;
    record found;
    for (ebb_pb_cursor cursor = ebb_pb_each(message, field); next_record(&cursor, &found);) {
        if (found.wire != PB_WT_STRING) {
            next = mempcpy(next, &found.number, element_bytes);
        }
        pb_istream_t run = pb_istream_from_buffer(found.bytes.data, found.bytes.size);
        while (run.bytes_left && read_number(&run, wire, &found.number) == READ) {
            next = mempcpy(next, &found.number, element_bytes);
        }
    }
}
