#include "tools/ebb/npy.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tools/ebb/elements.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "tensors are taken to be little-endian");

/* A file is the signature, two bytes of version, the header's length, the header, and the data.
 * The header is a Python dict: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), } */
static const char signature[] = "\x93NUMPY";
enum { VERSION_AT = 6, LENGTH_AT = 8, DATA_ALIGNMENT = 64 };

/* Each type's 'descr', less its byte order. */
static const char *const type_codes[] = {
    [EBB_BOOL] = "b1",   [EBB_INT8] = "i1",    [EBB_INT16] = "i2",   [EBB_INT32] = "i4",
    [EBB_INT64] = "i8",  [EBB_UINT8] = "u1",   [EBB_UINT16] = "u2",  [EBB_UINT32] = "u4",
    [EBB_UINT64] = "u8", [EBB_FLOAT16] = "f2", [EBB_FLOAT32] = "f4", [EBB_FLOAT64] = "f8",
};

static const struct {
    const char *letters;
    const char *meaning;
} refused_kinds[] = {
    {"O", "Python objects"},
    {"c", "complex numbers"},
    {"USa", "strings"},
    {"Mm", "dates or times"},
    {"V", "raw bytes, as NumPy saves bfloat16, which needs an ONNX .pb file"},
    {"f", "extended-precision numbers"},
};

typedef struct layout {
    ebb_dtype dtype;
    bool big_endian;
    bool fortran_order;
    shape shape;
} layout;

bool npy_recognize(file_bytes file) {
    return file_starts_with(file, signature);
}

static ebb_status fail_on_field(const char *key, ebb_error *error) {
    return FAIL(error, EBB_ERROR_INPUT, "the .npy header has no valid '%s'", key);
}

/* Where the key's value starts, or "". */
static const char *find_value(const char *header, const char *key) {
    const char *found = strstr(header, key);
    const char *colon = found ? strchr(found, ':') : NULL;
    return colon ? colon + 1 + strspn(colon + 1, " ") : "";
}

static ebb_status refuse_type(const char *code, ebb_error *error) {
    const char *meaning = "elements of an unknown type";
    for (size_t i = 0; i < COUNT_OF(refused_kinds); i++) {
        if (*code && strchr(refused_kinds[i].letters, *code)) {
            meaning = refused_kinds[i].meaning;
        }
    }
    return FAIL(error, EBB_ERROR_INPUT,
                "the array holds %s ('%s'); Ebb takes floats, integers and booleans", meaning,
                code);
}

static ebb_status parse_type(const char *value, layout *array, ebb_error *error) {
    if (*value == '[') {
        return FAIL(error, EBB_ERROR_INPUT,
                    "the array is structured; save each field as an array of its own");
    }
    char order = 0;
    char code[16];
    if (sscanf(value, "%*1['\"]%c%15[^'\"]", &order, code) != 2 || !strchr("<>|=", order)) {
        return fail_on_field("descr", error);
    }
    array->big_endian = order == '>';
    for (size_t dtype = 0; dtype < COUNT_OF(type_codes); dtype++) {
        if (type_codes[dtype] && strcmp(type_codes[dtype], code) == 0) {
            array->dtype = (ebb_dtype)dtype;
            return EBB_OK;
        }
    }
    return refuse_type(code, error);
}

static ebb_status parse_dims(const char *value, shape *dims, ebb_error *error) {
    if (*value++ != '(') {
        return fail_on_field("shape", error);
    }
    /* Python 2 ends long integers with L. */
    for (value += strspn(value, " "); *value != ')'; value += strspn(value, "L, ")) {
        if (dims->rank == EBB_MAX_RANK) {
            return FAIL(error, EBB_ERROR_INPUT, "the array has more than %d dimensions",
                        EBB_MAX_RANK);
        }
        if (!scan_number(&value, &dims->dims[dims->rank++])) {
            return fail_on_field("shape", error);
        }
    }
    return EBB_OK;
}

static ebb_status parse_header(const char *header, layout *array, ebb_error *error) {
    TRY(parse_type(find_value(header, "descr"), array, error));
    const char *order = find_value(header, "fortran_order");
    array->fortran_order = strncmp(order, "True", 4) == 0;
    if (!array->fortran_order && strncmp(order, "False", 5) != 0) {
        return fail_on_field("fortran_order", error);
    }
    return parse_dims(find_value(header, "shape"), &array->shape, error);
}

/* Parses all that precedes the data, and leaves `file` at the data. */
static ebb_status take_header(file_bytes *file, layout *array, ebb_error *error) {
    const int version = file->size > VERSION_AT ? (uint8_t)file->bytes[VERSION_AT] : 1;
    if (version < 1 || version > 3) {
        return FAIL(error, EBB_ERROR_INPUT, "version %d of .npy is unknown; Ebb reads 1 to 3",
                    version);
    }
    const size_t header_at = LENGTH_AT + (version == 1 ? 2 : 4);
    uint32_t length = 0;
    if (file->size >= header_at) {
        memcpy(&length, file->bytes + LENGTH_AT, header_at - LENGTH_AT);
    }
    const size_t data_at = header_at + length;
    if (file->size < data_at) {
        return FAIL(error, EBB_ERROR_INPUT, "the file is truncated within its .npy header");
    }
    char *header = strndup(file->bytes + header_at, length);
    const ebb_status status = header ? parse_header(header, array, error) : OUT_OF_MEMORY(error);
    free(header);
    *file = (file_bytes){file->bytes + data_at, file->size - data_at, file->is_mapped};
    return status;
}

/* Where the file keeps the element that is `index` in row-major order. */
static size_t stored_index(const layout *array, size_t index) {
    if (!array->fortran_order) {
        return index;
    }
    size_t stored = 0;
    for (size_t axis = array->shape.rank; axis-- > 0;) {
        const size_t extent = (size_t)array->shape.dims[axis];
        stored = stored * extent + index % extent;
        index /= extent;
    }
    return stored;
}

static void copy_elements(const layout *array, file_bytes data, elements all) {
    const size_t width = ebb_dtype_bytes(array->dtype);
    char *to = all.data;
    if (!array->fortran_order && !array->big_endian) {
        file_copy(to, data, all.count * width);
        return;
    }
    for (size_t index = 0; index < all.count; index++) {
        const char *from = data.bytes + stored_index(array, index) * width;
        for (size_t byte = 0; byte < width; byte++) {
            *to++ = from[array->big_endian ? width - 1 - byte : byte];
        }
    }
}

ebb_status npy_parse(file_bytes file, ebb_tensor **out_tensor, ebb_error *error) {
    layout array = {0};
    TRY(take_header(&file, &array, error));
    size_t bytes = ebb_dtype_bytes(array.dtype);
    for (size_t axis = 0; axis < array.shape.rank; axis++) {
        if (__builtin_mul_overflow(bytes, array.shape.dims[axis], &bytes)) {
            return fail_on_field("shape", error);
        }
    }
    if (file.size < bytes) {
        return FAIL(error, EBB_ERROR_INPUT,
                    "the file is truncated: its shape needs %zu bytes of data, and it has %zu",
                    bytes, file.size);
    }
    if (file.size > bytes) {
        return FAIL(error, EBB_ERROR_INPUT,
                    "the file has %zu bytes after its array: it holds several, or is damaged",
                    file.size - bytes);
    }
    TRY(ebb_tensor_create(array.dtype, array.shape.dims, array.shape.rank, out_tensor, error));
    copy_elements(&array, file, elements_of(*out_tensor));
    return EBB_OK;
}

static void write_header(FILE *file, ebb_dtype dtype, const ebb_tensor *tensor) {
    phrase header = {0};
    phrase_add(&header, "{'descr': '<%s', 'fortran_order': False, 'shape': (", type_codes[dtype]);
    for (size_t axis = 0; axis < ebb_tensor_rank(tensor); axis++) {
        phrase_add(&header, "%" PRId64 ",", ebb_tensor_dims(tensor)[axis]);
    }
    phrase_add(&header, ")}");
    const int header_at = LENGTH_AT + 2;
    const int blocks = (header_at + (int)strlen(header.text)) / DATA_ALIGNMENT + 1;
    const int length = blocks * DATA_ALIGNMENT - header_at;
    fprintf(file, "%s%c%c%c%c%-*s\n", signature, 1, 0, length % 256, length / 256, length - 1,
            header.text);
}

ebb_status npy_write(const char *path, const ebb_tensor *tensor, ebb_error *error) {
    FILE *file = NULL;
    TRY(file_create(path, &file, error));
    const elements all = elements_of(tensor);
    write_header(file, all.dtype == EBB_BFLOAT16 ? EBB_FLOAT32 : all.dtype, tensor);
    if (all.dtype == EBB_BFLOAT16) {
        for (size_t i = 0; i < all.count; i++) {
            const float value = (float)element_get(all, i);
            fwrite(&value, sizeof value, 1, file);
        }
    } else if (all.count > 0) {
        fwrite(all.data, 1, ebb_tensor_bytes(tensor), file);
    }
    return file_close(file, path, error);
}
