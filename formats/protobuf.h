/* Reads protobuf messages where they lie. A scan checks one message against its layout and notes
 * its fields, without entering those that are bytes; walking its repeated fields then cannot
 * fail. */
#ifndef EBB_FORMATS_PROTOBUF_H
#define EBB_FORMATS_PROTOBUF_H

#include "core/base/status.h"
#include "formats/bytes.h"

#define EBB_PB_FIELDS 26 /* fields from this number up are skipped */

typedef enum ebb_pb_kind {
    EBB_PB_SKIPPED,
    EBB_PB_BYTES,   /* strings and repeated messages too */
    EBB_PB_MESSAGE, /* at most once: parts of a message are not merged */
    EBB_PB_VARINT,  /* these three may be repeated, packed or not */
    EBB_PB_FIXED32,
    EBB_PB_FIXED64
} ebb_pb_kind;

typedef struct ebb_pb_layout {
    const char *name;
    ebb_pb_kind kinds[EBB_PB_FIELDS];
} ebb_pb_layout;

/* All zero if the field is absent. */
typedef struct ebb_pb_field {
    size_t count;    /* of strings, messages or numbers */
    ebb_bytes bytes; /* the last string, message or packed run */
    uint64_t number; /* the last number that was not packed; a float's bits */
} ebb_pb_field;

typedef struct ebb_pb_message {
    const ebb_pb_layout *layout;
    ebb_bytes bytes;
    bool cut_short; /* after a failure: it is sound as far as it goes */
    ebb_pb_field fields[EBB_PB_FIELDS];
} ebb_pb_message;

/* Fails with EBB_ERROR_MODEL, leaving the fields that came before the fault. */
EBB_MUST_CHECK ebb_status ebb_pb_scan(ebb_bytes bytes, const ebb_pb_layout *layout,
                                      ebb_pb_message *out_message, ebb_error *error);

/* Takes the first field off unscanned bytes, reading only its tag and its number or length. A
 * number's `out_content` is empty. False if it is damaged. */
bool ebb_pb_take_field(ebb_bytes *rest, uint32_t *out_field, ebb_bytes *out_content);

/* A position in a repeated field of a scanned message. */
typedef struct ebb_pb_cursor {
    ebb_bytes rest;
    uint32_t field;
} ebb_pb_cursor;

static inline ebb_pb_cursor ebb_pb_each(const ebb_pb_message *message, uint32_t field) {
    return (ebb_pb_cursor){message->fields[field].count ? message->bytes : (ebb_bytes){0}, field};
}

/* Scans a message for the sake of one field. */
EBB_MUST_CHECK ebb_status ebb_pb_find_each(ebb_bytes bytes, const ebb_pb_layout *layout,
                                           uint32_t field, ebb_pb_cursor *out_cursor,
                                           ebb_error *error);

/* The next string or message; false after the last. */
bool ebb_pb_next(ebb_pb_cursor *cursor, ebb_bytes *out_bytes);

/* Stores the low `element_bytes` of each of a field's `count` numbers, little-endian. */
void ebb_pb_copy_numbers(const ebb_pb_message *message, uint32_t field, size_t element_bytes,
                         void *destination);

#endif
