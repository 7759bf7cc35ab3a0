/* Loads a model, then plans and runs it on `ref`, which takes it through an importer, the shape
 * rules, the passes and the kernels. Its size chooses among the ways of doing that. */
#ifndef EBB_TESTS_FUZZ_TRIAL_H
#define EBB_TESTS_FUZZ_TRIAL_H

#include "tests/fuzz/fuzzer.h"

/* What follows the graph is its weights. */
void try_model(const uint8_t *data, size_t size, size_t graph_size);

#endif
