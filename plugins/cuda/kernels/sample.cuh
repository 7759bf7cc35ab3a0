/* Resize and RoiAlign. */
#ifndef EBB_PLUGINS_CUDA_KERNELS_SAMPLE_CUH
#define EBB_PLUGINS_CUDA_KERNELS_SAMPLE_CUH

#include "plugins/cuda/kernels/formulas.cuh"

/* ---- Resize. Coordinates need float64, which most cards are slow at, so each is found once. ----
 */

DEVICE cuda_tap tap_of(const cuda_resized_axis &axis, int rounding, int64_t output) {
    const double quotient = (static_cast<double>(output) + axis.before) * axis.times / axis.over;
    const double exact = (axis.is_coarse ? static_cast<float>(quotient) : quotient) + axis.after;
    const double x = fmin(fmax(exact, 0.0), static_cast<double>(axis.inputs - 1));
    const double index = rounding == CUDA_ROUND_HALF_DOWN ? ceil(x - 0.5)
                         : rounding == CUDA_ROUND_HALF_UP ? floor(x + 0.5)
                         : rounding == CUDA_ROUND_UP      ? ceil(x)
                                                          : floor(x);
    return {static_cast<int64_t>(index),
            rounding == CUDA_BLEND ? static_cast<float>(x - index) : 0};
}

DEVICE void tabulate_taps(const cuda_resize_arguments &job) {
    each_item(job.tap_count, [&](int64_t item) {
        ROLLED for (int i = 0; i < job.rank; i++) {
            const cuda_resized_axis &axis = job.axes[i];
            const int64_t output = item - axis.first_tap;
            if (axis.first_tap >= 0 && output >= 0 && output < axis.outputs) {
                as<cuda_tap>(job.taps)[item] = tap_of(axis, job.rounding, output);
            }
        }
    });
}

/* One corner of the box around an output: bit i takes the further tap of the i-th resized axis. */
DEVICE float weighted_corner(const cuda_resize_arguments &job, int64_t item, int corner) {
    int64_t offset = 0;
    float weight = 1;
    ROLLED for (int i = 0; i < job.rank; i++) {
        const cuda_resized_axis &axis = job.axes[i];
        int64_t index = take_digit(&item, axis.outputs);
        if (axis.first_tap >= 0) {
            const cuda_tap tap = as<const cuda_tap>(job.taps)[axis.first_tap + index];
            index = tap.index + corner % 2;
            weight *= corner % 2 ? tap.share : 1 - tap.share;
            corner /= 2;
        }
        offset += index * axis.stride;
    }
    return weight == 0 ? 0 : weight * load_real(job.from, offset); /* it may be past the edge */
}

DEVICE void resize(const cuda_resize_arguments &job) {
    const int corners = job.rounding == CUDA_BLEND ? 1 << job.resized_axes : 1;
    each_item(job.count, [&](int64_t item) {
        float sum = weighted_corner(job, item, 0);
        ROLLED for (int corner = 1; corner < corners; corner++) {
            sum += weighted_corner(job, item, corner);
        }
        store_real({job.to, job.from.dtype}, item, sum);
    });
}

/* ---- RoiAlign ---- */

/* Evenly spaced points along one axis of a bin. Only `visited` of them, from `start`, can be near
 * enough to the image to count, which bounds the work however large the region is. */
struct bin_points {
    float count, start, spacing;
    int64_t visited;
};

DEVICE bin_points points_of(const cuda_region_arguments &job, int axis, float begin, float end,
                            int64_t bin) {
    const float extent = job.half_pixel ? end - begin : fmaxf(end - begin, 1);
    const float length = extent / static_cast<float>(job.result_dims[axis]);
    const float start = begin - (job.half_pixel ? 0.5F : 0) + static_cast<float>(bin) * length;
    const float count =
        job.sampling_ratio > 0 ? static_cast<float>(job.sampling_ratio) : ceilf(length);
    if (!(count > 0)) {
        return {};
    }
    const float spacing = length / count;
    if (job.sampling_ratio > 0) {
        return {count, start + spacing / 2, spacing, job.sampling_ratio};
    }
    const float skipped = clamp(floorf((-1 - start) / spacing) - 1, 0.0F, count);
    const float most = 2 * static_cast<float>(job.dims[axis]) + 8; /* they are over 0.5 apart */
    return {count, start + (skipped + 0.5F) * spacing, spacing,
            static_cast<int64_t>(fminf(count - skipped, most))};
}

/* Calls visit(offset, weight) for a point's pixels. Within one of the edge it takes the edge's. */
template <class Visit>
DEVICE void each_neighbour(const cuda_region_arguments &job, int axis, const bin_points &points,
                           Visit visit) {
    const int64_t last = job.dims[axis] - 1;
    ROLLED for (int64_t i = 0; last >= 0 && i < points.visited; i++) {
        const float point = points.start + static_cast<float>(i) * points.spacing;
        if (!(point >= -1 && point <= static_cast<float>(last + 1))) {
            continue;
        }
        const int64_t low = least_of(static_cast<int64_t>(fmaxf(point, 0)), last);
        const float share = low < last ? fmaxf(point, 0) - static_cast<float>(low) : 0;
        visit(low * job.strides[axis], 1 - share);
        if (share > 0) {
            visit((low + 1) * job.strides[axis], share);
        }
    }
}

template <class T> DEVICE void align_element(const cuda_region_arguments &job, int64_t item) {
    int64_t region = item;
    int64_t channel = job.channels_last ? take_digit(&region, job.result_dims[1]) : 0;
    const int64_t column = take_digit(&region, job.result_dims[3]);
    const int64_t line = take_digit(&region, job.result_dims[2]);
    channel = job.channels_last ? channel : take_digit(&region, job.result_dims[1]);

    const int64_t image = as<const int64_t>(job.images)[region];
    if (image < 0 || image >= job.dims[0]) {
        report(job.faults, CUDA_FAULT_IMAGE, image, region, job.dims[0]);
        return;
    }
    /* The number of points is an extent rounded up, so the last bit of each edge counts. */
    const auto edge = [&](int i) {
        return rounded_product(load<T>(job.regions, 4 * region + i), job.scale);
    };
    if (!isfinite(edge(2) - edge(0)) || !isfinite(edge(3) - edge(1))) {
        report(job.faults, CUDA_FAULT_CORNER, 0, region, 0);
        return;
    }
    const bin_points down = points_of(job, 2, edge(1), edge(3), line);
    const bin_points across = points_of(job, 3, edge(0), edge(2), column);
    const int64_t plane = image * job.strides[0] + channel * job.strides[1];
    float sum = 0;
    each_neighbour(job, 2, down, [&](int64_t y, float y_weight) {
        each_neighbour(job, 3, across, [&](int64_t x, float x_weight) {
            sum += y_weight * x_weight * load<T>(job.from.address, plane + y + x);
        });
    });
    store<T>(job.to, item, sum / fmaxf(down.count * across.count, 1));
}

DEVICE void align_regions(const cuda_region_arguments &job) {
    const int64_t *dims = job.result_dims;
    with_real(job.from.dtype, [&](auto type) {
        each_item(dims[0] * dims[1] * dims[2] * dims[3],
                  [&](int64_t item) { align_element<decltype(type)>(job, item); });
    });
}

#endif
