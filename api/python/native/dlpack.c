#include "api/python/native/dlpack.h"

#include "api/python/native/array.h"
#include "api/python/native/call.h"

/* DLPack's ABI. Distributions' headers are older than its versioned form. */
#define PLAIN "dltensor"
#define VERSIONED "dltensor_versioned"
#define MAJOR_VERSION 1
#define FLAG_READ_ONLY 1U

typedef struct dl_tensor {
    void *data;
    int32_t device_type;
    int32_t device_id;
    int32_t rank;
    uint8_t kind;
    uint8_t bits;
    uint16_t lanes;
    const int64_t *dims;
    const int64_t *strides; /* in elements; NULL if it is dense */
    uint64_t byte_offset;
} dl_tensor;

typedef struct dl_plain {
    dl_tensor tensor;
    void *owner;
    void (*deleter)(struct dl_plain *self);
} dl_plain;

typedef struct dl_versioned {
    uint32_t major;
    uint32_t minor;
    void *owner;
    void (*deleter)(struct dl_versioned *self);
    uint64_t flags;
    dl_tensor tensor;
} dl_versioned;

enum { KIND_INT = 0, KIND_UINT = 1, KIND_FLOAT = 2, KIND_BFLOAT = 4, KIND_BOOL = 6 };

static const uint8_t kinds[] = {
    [EBB_FLOAT32] = KIND_FLOAT,   [EBB_UINT8] = KIND_UINT,  [EBB_INT8] = KIND_INT,
    [EBB_UINT16] = KIND_UINT,     [EBB_INT16] = KIND_INT,   [EBB_INT32] = KIND_INT,
    [EBB_INT64] = KIND_INT,       [EBB_BOOL] = KIND_BOOL,   [EBB_FLOAT16] = KIND_FLOAT,
    [EBB_FLOAT64] = KIND_FLOAT,   [EBB_UINT32] = KIND_UINT, [EBB_UINT64] = KIND_UINT,
    [EBB_BFLOAT16] = KIND_BFLOAT,
};

/* ---- In ---- */

static ebb_dtype dtype_of(const dl_tensor *tensor) {
    for (ebb_dtype dtype = 0; dtype < (ebb_dtype)sizeof kinds && tensor->lanes == 1; dtype++) {
        if (kinds[dtype] == tensor->kind && tensor->bits &&
            8 * ebb_dtype_bytes(dtype) == tensor->bits) {
            return dtype;
        }
    }
    return EBB_DTYPE_NONE;
}

static bool is_dense(const dl_tensor *tensor) {
    uint64_t elements = 1;
    bool is_in_order = true;
    for (int32_t axis = tensor->rank - 1; tensor->strides && axis >= 0; axis--) {
        is_in_order &= tensor->dims[axis] == 1 || (uint64_t)tensor->strides[axis] == elements;
        elements *= (uint64_t)tensor->dims[axis];
    }
    return is_in_order || elements == 0;
}

static const dl_tensor *open_capsule(PyObject *capsule, bool for_writing) {
    if (PyCapsule_IsValid(capsule, PLAIN)) {
        return &((const dl_plain *)PyCapsule_GetPointer(capsule, PLAIN))->tensor;
    }
    const dl_versioned *managed = PyCapsule_GetPointer(capsule, VERSIONED);
    if (!managed) {
        PyErr_SetString(PyExc_BufferError, "__dlpack__ returned no unused DLPack capsule");
    } else if (managed->major != MAJOR_VERSION) {
        PyErr_Format(PyExc_BufferError, "DLPack %u is not supported", managed->major);
    } else if (for_writing && managed->flags & FLAG_READ_ONLY) {
        PyErr_SetString(PyExc_BufferError, "it is read-only");
    } else {
        return &managed->tensor;
    }
    return NULL;
}

static ebb_tensor *wrap(py_runtime *runtime, const char *device, const dl_tensor *tensor) {
    if (!py_runtime_hold(runtime)) {
        return NULL;
    }
    const ebb_dtype dtype = dtype_of(tensor);
    const size_t rank = (size_t)tensor->rank;
    void *data = tensor->data ? (char *)tensor->data + tensor->byte_offset : NULL;
    ebb_tensor *handle = NULL;
    ebb_error error;
    const ebb_status status =
        device ? ebb_tensor_wrap_on(runtime->handle, device, dtype, tensor->dims, rank, data,
                                    &handle, &error)
               : ebb_tensor_wrap(dtype, tensor->dims, rank, data, &handle, &error);
    py_runtime_let_go(runtime);
    if (status != EBB_OK) {
        py_raise(py_state_of(runtime), &error);
    }
    return handle;
}

/* The array keeps the capsule as it is, whose own destructor then gives the memory back. */
PyObject *py_dlpack_import(PyObject *runtime, PyObject *arguments) {
    PyObject *capsule = NULL;
    const char *device = NULL;
    int for_writing = 0;
    if (!PyArg_ParseTuple(arguments, "Ozp", &capsule, &device, &for_writing)) {
        return NULL;
    }
    const dl_tensor *tensor = open_capsule(capsule, for_writing);
    if (!tensor) {
        return NULL;
    }
    if (dtype_of(tensor) == EBB_DTYPE_NONE) {
        return PyErr_Format(PyExc_BufferError, "Ebb has no type for DLPack's code %d of %d bits",
                            tensor->kind, tensor->bits * tensor->lanes);
    }
    if (!is_dense(tensor)) {
        Py_RETURN_NONE;
    }
    ebb_tensor *handle = wrap((py_runtime *)runtime, device, tensor);
    py_array *array = handle ? (py_array *)py_array_adopt((py_runtime *)runtime, handle) : NULL;
    if (array) {
        array->capsule = Py_NewRef(capsule);
    }
    return (PyObject *)array;
}

/* ---- Out ---- */

typedef struct loan {
    union { /* first, so that a pointer to either is one to this */
        dl_plain plain;
        dl_versioned versioned;
    };
    PyObject *array;
    int64_t strides[EBB_MAX_RANK];
} loan;

/* The borrower may call from any thread, or after the interpreter has gone. */
static void end_loan(loan *self) {
    if (Py_IsInitialized()) {
        const PyGILState_STATE gil = PyGILState_Ensure();
        Py_DECREF(self->array);
        PyGILState_Release(gil);
    }
    PyMem_RawFree(self);
}

static void delete_plain(dl_plain *managed) {
    end_loan((loan *)managed);
}

static void delete_versioned(dl_versioned *managed) {
    end_loan((loan *)managed);
}

/* A borrower renames the capsule, and calls the deleter itself. */
static void destroy_capsule(PyObject *capsule) {
    if (PyCapsule_IsValid(capsule, PLAIN) || PyCapsule_IsValid(capsule, VERSIONED)) {
        end_loan(PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule)));
    }
}

PyObject *py_dlpack_export(PyObject *array, PyObject *arguments) {
    const ebb_tensor *source = ((py_array *)array)->handle;
    const ebb_dtype dtype = ebb_tensor_dtype(source);
    dl_tensor tensor = {.data = ebb_tensor_data(source),
                        .rank = (int32_t)ebb_tensor_rank(source),
                        .kind = kinds[dtype],
                        .bits = (uint8_t)(8 * ebb_dtype_bytes(dtype)),
                        .lanes = 1,
                        .dims = ebb_tensor_dims(source)};
    int is_versioned = 0;
    if (!PyArg_ParseTuple(arguments, "(ii)p", &tensor.device_type, &tensor.device_id,
                          &is_versioned)) {
        return NULL;
    }
    loan *self = PyMem_RawMalloc(sizeof *self);
    if (!self) {
        return PyErr_NoMemory();
    }
    uint64_t elements = 1;
    for (int32_t axis = tensor.rank - 1; axis >= 0; axis--) {
        self->strides[axis] = (int64_t)elements;
        elements *= (uint64_t)tensor.dims[axis];
    }
    tensor.strides = self->strides;
    self->array = Py_NewRef(array);
    if (is_versioned) {
        self->versioned = (dl_versioned){MAJOR_VERSION, 0, self, delete_versioned, 0, tensor};
    } else {
        self->plain = (dl_plain){tensor, self, delete_plain};
    }
    PyObject *capsule = PyCapsule_New(self, is_versioned ? VERSIONED : PLAIN, destroy_capsule);
    if (!capsule) {
        end_loan(self);
    }
    return capsule;
}
