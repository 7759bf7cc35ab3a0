/* The backend's kernels on the host: loops stand in for plugins/cuda/kernels/grid.cuh. Threads and
 * tasks go backwards as often as forwards, so a body that counts on an order gives wrong results.
 */
#include <cstdint>

#include "plugins/cuda/kernels/arguments.h"
#include "tests/cuda/double/inside.h"

#define DEVICE inline
#define SHARED
#define UNROLLED
#define ROLLED

namespace {

thread_local uint32_t turns;

template <class Work> void in_some_order(int64_t count, Work work) {
    turns = turns * 1664525 + 1013904223;
    const bool backwards = turns >> 31;
    for (int64_t i = 0; i < count; i++) {
        work(backwards ? count - 1 - i : i);
    }
}

} // namespace

template <class T> T *as(cuda_address address) {
    return static_cast<T *>(reach(address));
}

inline float rounded_product(float a, float b) {
    return a * b;
}

inline bool claim(int64_t *word, int64_t value) {
    const bool is_free = *word == 0;
    *word = is_free ? value : *word;
    return is_free;
}

template <class T> struct per_thread {
    T values[CUDA_THREADS];
    T &operator[](int thread) {
        return values[thread];
    }
};

template <int threads> struct team {
    static constexpr int size = threads;

    template <class Work> static void each(Work work) {
        in_some_order(size, [&](int64_t thread) { work(static_cast<int>(thread)); });
    }

    template <class Combine, class Part> static auto reduce(Combine combine, Part part) {
        decltype(part(0)) values[size];
        each([&](int thread) { values[thread] = part(thread); });
        for (int half = size / 2; half > 0; half /= 2) {
            for (int i = 0; i < half; i++) {
                values[i] = combine(values[i], values[i + half]);
            }
        }
        return values[0];
    }
};

template <int threads, class Work> void each_task(int64_t count, Work work) {
    in_some_order(count, work);
}

template <class Work> void each_item(int64_t count, Work work) {
    in_some_order(count, work);
}

#include "plugins/cuda/kernels/bodies.cuh"

#define KERNEL(name, arguments)                                                                    \
    {"ebb_cuda_" #name, sizeof(arguments),                                                         \
     [](const void *job) { name(*static_cast<const arguments *>(job)); }},

const CUfunc_st *find_kernel(const char *name) {
    static const CUfunc_st kernels[] = {CUDA_KERNELS(KERNEL)};
    for (const CUfunc_st &kernel : kernels) {
        if (strcmp(kernel.name, name) == 0) {
            return &kernel;
        }
    }
    return nullptr;
}
