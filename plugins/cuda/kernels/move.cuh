/* The kernels that move elements without looking at them. */
#ifndef EBB_PLUGINS_CUDA_KERNELS_MOVE_CUH
#define EBB_PLUGINS_CUDA_KERNELS_MOVE_CUH

#include "plugins/cuda/kernels/formulas.cuh"

DEVICE void copy(const cuda_copy_arguments &job) {
    with_bits(job.element_bytes, [&](auto type) {
        using T = decltype(type);
        each_item(job.walk.count, [&](int64_t item) {
            const auto offsets = locate<2>(job.walk, item);
            as<T>(job.to)[offsets.at[0]] = as<const T>(job.from)[offsets.at[1]];
        });
    });
}

/* A square goes through shared memory, so that both its reads and its writes are adjacent. */
template <class T> DEVICE void transpose_square(const cuda_transpose_arguments &job, int64_t task) {
    SHARED T square[CUDA_TILE][CUDA_TILE + 1]; /* the spare column spreads a row over the banks */
    const int64_t left = take_digit(&task, divide_up(job.columns, CUDA_TILE)) * CUDA_TILE;
    const int64_t top = take_digit(&task, divide_up(job.rows, CUDA_TILE)) * CUDA_TILE;
    const auto offsets = locate<2>(job.matrices.walk, task);
    T *to = as<T>(job.matrices.to) + offsets.at[0] + top * job.row_pitch + left;
    const T *from = as<const T>(job.matrices.from) + offsets.at[1] + left * job.column_pitch + top;
    const int64_t rows = least_of<int64_t>(job.rows - top, CUDA_TILE);
    const int64_t columns = least_of<int64_t>(job.columns - left, CUDA_TILE);
    constexpr int lines_at_once = block::size / CUDA_TILE;
    block::each([&](int thread) {
        const int row = thread % CUDA_TILE;
        for (int column = thread / CUDA_TILE; row < rows && column < columns;
             column += lines_at_once) {
            square[column][row] = from[column * job.column_pitch + row];
        }
    });
    block::each([&](int thread) {
        const int column = thread % CUDA_TILE;
        for (int row = thread / CUDA_TILE; row < rows && column < columns; row += lines_at_once) {
            to[row * job.row_pitch + column] = square[column][row];
        }
    });
}

DEVICE void transpose(const cuda_transpose_arguments &job) {
    const int64_t squares = job.matrices.walk.count * divide_up(job.rows, CUDA_TILE) *
                            divide_up(job.columns, CUDA_TILE);
    each_task<block::size>(squares, [&](int64_t task) {
        if (job.matrices.element_bytes == 4) {
            transpose_square<uint32_t>(job, task);
        } else if (job.matrices.element_bytes == 2) {
            transpose_square<uint16_t>(job, task);
        } else {
            transpose_square<uint8_t>(job, task);
        }
    });
}

DEVICE int64_t wrap(int64_t index, int64_t period) {
    return (index % period + period) % period;
}

/* Among the elements that are kept; or -1 for the filler. */
DEVICE int64_t pad_source(int mode, int64_t index, int64_t kept) {
    const int64_t last = kept - 1;
    if (index >= 0 && index <= last) {
        return index;
    }
    if (mode == CUDA_PAD_CONSTANT || kept == 0) {
        return -1;
    }
    if (mode == CUDA_PAD_EDGE || kept == 1) {
        return clamp<int64_t>(index, 0, last);
    }
    index = wrap(index, mode == CUDA_PAD_WRAP ? kept : 2 * last);
    return index <= last ? index : 2 * last - index;
}

DEVICE void pad(const cuda_pad_arguments &job) {
    with_bits(job.element_bytes, [&](auto type) {
        using T = decltype(type);
        each_item(job.count, [&](int64_t item) {
            int64_t rest = item;
            int64_t offset = 0;
            bool is_filled = false;
            ROLLED for (int i = 0; i < job.rank; i++) {
                const cuda_padded_axis &axis = job.axes[i];
                const int64_t index = take_digit(&rest, axis.size) - axis.added;
                const int64_t source = pad_source(job.mode, index, axis.kept);
                is_filled |= source < 0;
                offset += (source + axis.cropped) * axis.stride;
            }
            as<T>(job.to)[item] = !is_filled   ? as<const T>(job.from)[offset]
                                  : job.filler ? *as<const T>(job.filler)
                                               : T();
        });
    });
}

DEVICE void move_indexed(const cuda_index_arguments &job) {
    with_bits(job.element_bytes, [&](auto type) {
        using T = decltype(type);
        each_item(job.walk.count, [&](int64_t item) {
            const auto offsets = locate<3>(job.walk, item);
            int64_t offset = offsets.at[1];
            ROLLED for (int i = 0; i < job.depth; i++) {
                const int64_t index = load_integer(job.indices, offsets.at[2] + i);
                if (index < -job.sizes[i] || index >= job.sizes[i]) {
                    report(job.faults, CUDA_FAULT_INDEX, index, job.first_axis + i, job.sizes[i]);
                    return;
                }
                offset += (index < 0 ? index + job.sizes[i] : index) * job.strides[i];
            }
            if (job.scatters) {
                as<T>(job.data)[offset] = as<const T>(job.items)[offsets.at[0]];
            } else {
                as<T>(job.items)[offsets.at[0]] = as<const T>(job.data)[offset];
            }
        });
    });
}

#endif
