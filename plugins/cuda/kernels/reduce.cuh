/* Reductions over any axes. Terms are combined in a fixed order, so results repeat exactly, and in
 * double precision, so that the mean of equal terms is that term. */
#ifndef EBB_PLUGINS_CUDA_KERNELS_REDUCE_CUH
#define EBB_PLUGINS_CUDA_KERNELS_REDUCE_CUH

#include "plugins/cuda/kernels/formulas.cuh"

DEVICE double combine_terms(cuda_formula formula, double a, double b) {
    return formula == CUDA_ADD        ? a + b
           : formula == CUDA_MULTIPLY ? a * b
           : isnan(b)                 ? b
           : formula == CUDA_MAXIMUM  ? greatest_of(a, b)
                                      : least_of(a, b);
}

DEVICE double reduce_lane(const cuda_reduce_arguments &job, int64_t offset, int64_t first,
                          int64_t end) {
    double total = job.combine == CUDA_ADD        ? 0
                   : job.combine == CUDA_MULTIPLY ? 1
                   : job.combine == CUDA_MAXIMUM  ? -INFINITY
                                                  : INFINITY;
    for (int64_t i = first; i < end; i += job.lanes) {
        const int64_t at = offset + locate<1>(job.terms, i).at[0];
        const double term = job.from.dtype == EBB_FLOAT64 ? as<double>(job.from.address)[at]
                                                          : load_real(job.from, at);
        total = combine_terms(job.combine, total,
                              job.before == CUDA_SQUARE ? term * term
                              : job.before == CUDA_ABS  ? fabs(term)
                                                        : term);
    }
    return total;
}

DEVICE void store_total(const cuda_reduce_arguments &job, int64_t offset, double total) {
    if (job.to.dtype == EBB_FLOAT64) {
        as<double>(job.to.address)[offset] = total;
        return;
    }
    total *= job.scale;
    store_real(job.to, offset,
               static_cast<float>(job.after == CUDA_SQRT  ? sqrt(total)
                                  : job.after == CUDA_LOG ? log(total)
                                                          : total));
}

/* Neighbouring threads take neighbouring terms of one result, or the same term of neighbouring
 * results, whichever are adjacent in memory. */
DEVICE void reduce(const cuda_reduce_arguments &job) {
    const int results_at_once = block::size / job.lanes;
    const int lane_pitch = job.terms_are_adjacent ? 1 : results_at_once;
    const int result_pitch = job.terms_are_adjacent ? job.lanes : 1;
    const int64_t groups = divide_up(job.results.count, results_at_once);
    const int64_t part_size = divide_up(job.terms.count, job.parts);
    each_task<block::size>(groups * job.parts, [&](int64_t part) {
        SHARED double totals[block::size];
        const int64_t first = take_digit(&part, groups) * results_at_once;
        const int64_t end = least_of((part + 1) * part_size, job.terms.count);
        const auto lane_of = [&](int thread) { return thread / lane_pitch % job.lanes; };
        const auto result_of = [&](int thread) {
            return first + thread / result_pitch % results_at_once;
        };
        block::each([&](int thread) {
            const int64_t result = result_of(thread);
            totals[thread] = result < job.results.count
                                 ? reduce_lane(job, locate<2>(job.results, result).at[1],
                                               part * part_size + lane_of(thread), end)
                                 : 0;
        });
        for (int distance = job.lanes / 2; distance > 0; distance /= 2) {
            block::each([&](int thread) {
                if (lane_of(thread) < distance) {
                    totals[thread] = combine_terms(job.combine, totals[thread],
                                                   totals[thread + distance * lane_pitch]);
                }
            });
        }
        block::each([&](int thread) {
            const int64_t result = result_of(thread);
            if (lane_of(thread) == 0 && result < job.results.count) {
                store_total(job, part * job.results.count + locate<1>(job.results, result).at[0],
                            totals[thread]);
            }
        });
    });
}

#endif
