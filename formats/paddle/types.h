/* Paddle's names and numbers for element types. One that Ebb lacks is EBB_DTYPE_NONE. */
#ifndef EBB_FORMATS_PADDLE_TYPES_H
#define EBB_FORMATS_PADDLE_TYPES_H

#include "core/graph/tensor.h"
#include "formats/bytes.h"

ebb_dtype pd_dtype_of_number(int64_t number);
/* "float32" as in an attribute, or "0.t_f32" as in a type. */
ebb_dtype pd_dtype_of_name(const char *name);

/* A TensorDesc, which the legacy graph and the weights of both generations have. */
EBB_MUST_CHECK ebb_status pd_read_tensor_desc(ebb_bytes desc, ebb_dtype *out_dtype,
                                              ebb_shape *out_shape, ebb_error *error);

EBB_MUST_CHECK ebb_status pd_check_rank(size_t rank, ebb_error *error);

#endif
