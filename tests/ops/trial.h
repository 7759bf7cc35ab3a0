/* Takes a use of an op through the verifier, as a load or a run does. */
#ifndef EBB_TESTS_OPS_TRIAL_H
#define EBB_TESTS_OPS_TRIAL_H

#include "core/graph/graph.h"
#include "tests/ops/notation.h"

typedef struct trial {
    ebb_module module;

    /* Of the latest inference. */
    ebb_error error;
    ebb_inference inference;
    use_input given[MAX_OPERANDS];
    ebb_tensor inputs[MAX_OPERANDS];
    ebb_tensor outputs[MAX_OPERANDS];
    ebb_window window;
    const ebb_tensor *input_list[MAX_OPERANDS];
    ebb_tensor *output_list[MAX_OPERANDS];
} trial;

/* A cmocka fixture whose state is a trial. */
int open_trial(void **state);
int close_trial(void **state);
#define TRIAL_TEST(function) cmocka_unit_test_setup_teardown(function, open_trial, close_trial)

/* The capitals are the first symbols of the module, which lasts from one inference to the next. */
ebb_status infer_at_load(trial *self, const op_use *use);
/* The node is loaded with unknown ranks. As in a real run, only host inputs have values, and an
 * empty one has no memory. */
ebb_status infer_in_run(trial *self, const op_use *use);

/* The outputs' shapes in the inputs' notation, with "?" for any other unknown dim and "*" for an
 * unknown rank; or "!" and the message. */
ebb_text result_text(const trial *self, ebb_status status);

#endif
