/* Finding, reading and writing elements. Floats of either width are computed in float32. */
#ifndef EBB_PLUGINS_CUDA_KERNELS_ELEMENTS_CUH
#define EBB_PLUGINS_CUDA_KERNELS_ELEMENTS_CUH

#include <cuda_fp16.h>
#include <math.h>

#include "plugins/cuda/kernels/arguments.h"

using block = team<CUDA_THREADS>;

template <class T> DEVICE T least_of(T left, T right) {
    return right < left ? right : left;
}

template <class T> DEVICE T greatest_of(T left, T right) {
    return right > left ? right : left;
}

DEVICE int64_t divide_up(int64_t count, int64_t size) {
    return (count + size - 1) / size;
}

/* Divides `*rest`, and returns the remainder. A GPU is much faster at that in 32 bits. */
DEVICE int64_t take_digit(int64_t *rest, int64_t size) {
    const int64_t whole = *rest;
    *rest = (whole | size) >> 32 ? whole / size
                                 : static_cast<uint32_t>(whole) / static_cast<uint32_t>(size);
    return whole - *rest * size;
}

template <class T, int count> struct several { T at[count]; };

template <int operands>
DEVICE several<int64_t, operands> locate(const cuda_walk &walk, int64_t item) {
    several<int64_t, operands> offsets = {};
    ROLLED for (int axis = 0; axis < walk.rank; axis++) {
        const int64_t index = axis + 1 < walk.rank ? take_digit(&item, walk.axes[axis].size) : item;
        UNROLLED for (int i = 0; i < operands; i++) {
            offsets.at[i] += index * walk.axes[axis].strides[i];
        }
    }
    return offsets;
}

/* Calls work(T()) with the type of a float32 or float16 element. */
template <class Work> DEVICE void with_real(ebb_dtype dtype, Work work) {
    if (dtype == EBB_FLOAT16) {
        work(__half());
    } else {
        work(float());
    }
}

struct alignas(16) sixteen_bytes {
    uint64_t halves[2];
};

/* The same with a type of that size, for moving bits. */
template <class Work> DEVICE void with_bits(int bytes, Work work) {
    if (bytes == 4) { // NOLINT(bugprone-branch-clone): the types differ
        work(uint32_t());
    } else if (bytes == 2) {
        work(uint16_t());
    } else if (bytes == 16) {
        work(sixteen_bytes());
    } else if (bytes == 8) {
        work(uint64_t());
    } else {
        work(uint8_t());
    }
}

template <class T> DEVICE float load(cuda_address address, int64_t offset) {
    return static_cast<float>(as<const T>(address)[offset]);
}

template <class T> DEVICE void store(cuda_address address, int64_t offset, float value) {
    as<T>(address)[offset] = static_cast<T>(value);
}

/* Adjacent elements, from an offset that is a multiple of their number, in one access. */
template <class T, int count> struct alignas(count * sizeof(T)) pack { T at[count]; };

template <class T, int count>
DEVICE several<float, count> load_pack(cuda_address address, int64_t offset) {
    const auto stored = *reinterpret_cast<const pack<T, count> *>(as<const T>(address) + offset);
    several<float, count> values;
    UNROLLED for (int i = 0; i < count; i++) {
        values.at[i] = static_cast<float>(stored.at[i]);
    }
    return values;
}

template <class T, int count>
DEVICE void store_pack(cuda_address address, int64_t offset, const several<float, count> &values) {
    pack<T, count> stored;
    UNROLLED for (int i = 0; i < count; i++) {
        stored.at[i] = static_cast<T>(values.at[i]);
    }
    *reinterpret_cast<pack<T, count> *>(as<T>(address) + offset) = stored;
}

/* ---- Types that are known only at run time ---- */

DEVICE int64_t load_integer(const cuda_tensor &tensor, int64_t offset) {
    switch (tensor.dtype) {
    case EBB_INT64:
        return as<const int64_t>(tensor.address)[offset];
    case EBB_INT32:
        return as<const int32_t>(tensor.address)[offset];
    case EBB_INT8:
        return as<const int8_t>(tensor.address)[offset];
    case EBB_UINT8:
        return as<const uint8_t>(tensor.address)[offset];
    default:
        return as<const uint8_t>(tensor.address)[offset] != 0;
    }
}

/* It wraps. */
DEVICE void store_integer(const cuda_tensor &tensor, int64_t offset, int64_t value) {
    if (tensor.dtype == EBB_INT64) {
        as<int64_t>(tensor.address)[offset] = value;
    } else if (tensor.dtype == EBB_INT32) {
        as<uint32_t>(tensor.address)[offset] = static_cast<uint32_t>(value);
    } else {
        as<uint8_t>(tensor.address)[offset] =
            tensor.dtype == EBB_BOOL ? value != 0 : static_cast<uint8_t>(value);
    }
}

DEVICE float load_real(const cuda_tensor &tensor, int64_t offset) {
    return tensor.dtype == EBB_FLOAT32   ? load<float>(tensor.address, offset)
           : tensor.dtype == EBB_FLOAT16 ? load<__half>(tensor.address, offset)
                                         : static_cast<float>(load_integer(tensor, offset));
}

/* Toward zero, within the type's range. NaN gives 0. */
DEVICE int64_t saturate(float value, ebb_dtype dtype) {
    const int64_t most = dtype == EBB_INT64   ? INT64_MAX
                         : dtype == EBB_INT32 ? INT32_MAX
                         : dtype == EBB_INT8  ? INT8_MAX
                                              : UINT8_MAX;
    const int64_t least = dtype == EBB_UINT8 ? 0 : -most - 1;
    return value >= static_cast<float>(most)    ? most
           : value <= static_cast<float>(least) ? least
           : isnan(value)                       ? 0
                                                : static_cast<int64_t>(value);
}

DEVICE void store_real(const cuda_tensor &tensor, int64_t offset, float value) {
    if (tensor.dtype == EBB_FLOAT32) {
        store<float>(tensor.address, offset, value);
    } else if (tensor.dtype == EBB_FLOAT16) {
        store<__half>(tensor.address, offset, value);
    } else {
        store_integer(tensor, offset,
                      tensor.dtype == EBB_BOOL ? value != 0 : saturate(value, tensor.dtype));
    }
}

/* The first report stands. The host reads it after waiting for the stream. */
DEVICE void report(const cuda_fault_box &box, int kind, int64_t value, int64_t axis, int64_t size) {
    cuda_fault *fault = as<cuda_fault>(box.address);
    if (claim(&fault->kind, kind)) {
        fault->value = value;
        fault->axis = axis;
        fault->size = size;
        fault->op = box.op;
    }
}

#endif
