/* Pooling and depthwise convolution; and the plain convolution and matrix product that take
 * whatever the libraries will not. */
#ifndef EBB_PLUGINS_CUDA_KERNELS_WINDOWS_CUH
#define EBB_PLUGINS_CUDA_KERNELS_WINDOWS_CUH

#include "plugins/cuda/kernels/formulas.cuh"

struct output_place {
    int64_t image, channel;
    int64_t at[CUDA_SPATIAL];
};

/* Of the first of `count` channels. */
template <int count> DEVICE output_place place_of(const cuda_window &window, int64_t item) {
    output_place place;
    place.channel = take_digit(&item, window.output_channels / count) * count;
    UNROLLED for (int axis = CUDA_SPATIAL - 1; axis >= 0; axis--) {
        place.at[axis] = take_digit(&item, window.axes[axis].outputs);
    }
    place.image = item;
    return place;
}

DEVICE int64_t output_elements(const cuda_window &window) {
    return window.batch * window.output_channels * window.axes[0].outputs * window.axes[1].outputs *
           window.axes[2].outputs;
}

struct tap_range {
    int64_t first, end;
    int64_t origin; /* the input under tap 0 */
};

/* The taps of an output that fall from `low` up to `high`. */
DEVICE tap_range taps_within(const cuda_window_axis &axis, int64_t output, int64_t low,
                             int64_t high) {
    const int64_t origin = output * axis.stride - axis.pad_begin;
    const auto taps_before = [&](int64_t edge) {
        const int64_t distance = greatest_of<int64_t>(edge - origin, 0);
        return least_of(axis.dilation == 1 ? distance : divide_up(distance, axis.dilation),
                        axis.taps);
    };
    return {taps_before(low), taps_before(high), origin};
}

/* Calls visit(the number of the input's position, z, y, x) for each tap inside the input. */
template <class Visit>
DEVICE void each_tap(const cuda_window &window, const output_place &place, Visit visit) {
    const cuda_window_axis *axes = window.axes;
    const tap_range deep = taps_within(axes[0], place.at[0], 0, axes[0].inputs);
    const tap_range down = taps_within(axes[1], place.at[1], 0, axes[1].inputs);
    const tap_range across = taps_within(axes[2], place.at[2], 0, axes[2].inputs);
    ROLLED for (int64_t z = deep.first; z < deep.end; z++) {
        const int64_t plane = place.image * axes[0].inputs + deep.origin + z * axes[0].dilation;
        ROLLED for (int64_t y = down.first; y < down.end; y++) {
            const int64_t line = plane * axes[1].inputs + down.origin + y * axes[1].dilation;
            ROLLED for (int64_t x = across.first; x < across.end; x++) {
                visit(line * axes[2].inputs + across.origin + x * axes[2].dilation, z, y, x);
            }
        }
    }
}

DEVICE int64_t tap_number(const cuda_window &window, int64_t z, int64_t y, int64_t x) {
    return (z * window.axes[1].taps + y) * window.axes[2].taps + x;
}

/* The input that a tap of a transposed convolution takes to this output, or -1. */
DEVICE int64_t transposed_source(const cuda_window_axis &axis, int64_t output, int64_t tap) {
    int64_t input = output + axis.pad_begin - tap * axis.dilation;
    return input >= 0 && take_digit(&input, axis.stride) == 0 && input < axis.inputs ? input : -1;
}

template <class Visit>
DEVICE void each_transposed_tap(const cuda_window &window, const output_place &place, Visit visit) {
    const cuda_window_axis *axes = window.axes;
    ROLLED for (int64_t z = 0; z < axes[0].taps; z++) {
        const int64_t deep = transposed_source(axes[0], place.at[0], z);
        ROLLED for (int64_t y = 0; deep >= 0 && y < axes[1].taps; y++) {
            const int64_t down = transposed_source(axes[1], place.at[1], y);
            const int64_t line = (place.image * axes[0].inputs + deep) * axes[1].inputs + down;
            ROLLED for (int64_t x = 0; down >= 0 && x < axes[2].taps; x++) {
                const int64_t across = transposed_source(axes[2], place.at[2], x);
                if (across >= 0) {
                    visit(line * axes[2].inputs + across, z, y, x);
                }
            }
        }
    }
}

/* Calls work(T(), a zero for each channel, item) for each run of channels at each output position.
 */
template <class Work> DEVICE void each_channel_run(const cuda_window_arguments &job, Work work) {
    const int64_t elements = output_elements(job.window);
    with_real(job.from.dtype, [&](auto type) {
        if (job.window.output_channels % CUDA_PACK == 0) {
            each_item(elements / CUDA_PACK,
                      [&](int64_t item) { work(type, several<float, CUDA_PACK>(), item); });
        } else {
            each_item(elements, [&](int64_t item) { work(type, several<float, 1>(), item); });
        }
    });
}

DEVICE float pool_divisor(const cuda_window_arguments &job, const output_place &place) {
    const bool padded = job.pooling == CUDA_POOL_MEAN_WITH_PADDING;
    float divisor = 1;
    UNROLLED for (int i = 0; i < CUDA_SPATIAL; i++) {
        const cuda_window_axis &axis = job.window.axes[i];
        const tap_range taps = taps_within(axis, place.at[i], padded ? -axis.pad_begin : 0,
                                           axis.inputs + (padded ? axis.pad_end : 0));
        divisor *= static_cast<float>(taps.end - taps.first);
    }
    return greatest_of(divisor, 1.0F);
}

DEVICE void pool(const cuda_window_arguments &job) {
    const bool takes_max = job.pooling == CUDA_POOL_MAX;
    each_channel_run(job, [&](auto type, auto totals, int64_t item) {
        using T = decltype(type);
        constexpr int count = sizeof totals / sizeof(float);
        const output_place place = place_of<count>(job.window, item);
        UNROLLED for (int i = 0; i < count; i++) {
            totals.at[i] = takes_max ? -INFINITY : 0;
        }
        each_tap(job.window, place, [&](int64_t position, int64_t, int64_t, int64_t) {
            const auto values = load_pack<T, count>(
                job.from.address, position * job.window.input_channels + place.channel);
            UNROLLED for (int i = 0; i < count; i++) {
                totals.at[i] =
                    takes_max ? maximum(totals.at[i], values.at[i]) : totals.at[i] + values.at[i];
            }
        });
        const float divisor = takes_max ? 1 : pool_divisor(job, place);
        UNROLLED for (int i = 0; i < count; i++) {
            totals.at[i] /= divisor;
        }
        store_pack<T>(job.to, item * count, totals);
    });
}

template <class T, int count>
DEVICE void finish(const cuda_window_arguments &job, int64_t offset, int64_t channel,
                   several<float, count> sums) {
    const several<float, count> none = {};
    const auto bias = job.bias ? load_pack<T, count>(job.bias, channel) : none;
    const auto residual = job.residual ? load_pack<T, count>(job.residual, offset) : none;
    UNROLLED for (int i = 0; i < count; i++) {
        sums.at[i] = activate(job.activation.formula, sums.at[i] + bias.at[i] + residual.at[i],
                              job.activation.b, job.activation.c);
    }
    store_pack<T>(job.to, offset, sums);
}

DEVICE void convolve_depthwise(const cuda_window_arguments &job) {
    const int64_t channels = job.window.output_channels;
    each_channel_run(job, [&](auto type, auto sums, int64_t item) {
        using T = decltype(type);
        constexpr int count = sizeof sums / sizeof(float);
        const output_place place = place_of<count>(job.window, item);
        each_tap(job.window, place, [&](int64_t position, int64_t z, int64_t y, int64_t x) {
            const auto values =
                load_pack<T, count>(job.from.address, position * channels + place.channel);
            const auto weights = load_pack<T, count>(
                job.weights, tap_number(job.window, z, y, x) * channels + place.channel);
            UNROLLED for (int i = 0; i < count; i++) {
                sums.at[i] += values.at[i] * weights.at[i];
            }
        });
        finish<T>(job, item * count, place.channel, sums);
    });
}

template <class T> DEVICE void convolve_element(const cuda_window_arguments &job, int64_t item) {
    const cuda_window &window = job.window;
    const int64_t taps = window.axes[0].taps * window.axes[1].taps * window.axes[2].taps;
    const int64_t depth = window.input_channels / window.groups;
    const int64_t width = window.output_channels / window.groups;
    const output_place place = place_of<1>(window, item);
    const int64_t first_channel = place.channel / width * depth;
    const int64_t first_weight = job.transposed
                                     ? first_channel * taps * width + place.channel % width
                                     : place.channel * taps * depth;
    const int64_t tap_pitch = job.transposed ? width : depth;
    const int64_t channel_pitch = job.transposed ? taps * width : 1;
    several<float, 1> sum = {};
    const auto add_tap = [&](int64_t position, int64_t z, int64_t y, int64_t x) {
        const int64_t input = position * window.input_channels + first_channel;
        const int64_t weight = first_weight + tap_number(window, z, y, x) * tap_pitch;
        for (int64_t i = 0; i < depth; i++) {
            sum.at[0] += load<T>(job.from.address, input + i) *
                         load<T>(job.weights, weight + i * channel_pitch);
        }
    };
    if (job.transposed) {
        each_transposed_tap(window, place, add_tap);
    } else {
        each_tap(window, place, add_tap);
    }
    finish<T>(job, item, place.channel, sum);
}

DEVICE void convolve(const cuda_window_arguments &job) {
    with_real(job.from.dtype, [&](auto type) {
        each_item(output_elements(job.window),
                  [&](int64_t item) { convolve_element<decltype(type)>(job, item); });
    });
}

DEVICE void multiply(const cuda_product_arguments &job) {
    with_real(job.to.dtype, [&](auto type) {
        using T = decltype(type);
        each_item(job.walk.count, [&](int64_t item) {
            const auto offsets = locate<3>(job.walk, item);
            float sum = 0;
            for (int64_t i = 0; i < job.depth; i++) {
                sum += load<T>(job.a, offsets.at[1] + i * job.a_step) *
                       load<T>(job.b, offsets.at[2] + i * job.b_step);
            }
            store<T>(job.to.address, offsets.at[0], sum * job.scale);
        });
    });
}

#endif
