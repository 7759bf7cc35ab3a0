/* Describing a convolution to cuDNN's graph API. */
#ifndef EBB_PLUGINS_CUDA_CUDNN_DESCRIPTORS_H
#define EBB_PLUGINS_CUDA_CUDNN_DESCRIPTORS_H

#include "plugins/cuda/cudnn_engine.h"

/* The ids of a graph's tensors. Those past these are virtual. */
enum {
    CUDA_ID_INPUT = 1,
    CUDA_ID_WEIGHTS,
    CUDA_ID_OUTPUT,
    CUDA_ID_BIAS,
    CUDA_ID_RESIDUAL,
    CUDA_ID_END
};

/* Descriptors that are destroyed together. After a call has failed, the later ones do nothing. */
typedef struct cuda_descriptors {
    const cuda_calls *calls;
    cudnnStatus_t status;
    const char *failed_call;
    size_t count;
    cudnnBackendDescriptor_t made[96];
} cuda_descriptors;

cudnnBackendDescriptor_t cuda_describe(cuda_descriptors *set, cudnnBackendDescriptorType_t type);
void cuda_set(cuda_descriptors *set, cudnnBackendDescriptor_t descriptor,
              cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, int64_t count,
              const void *values);
/* Sets an attribute that is one descriptor. */
void cuda_link(cuda_descriptors *set, cudnnBackendDescriptor_t descriptor,
               cudnnBackendAttributeName_t name, cudnnBackendDescriptor_t other);
/* Returns how many values there are, or 0 after a failure. */
int64_t cuda_get(cuda_descriptors *set, cudnnBackendDescriptor_t descriptor,
                 cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, int64_t room,
                 void *out_values);
void cuda_finalize(cuda_descriptors *set, cudnnBackendDescriptor_t descriptor);
/* Takes one out of the set, for the caller to destroy. */
void cuda_keep(cuda_descriptors *set, cudnnBackendDescriptor_t descriptor);
/* Destroys them. The status stays. */
void cuda_discard(cuda_descriptors *set);

/* The finalized operation graph of the convolution and those parts of its epilogue. */
cudnnBackendDescriptor_t cuda_describe_graph(cuda_descriptors *set, const cuda_planner *planner,
                                             const cuda_convolution *convolution, uint32_t fused);

#endif
