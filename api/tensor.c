/* The caller's tensors. They belong to no runtime, so their blocks carry an empty tag. */
#include "api/tensor.h"

#include "api/entry.h"
#include "core/schedule/executor.h"
#include "formats/onnx/onnx.h"

ebb_status ebb_tensor_read_shape(ebb_dtype dtype, const int64_t *dims, size_t rank,
                                 ebb_tensor *out_tensor, ebb_error *error) {
    if (!ebb_dtype_bytes(dtype)) {
        return EBB_FAIL(error, EBB_ERROR_ARGUMENT, "%d is no element type", dtype);
    }
    if (rank > EBB_MAX_RANK) {
        return EBB_FAIL(error, EBB_ERROR_INPUT, "the rank %zu is over the limit of %d", rank,
                        EBB_MAX_RANK);
    }
    *out_tensor = (ebb_tensor){.dtype = dtype, .shape.rank = (int32_t)rank};
    for (size_t axis = 0; axis < rank; axis++) {
        if (!dims || dims[axis] < 0) {
            return EBB_FAIL(error, EBB_ERROR_ARGUMENT, "dim %zu is %s", axis,
                            dims ? "negative" : "missing");
        }
        out_tensor->shape.dims[axis] = dims[axis];
    }
    return ebb_tensor_check_size(out_tensor, EBB_ERROR_INPUT, error);
}

ebb_status ebb_tensor_make_handle(const ebb_tensor *description, ebb_tensor **out_tensor,
                                  ebb_error *error) {
    if (!(*out_tensor = ebb_allocate((ebb_tag){0}, sizeof(ebb_tensor), error))) {
        ebb_buffer_release(description->buffer);
        return EBB_ERROR_MEMORY;
    }
    **out_tensor = *description;
    return EBB_OK;
}

ebb_status ebb_tensor_create(ebb_dtype dtype, const int64_t *dims, size_t rank,
                             ebb_tensor **out_tensor, ebb_error *error) {
    EBB_ENSURE_ERROR(error);
    EBB_REQUIRE(out_tensor, error);
    *out_tensor = NULL;
    ebb_tensor tensor;
    EBB_TRY(ebb_tensor_read_shape(dtype, dims, rank, &tensor, error));
    if (!(tensor.buffer = ebb_buffer_create((ebb_tag){0}, NULL, ebb_tensor_size(&tensor), error))) {
        return EBB_ERROR_MEMORY;
    }
    tensor.data = memset(tensor.buffer->data, 0, tensor.buffer->bytes);
    return ebb_tensor_make_handle(&tensor, out_tensor, error);
}

ebb_status ebb_tensor_wrap(ebb_dtype dtype, const int64_t *dims, size_t rank, void *data,
                           ebb_tensor **out_tensor, ebb_error *error) {
    EBB_ENSURE_ERROR(error);
    EBB_REQUIRE(out_tensor, error);
    *out_tensor = NULL;
    ebb_tensor tensor;
    EBB_TRY(ebb_tensor_read_shape(dtype, dims, rank, &tensor, error));
    if (ebb_tensor_size(&tensor)) {
        EBB_REQUIRE(data, error);
    }
    if ((uintptr_t)data & (ebb_dtype_bytes(dtype) - 1)) {
        return EBB_FAIL(error, EBB_ERROR_ARGUMENT, "%s data must be aligned to %zu bytes",
                        ebb_dtype_name(dtype), ebb_dtype_bytes(dtype));
    }
    tensor.data = data;
    return ebb_tensor_make_handle(&tensor, out_tensor, error);
}

ebb_status ebb_tensor_describe(ebb_dtype dtype, const int64_t *dims, size_t rank,
                               ebb_tensor **out_tensor, ebb_error *error) {
    EBB_ENSURE_ERROR(error);
    EBB_REQUIRE(out_tensor, error);
    *out_tensor = NULL;
    ebb_tensor tensor;
    EBB_TRY(ebb_tensor_read_shape(dtype, dims, rank, &tensor, error));
    return ebb_tensor_make_handle(&tensor, out_tensor, error);
}

static ebb_status parse_onnx(ebb_module *module, const void *bytes, size_t size,
                             ebb_tensor **out_tensor, ebb_error *error) {
    ebb_value *constant = NULL;
    EBB_TRY(ebb_onnx_import_tensor(module, bytes, size, &constant, error));
    const ebb_shape *shape = &constant->tensor.shape;
    EBB_TRY(ebb_tensor_create(constant->tensor.dtype, shape->dims, (size_t)shape->rank, out_tensor,
                              error));
    return ebb_constant_read(module, constant, (*out_tensor)->data, error);
}

ebb_status ebb_tensor_parse_onnx(const void *bytes, size_t size, ebb_tensor **out_tensor,
                                 ebb_error *error) {
    EBB_ENSURE_ERROR(error);
    EBB_REQUIRE(out_tensor, error);
    *out_tensor = NULL;
    EBB_REQUIRE(bytes, error);
    ebb_module module;
    ebb_module_init(&module, (ebb_tag){0});
    const ebb_status status = parse_onnx(&module, bytes, size, out_tensor, error);
    ebb_module_destroy(&module);
    if (status == EBB_OK) {
        return EBB_OK;
    }
    ebb_tensor_destroy(*out_tensor);
    *out_tensor = NULL;
    error->status = status == EBB_ERROR_MODEL ? EBB_ERROR_INPUT : status;
    return error->status;
}

void ebb_tensor_release(ebb_tensor *tensor) {
    ebb_tensor_destroy(tensor);
}

ebb_dtype ebb_tensor_dtype(const ebb_tensor *tensor) {
    return tensor->dtype;
}

size_t ebb_tensor_rank(const ebb_tensor *tensor) {
    return (size_t)tensor->shape.rank;
}

const int64_t *ebb_tensor_dims(const ebb_tensor *tensor) {
    return tensor->shape.dims;
}

size_t ebb_tensor_bytes(const ebb_tensor *tensor) {
    return ebb_tensor_size(tensor);
}

void *ebb_tensor_data(const ebb_tensor *tensor) {
    return tensor->data;
}
