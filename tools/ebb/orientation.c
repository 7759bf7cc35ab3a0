#include "tools/ebb/orientation.h"

/* What lies beyond the end is empty, and as a number is 0. */
static file_bytes part_of(file_bytes whole, size_t start, size_t size) {
    start = start < whole.size ? start : whole.size;
    return (file_bytes){whole.bytes + start, size < whole.size - start ? size : whole.size - start,
                        false};
}

static size_t number_in(file_bytes whole, size_t start, size_t width, bool big_endian) {
    const file_bytes part = part_of(whole, start, width);
    size_t number = 0;
    for (size_t i = 0; part.size == width && i < width; i++) {
        number = number << 8 | (uint8_t)part.bytes[big_endian ? i : width - 1 - i];
    }
    return number;
}

/* A segment is 0xFF, its kind, a length that counts itself, and its content. */
static file_bytes exif_in_jpeg(file_bytes file) {
    enum { FILL = 0xFFFF, APPLICATION_1 = 0xFFE1, START_OF_SCAN = 0xFFDA };
    static const char label[] = "Exif\0";
    size_t marker = 0;
    for (size_t at = 2;
         (marker = number_in(file, at, 2, true)) > 0xFF00 && marker != START_OF_SCAN;) {
        const size_t length = number_in(file, at + 2, 2, true);
        const file_bytes content = part_of(part_of(file, at + 2, length), 2, SIZE_MAX);
        if (marker == APPLICATION_1 && file_starts_with(content, label)) {
            return part_of(content, sizeof label, SIZE_MAX);
        }
        at += marker == FILL ? 1 : 2 + length;
    }
    return part_of(file, 0, 0);
}

/* A chunk is its content's length, its kind, its content and a checksum. */
static file_bytes exif_in_png(file_bytes file) {
    for (size_t at = 8; at < file.size; at += 12 + number_in(file, at, 4, true)) {
        if (file_starts_with(part_of(file, at + 4, 4), "eXIf")) {
            return part_of(file, at + 8, number_in(file, at, 4, true));
        }
    }
    return part_of(file, 0, 0);
}

/* EXIF is a TIFF header and directories, whose entries are a tag, a type, a count and a value. */
static size_t orientation_code(file_bytes exif) {
    enum { ORIENTATION_TAG = 0x112, LONG_TYPE = 4, ENTRY_BYTES = 12 };
    const bool big_endian = file_starts_with(exif, "MM");
    const size_t directory = number_in(exif, 4, 4, big_endian);
    const size_t count = number_in(exif, directory, 2, big_endian);
    for (size_t i = 0; i < count; i++) {
        const file_bytes entry = part_of(exif, directory + 2 + i * ENTRY_BYTES, ENTRY_BYTES);
        if (number_in(entry, 0, 2, big_endian) == ORIENTATION_TAG) {
            const bool is_long = number_in(entry, 2, 2, big_endian) == LONG_TYPE;
            return number_in(entry, 8, is_long ? 4 : 2, big_endian);
        }
    }
    return 0;
}

orientation orientation_of(file_bytes file) {
    static const orientation by_code[] = {
        [2] = {true, false, false}, [3] = {true, true, false}, [4] = {false, true, false},
        [5] = {false, false, true}, [6] = {false, true, true}, [7] = {true, true, true},
        [8] = {true, false, true},
    };
    const bool is_png = file_starts_with(file, PNG_SIGNATURE);
    const size_t code = orientation_code(is_png ? exif_in_png(file) : exif_in_jpeg(file));
    return by_code[code < COUNT_OF(by_code) ? code : 0];
}
