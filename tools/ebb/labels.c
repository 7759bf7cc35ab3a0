#include "tools/ebb/labels.h"

#include <ctype.h>
#include <string.h>

#include "tools/ebb/files.h"

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

static ebb_status add_label(json_t *labels, const char *line, size_t length, ebb_error *error) {
    const size_t number = json_array_size(labels) + 1;
    while (length > 0 && isspace((unsigned char)line[length - 1])) {
        length--;
    }
    json_t *label = memchr(line, '\0', length) ? NULL : json_stringn(line, length);
    if (!label) {
        return FAIL(error, EBB_ERROR_INPUT, "line %zu is not UTF-8; save the file as that", number);
    }
    if (json_array_append_new(labels, label) != 0) {
        return OUT_OF_MEMORY(error);
    }
    return memchr(line, '\r', length)
               ? FAIL(error, EBB_ERROR_INPUT,
                      "line %zu has a carriage return inside it; end each line with LF or CRLF",
                      number)
               : EBB_OK;
}

/* Empty lines at the end are no labels. */
static ebb_status add_labels(json_t *labels, file_bytes file, ebb_error *error) {
    size_t start = file_starts_with(file, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    size_t size = file.size;
    while (size > start && (file.bytes[size - 1] == '\n' || file.bytes[size - 1] == '\r')) {
        size--;
    }
    while (start < size) {
        const char *line = file.bytes + start;
        const char *end = memchr(line, '\n', size - start);
        const size_t length = end ? (size_t)(end - line) : size - start;
        TRY(add_label(labels, line, length, error));
        start += length + 1;
    }
    return json_array_size(labels) ? EBB_OK : FAIL(error, EBB_ERROR_INPUT, "it has no labels");
}

ebb_status labels_read(const char *path, json_t **out_labels, ebb_error *error) {
    file_bytes file;
    TRY(file_map(path, &file, error));
    json_t *labels = json_array();
    const ebb_status status = labels ? add_labels(labels, file, error) : OUT_OF_MEMORY(error);
    file_unmap(file);
    if (status != EBB_OK) {
        json_decref(labels);
        error_prefix(error, "--labels %s", path);
        return status;
    }
    *out_labels = labels;
    return EBB_OK;
}

ebb_status labels_check(const json_t *labels, const ebb_tensor *output, ebb_error *error) {
    const size_t count = json_array_size(labels);
    const size_t rank = output ? ebb_tensor_rank(output) : 0;
    phrase dims = {0};
    size_t entries = 1;
    bool fits = rank == 0 && count == 1;
    for (size_t axis = 0; axis < rank; axis++) {
        entries *= (size_t)ebb_tensor_dims(output)[rank - 1 - axis];
        fits |= entries == count;
        phrase_add(&dims, "%s%zu", axis ? "x" : "", (size_t)ebb_tensor_dims(output)[axis]);
    }
    if (fits || !output || entries == 0) {
        return EBB_OK;
    }
    return FAIL(error, EBB_ERROR_INPUT,
                "--labels gives %zu labels, but the first output has %zu entries, as %s; give one "
                "line for each entry of its last axis or axes",
                count, entries, rank ? dims.text : "a scalar");
}
