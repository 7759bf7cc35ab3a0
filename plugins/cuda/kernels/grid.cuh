/* How kernels share out work. They name no thread, barrier or shuffle themselves, so that the tests
 * can compile the same bodies for the host, against loops with this interface.
 *
 * What a team's task does outside `each` and `reduce`, all its threads do alike: it may read
 * memory, and must write none. */
#ifndef EBB_PLUGINS_CUDA_KERNELS_GRID_CUH
#define EBB_PLUGINS_CUDA_KERNELS_GRID_CUH

#include "plugins/cuda/kernels/arguments.h"

#define DEVICE __device__ __forceinline__
#define SHARED __shared__
#define UNROLLED _Pragma("unroll")
#define ROLLED _Pragma("unroll 1") /* where copies would cost registers, and gain little */

template <class T> DEVICE T *as(cuda_address address) {
    return reinterpret_cast<T *>(address);
}

/* Never fused with a sum that follows, as a product otherwise is on a card. */
DEVICE float rounded_product(float a, float b) {
    return __fmul_rn(a, b);
}

/* Sets a word that is 0. Of the threads that try, one gets true. */
DEVICE bool claim(int64_t *word, int64_t value) {
    return atomicCAS(reinterpret_cast<unsigned long long *>(word), 0, value) == 0;
}

/* A value for each thread of a block, which lasts from one `each` to the next. */
template <class T> struct per_thread {
    T value;
    DEVICE T &operator[](int) {
        return value;
    }
};

/* A warp or a block. */
template <int threads> struct team {
    static constexpr int size = threads;

    /* Calls work(thread) on each thread, and waits for them all. */
    template <class Work> static DEVICE void each(Work work) {
        work(static_cast<int>(threadIdx.x % size));
        if (size == CUDA_WARP) {
            __syncwarp();
        } else {
            __syncthreads();
        }
    }

    /* Combines each thread's part(thread), and gives the result to them all. */
    template <class Combine, class Part> static DEVICE auto reduce(Combine combine, Part part) {
        auto value = part(static_cast<int>(threadIdx.x % size));
        UNROLLED for (int distance = CUDA_WARP / 2; distance > 0; distance /= 2) {
            value = combine(value, __shfl_xor_sync(~0U, value, distance));
        }
        if constexpr (size > CUDA_WARP) {
            SHARED decltype(value) of_warps[size / CUDA_WARP];
            if (threadIdx.x % CUDA_WARP == 0) {
                of_warps[threadIdx.x / CUDA_WARP] = value;
            }
            __syncthreads();
            value = of_warps[0];
            UNROLLED for (int warp = 1; warp < size / CUDA_WARP; warp++) {
                value = combine(value, of_warps[warp]);
            }
            __syncthreads();
        }
        return value;
    }
};

/* Calls work(task) for each task below `count`, with all the threads of one team. */
template <int threads, class Work> DEVICE void each_task(int64_t count, Work work) {
    const int64_t teams = static_cast<int64_t>(gridDim.x) * (CUDA_THREADS / threads);
    const int64_t own = static_cast<int64_t>(blockIdx.x) * (CUDA_THREADS / threads);
    ROLLED for (int64_t task = own + threadIdx.x / threads; task < count; task += teams) {
        work(task);
    }
}

/* Calls work(item) for each item below `count`, on one thread. Neighbours get adjacent items. */
template <class Work> DEVICE void each_item(int64_t count, Work work) {
    each_task<1>(count, work);
}

#endif
