/* Changes one field of a protobuf and mends the lengths around it. Left to libFuzzer's own
 * mutations, nearly every model is damaged, and gets no further than the first scan. */
#ifndef EBB_TESTS_FUZZ_MUTATOR_H
#define EBB_TESTS_FUZZ_MUTATOR_H

#include <stdbool.h>

#include "tests/fuzz/fuzzer.h"

size_t mutate_protobuf(uint8_t *data, size_t size, size_t room, unsigned *seed);

/* Random numbers: any up to the bound, and those at the edges of their types. */
size_t below(unsigned *seed, size_t bound);
int64_t awkward_integer(unsigned *seed);
float awkward_float(unsigned *seed);

#endif
