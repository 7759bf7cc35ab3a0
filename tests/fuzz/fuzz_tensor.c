/* Reads the input as the command reads a tensor file: as .npy, or else as an ONNX TensorProto. */
#include "tests/fuzz/fuzzer.h"
#include "tools/ebb/npy.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const file_bytes file = {(const char *)data, size, false};
    ebb_tensor *tensor = NULL;
    ebb_error error = {0};
    const ebb_status status = npy_recognize(file)
                                  ? npy_parse(file, &tensor, &error)
                                  : ebb_tensor_parse_onnx(data, size, &tensor, &error);
    error.status = status; /* the command does not set it */
    if (succeeded(status, &error)) {
        /* The densest form spends a byte on each element. */
        REQUIRE(ebb_tensor_bytes(tensor) <= size * ebb_dtype_bytes(ebb_tensor_dtype(tensor)));
        read_through(tensor);
        ebb_tensor_release(tensor);
    } else {
        REQUIRE(!tensor);
    }
    return 0;
}
