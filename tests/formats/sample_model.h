/* Writes small ONNX models, field by field. */
#ifndef EBB_TESTS_FORMATS_SAMPLE_MODEL_H
#define EBB_TESTS_FORMATS_SAMPLE_MODEL_H

#include <stddef.h>
#include <stdint.h>

#define SAMPLE_WEIGHTS 80 /* too many for a constant that is read at once */

typedef struct message {
    size_t size;
    uint8_t bytes[4096];
} message;

/* A model of opset 10 with tensors in every encoding, ops that need translating, nodes out of
 * order and bodies with captures. Its opset comes last, so no prefix of it is a model. Its first
 * node is Sum(x, raw, packed, unpacked), where each constant holds 0, 1, 2 and so on. */
message sample_model(void);

/* y = domain.op(x), with an integer attribute "level" of 3. */
message model_of_op(const char *domain, const char *op);

/* y = x + w, where w is external data in the file `location`. */
message model_with_external_data(const char *location);

/* An int16 TensorProto that holds -2 and 300 as varints. */
message sample_tensor(void);

#endif
