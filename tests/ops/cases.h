/* Tables of uses of ops, with what their rules must answer. */
#ifndef EBB_TESTS_OPS_CASES_H
#define EBB_TESTS_OPS_CASES_H

#include "tests/ops/trial.h"

typedef struct rule_case {
    const char *op;
    const char *inputs;
    const char *expected; /* as result_text gives it; after a "!", any part of the message */
} rule_case;

/* Checks each case at load. One that has no symbol or hidden value is checked in a run too, and
 * then varied: knowing less at load must not change the answer, and extreme integers in its
 * attributes and values must give a refusal or a valid shape. */
void check_cases(trial *self, const rule_case *cases, size_t count);
#define CHECK_CASES(state, cases) check_cases(*(state), (cases), EBB_COUNT_OF(cases))

#endif
