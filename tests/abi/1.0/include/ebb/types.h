/* What the other headers rest on: status codes, errors, element types and the like. Include one of
 * those and not this file. */
#ifndef EBB_TYPES_H
#define EBB_TYPES_H

#include <stddef.h>
#include <stdint.h>

#if defined(__GNUC__)
#define EBB_MUST_CHECK __attribute__((warn_unused_result))
#define EBB_EXPORT __attribute__((visibility("default")))
#define EBB_PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#else
#define EBB_MUST_CHECK
#define EBB_EXPORT
#define EBB_PRINTF(format_at, first_at)
#endif

/* Of these headers; ebb_version() gives the library's. A minor version only adds. */
#define EBB_VERSION_MAJOR 1
#define EBB_VERSION_MINOR 0

#define EBB_MAX_RANK 16

/* Later versions may add to this and to every other list of constants. */
typedef int32_t ebb_status;
enum {
    EBB_OK = 0,
    EBB_ERROR_ARGUMENT = 1,    /* the call breaks its documented contract */
    EBB_ERROR_SETTING = 2,     /* an unknown key, or a value that the key does not take */
    EBB_ERROR_MODEL = 3,       /* the model cannot be read, or contradicts itself */
    EBB_ERROR_UNSUPPORTED = 4, /* the model is valid, but no backend runs it */
    EBB_ERROR_INPUT = 5,       /* the tensors given do not suit the model */
    EBB_ERROR_MEMORY = 6,      /* over a limit, or refused by the system */
    EBB_ERROR_UNAVAILABLE = 7, /* a backend cannot be loaded */
    EBB_ERROR_IN_USE = 8,      /* something else still holds it */
    EBB_ERROR_BACKEND = 9,     /* a backend or its library failed */
    EBB_ERROR_CANCELLED = 10,  /* the caller asked the run to stop */
    EBB_ERROR_DEADLINE = 11    /* the run's time was up */
};

/* Why a call failed. The caller owns it, so reporting an error never allocates. */
typedef struct ebb_error {
    ebb_status status;
    uint64_t needed_bytes; /* with EBB_ERROR_MEMORY, else 0 */
    uint64_t limit_bytes;  /* with EBB_ERROR_MEMORY when a limit refused, else 0 */
    uint64_t reserved[5];  /* Ebb's own */
    char message[1024];    /* one line; may quote names from the model */
} ebb_error;

/* The numbers are ONNX's. */
typedef int32_t ebb_dtype;
enum {
    EBB_DTYPE_NONE = 0,
    EBB_FLOAT32 = 1,
    EBB_UINT8 = 2,
    EBB_INT8 = 3,
    EBB_UINT16 = 4,
    EBB_INT16 = 5,
    EBB_INT32 = 6,
    EBB_INT64 = 7,
    EBB_BOOL = 9, /* one byte; any value but 0 is true */
    EBB_FLOAT16 = 10,
    EBB_FLOAT64 = 11,
    EBB_UINT32 = 12,
    EBB_UINT64 = 13,
    EBB_BFLOAT16 = 16
};

/* Bytes in one element, or 0 if `dtype` is none of the above. */
static inline size_t ebb_dtype_bytes(ebb_dtype dtype) {
    static const uint8_t bytes[] = {0, 4, 1, 1, 2, 2, 4, 8, 0, 1, 2, 8, 4, 8, 0, 0, 2};
    return dtype >= 0 && dtype <= EBB_BFLOAT16 ? bytes[dtype] : 0;
}

/* "float32", "int64" and so on, as NumPy spells them, or "unknown". */
static inline const char *ebb_dtype_name(ebb_dtype dtype) {
    static const char *const names[] = {"",       "float32", "uint8", "int8", "uint16",  "int16",
                                        "int32",  "int64",   "",      "bool", "float16", "float64",
                                        "uint32", "uint64",  "",      "",     "bfloat16"};
    return ebb_dtype_bytes(dtype) ? names[dtype] : "unknown";
}

typedef int32_t ebb_attribute_kind;
enum {
    EBB_ATTRIBUTE_INT = 1,
    EBB_ATTRIBUTE_FLOAT = 2,
    EBB_ATTRIBUTE_STRING = 3,
    EBB_ATTRIBUTE_INTS = 4,
    EBB_ATTRIBUTE_FLOATS = 5
};

typedef struct ebb_attribute {
    uint32_t struct_size;
    ebb_attribute_kind kind;
    const char *name;
    int64_t count;       /* of `ints` or `floats`; 1 for INT and FLOAT */
    const int64_t *ints; /* each of these three is NULL unless the kind uses it */
    const float *floats;
    const char *string;
} ebb_attribute;

/* What memory is held for. */
typedef int32_t ebb_purpose;
enum {
    EBB_PURPOSE_METADATA = 0, /* graphs, and the runtime's and backends' own records */
    EBB_PURPOSE_WEIGHTS = 1,
    EBB_PURPOSE_ACTIVATIONS = 2, /* tensors in a run, and arenas between runs */
    EBB_PURPOSE_WORKSPACE = 3,
    EBB_PURPOSE_CACHE = 4, /* plans, and kernels' per-shape state */
    EBB_PURPOSE_EAGER = 5  /* variables, their tapes, and the pool that they come from */
};
#define EBB_MAX_PURPOSES 8

/* "weights" and so on, or NULL past the last. */
static inline const char *ebb_purpose_name(ebb_purpose purpose) {
    static const char *const names[EBB_MAX_PURPOSES] = {"metadata",  "weights", "activations",
                                                        "workspace", "cache",   "eager"};
    return purpose >= 0 && purpose < EBB_MAX_PURPOSES ? names[purpose] : NULL;
}

typedef int32_t ebb_log_level;
enum { EBB_LOG_WARNING = 1, EBB_LOG_INFO = 2 };

typedef struct ebb_pass_info {
    const char *name;
    const char *description;
} ebb_pass_info;

#endif
