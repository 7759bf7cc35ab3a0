/* A function for each of CUDA_KERNELS. Include grid.cuh, or what stands in for it, first. */
#ifndef EBB_PLUGINS_CUDA_KERNELS_BODIES_CUH
#define EBB_PLUGINS_CUDA_KERNELS_BODIES_CUH

#include "plugins/cuda/kernels/attention.cuh"
#include "plugins/cuda/kernels/map.cuh"
#include "plugins/cuda/kernels/move.cuh"
#include "plugins/cuda/kernels/reduce.cuh"
#include "plugins/cuda/kernels/rows.cuh"
#include "plugins/cuda/kernels/sample.cuh"
#include "plugins/cuda/kernels/windows.cuh"

#endif
