/* The entry points, which become the fat binary that image.c embeds. */
#include "plugins/cuda/kernels/grid.cuh"

#include "plugins/cuda/kernels/bodies.cuh"

/* Without it, a thread may make a copy of the arguments in order to index their arrays. */
#if __CUDA_ARCH__ >= 700
#define IN_PLACE __grid_constant__
#else
#define IN_PLACE
#endif

#define DEFINE_ENTRY(name, arguments)                                                              \
    extern "C" __global__ void __launch_bounds__(CUDA_THREADS)                                     \
        ebb_cuda_##name(const IN_PLACE arguments job) {                                            \
        name(job);                                                                                 \
    }

CUDA_KERNELS(DEFINE_ENTRY)
