/* Takes its input as an ONNX model. */
#include "tests/fuzz/mutator.h"
#include "tests/fuzz/trial.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    try_model(data, size, size);
    return 0;
}

/* A model's inputs must agree in their dims and types, so one of those changes wherever it is
 * declared. They are recognised by the bytes around them: -1 is any byte. */
static void change_everywhere(uint8_t *data, size_t size, unsigned *seed) {
    enum { LENGTH = 5, VALUE = 3 };
    static const int dim[LENGTH] = {0x0a, 2, 0x08, -1, -1};
    static const int element_type[LENGTH] = {0x0a, -1, 0x08, -1, 0x12};
    static const uint8_t sizes[] = {0, 0, 1, 1, 2, 3, 4, 5, 8, 17, 64, 127};
    const int *pattern = below(seed, 3) ? dim : element_type;
    const uint8_t fresh = pattern == dim ? sizes[below(seed, sizeof sizes)]
                                         : (uint8_t)(1 + below(seed, EBB_BFLOAT16));
    const size_t start = below(seed, size);
    int old = -1;
    for (size_t step = 0; step < size; step++) {
        const size_t at = (start + step) % size;
        bool matches = at + LENGTH <= size;
        for (size_t i = 0; matches && i < LENGTH; i++) {
            matches = pattern[i] < 0 || data[at + i] == pattern[i];
        }
        if (matches && (old < 0 || data[at + VALUE] == old)) {
            old = data[at + VALUE];
            data[at + VALUE] = fresh;
        }
    }
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
    if (size && below(&seed, 4) == 0) {
        change_everywhere(data, size, &seed);
        return size;
    }
    return mutate_protobuf(data, size, room, &seed);
}
