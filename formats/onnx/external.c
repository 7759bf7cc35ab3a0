/* Tensors whose bytes are in another file. A location is judged by its text and links are then
 * followed, because a model cache keeps every file behind a link to a folder of blobs. */
#include <inttypes.h>
#include <unistd.h>

#include "core/base/checked.h"
#include "formats/file.h"
#include "formats/onnx/tensor.h"

typedef struct data_file {
    const char *path; /* in the load region, since blobs point to it */
    uint64_t size;
} data_file;

typedef struct extent {
    ebb_bytes location;
    int64_t offset;
    int64_t length; /* 0: not stated */
} extent;

static ebb_status read_count(ebb_bytes key, ebb_bytes digits, int64_t *out_count,
                             ebb_error *error) {
    *out_count = 0;
    bool valid = digits.size > 0;
    for (size_t i = 0; valid && i < digits.size; i++) {
        valid = digits.data[i] >= '0' && digits.data[i] <= '9' &&
                ebb_checked_multiply(*out_count, 10, out_count) &&
                ebb_checked_add(*out_count, digits.data[i] - '0', out_count);
    }
    if (!valid) {
        return EBB_FAIL(error, EBB_ERROR_MODEL,
                        "the %.*s of its external data, '%.*s', is not a number of bytes",
                        EBB_QUOTE(key), EBB_QUOTE(digits));
    }
    return EBB_OK;
}

static ebb_status read_extent(ebb_pb_cursor entries, extent *out_extent, ebb_error *error) {
    *out_extent = (extent){0};
    for (ebb_bytes entry; ebb_pb_next(&entries, &entry);) {
        ebb_bytes key;
        ebb_bytes value;
        EBB_TRY(ebb_onnx_read_entry(entry, &key, &value, error));
        if (ebb_bytes_are(key, "location")) {
            out_extent->location = value;
        } else if (ebb_bytes_are(key, "offset")) {
            EBB_TRY(read_count(key, value, &out_extent->offset, error));
        } else if (ebb_bytes_are(key, "length")) {
            EBB_TRY(read_count(key, value, &out_extent->length, error));
        }
    }
    if (!out_extent->location.size || !ebb_bytes_are_text(out_extent->location)) {
        return EBB_FAIL(error, EBB_ERROR_MODEL, "its external data has no valid location");
    }
    return EBB_OK;
}

static ebb_status examine_file(ebb_onnx_importer *importer, ebb_bytes location, data_file *file) {
    if (!importer->data_dir) {
        return EBB_FAIL(importer->error, EBB_ERROR_MODEL,
                        "there is no folder to look in; for a model loaded from bytes, set "
                        "model.data_dir");
    }
    const char *relative = ebb_onnx_string(importer, &importer->scratch, location);
    if (!relative) {
        return EBB_ERROR_MEMORY;
    }
    if (ebb_path_may_leave_folder(relative)) {
        return EBB_FAIL(importer->error, EBB_ERROR_MODEL,
                        "the path must stay inside the model's folder: it may not be absolute or "
                        "contain '..'");
    }
    const char *folder = importer->data_dir[0] ? importer->data_dir : ".";
    const char *path =
        ebb_path_join(folder, relative, &importer->module->load_region, importer->error);
    if (!path) {
        return EBB_ERROR_MEMORY;
    }
    int descriptor = -1;
    EBB_TRY(ebb_file_open(path, &descriptor, &file->size, importer->error));
    close(descriptor);
    file->path = path;
    return EBB_OK;
}

static ebb_status locate(ebb_onnx_importer *importer, const extent *where, uint64_t size,
                         ebb_blob *out_blob) {
    if (where->length && (uint64_t)where->length != size) {
        return EBB_FAIL(importer->error, EBB_ERROR_MODEL,
                        "the length is %" PRId64 " bytes, but the tensor takes %" PRIu64,
                        where->length, size);
    }
    data_file *file = ebb_table_find(&importer->data_files, NULL, where->location);
    if (!file) {
        file = ebb_table_add(&importer->data_files, NULL, where->location, sizeof *file,
                             importer->error);
        if (!file) {
            return EBB_ERROR_MEMORY;
        }
        EBB_TRY(examine_file(importer, where->location, file));
    }
    const uint64_t end = (uint64_t)where->offset + size;
    if (end > file->size) {
        return EBB_FAIL(importer->error, EBB_ERROR_MODEL,
                        "the file is too short: it has %" PRIu64
                        " bytes, and the tensor ends at byte %" PRIu64
                        "; it may be an unfinished download or a Git LFS pointer",
                        file->size, end);
    }
    *out_blob = (ebb_blob){.path = file->path, .offset = (uint64_t)where->offset};
    return EBB_OK;
}

ebb_status ebb_onnx_locate_external(ebb_onnx_importer *importer, ebb_pb_cursor entries,
                                    uint64_t size, ebb_blob *out_blob) {
    extent where;
    EBB_TRY(read_extent(entries, &where, importer->error));
    const ebb_status status = locate(importer, &where, size, out_blob);
    if (status != EBB_OK) {
        ebb_error_prefix(importer->error, "external data '%.*s'", EBB_QUOTE(where.location));
    }
    return status;
}
