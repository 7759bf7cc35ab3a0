/* Element-wise ops with broadcasting, casts, and the epilogues that a library did not fuse. */
#ifndef EBB_PLUGINS_CUDA_KERNELS_MAP_CUH
#define EBB_PLUGINS_CUDA_KERNELS_MAP_CUH

#include "plugins/cuda/kernels/formulas.cuh"

template <int count>
DEVICE several<float, count> load_operand(const cuda_map_arguments &job, int operand,
                                          int64_t offset, float if_absent) {
    const cuda_tensor &tensor = job.operands[operand];
    const bool repeats = count == 1 || job.walk.axes[0].strides[operand] == 0;
    if (!repeats) {
        return tensor.dtype == EBB_FLOAT16 ? load_pack<__half, count>(tensor.address, offset)
                                           : load_pack<float, count>(tensor.address, offset);
    }
    const float value = tensor.address ? load_real(tensor, offset) : if_absent;
    several<float, count> values;
    UNROLLED for (int i = 0; i < count; i++) {
        values.at[i] = value;
    }
    return values;
}

template <int count> DEVICE void map_item(const cuda_map_arguments &job, int64_t item) {
    const cuda_function &function = job.function;
    const auto offsets = locate<CUDA_WALK_OPERANDS>(job.walk, item);
    auto a = load_operand<count>(job, 1, offsets.at[1], 0);
    auto b = load_operand<count>(job, 2, offsets.at[2], job.sums_first ? 0 : function.b);
    auto c = load_operand<count>(job, 3, offsets.at[3], job.sums_first ? 0 : function.c);
    UNROLLED for (int i = 0; i < count; i++) {
        if (job.sums_first) {
            a.at[i] += b.at[i] * job.b_scale + c.at[i];
            b.at[i] = function.b;
            c.at[i] = function.c;
        }
        a.at[i] = evaluate(function.formula, a.at[i], b.at[i], c.at[i]);
    }
    const cuda_tensor &result = job.operands[0];
    if (count == 1) {
        store_real(result, offsets.at[0], a.at[0]);
    } else if (result.dtype == EBB_FLOAT16) {
        store_pack<__half>(result.address, offsets.at[0], a);
    } else {
        store_pack<float>(result.address, offsets.at[0], a);
    }
}

DEVICE void map_reals(const cuda_map_arguments &job) {
    if (job.packed) {
        each_item(job.walk.count, [&](int64_t item) { map_item<CUDA_PACK>(job, item); });
    } else {
        each_item(job.walk.count, [&](int64_t item) { map_item<1>(job, item); });
    }
}

/* Absent operands are Clip's bounds, or are not used. */
DEVICE void map_integers(const cuda_map_arguments &job) {
    each_item(job.walk.count, [&](int64_t item) {
        const cuda_tensor *operands = job.operands;
        const auto offsets = locate<CUDA_WALK_OPERANDS>(job.walk, item);
        const int64_t a = load_integer(operands[1], offsets.at[1]);
        const int64_t b =
            operands[2].address ? load_integer(operands[2], offsets.at[2]) : INT64_MIN;
        const int64_t c =
            operands[3].address ? load_integer(operands[3], offsets.at[3]) : INT64_MAX;
        if (job.function.formula == CUDA_DIVIDE && b == 0) {
            report(job.faults, CUDA_FAULT_DIVISION, 0, 0, 0);
        }
        store_integer(operands[0], offsets.at[0], evaluate(job.function.formula, a, b, c));
    });
}

#endif
