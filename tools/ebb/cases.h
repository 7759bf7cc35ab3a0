/* Test cases in ONNX's layout: a folder with model.onnx, perhaps data.json, and folders
 * test_data_set_N that hold input_N.pb and output_N.pb. */
#ifndef EBB_TOOLS_CASES_H
#define EBB_TOOLS_CASES_H

#include "tools/ebb/comparison.h"
#include "tools/ebb/report.h"

/* A part of a tolerance that is left to the case's data.json, or else to the suite's default. */
#define UNSET_TOLERANCE (-1.0)

/* Appends the path of each case: `folder` itself, or else those in it, in the order of their names.
 * Fails if there is none. The paths are the system's bytes, which need not be UTF-8. */
EBB_MUST_CHECK ebb_status cases_find(const char *folder, json_t *paths, ebb_error *error);

/* One folder of a case, read for its model. It is valid during a visit. */
typedef struct data_set {
    const char *name, *model_path;
    ebb_model *model;
    ebb_tensor **inputs, **expected; /* with no `expected`, it only has to run */
    tolerance *allowed;              /* for each output */
    size_t input_count, output_count;
} data_set;

typedef ebb_status data_set_visitor(void *user, const data_set *set, ebb_error *error);

/* Runs it, and fails with ERROR_CHECK if an output is not as expected. Threads may share it. */
EBB_MUST_CHECK data_set_visitor data_set_check;

/* Loads the case's model, and visits its data sets until one fails. */
EBB_MUST_CHECK ebb_status case_visit(ebb_runtime *runtime, const char *folder, tolerance asked,
                                     data_set_visitor *visit, void *user, ebb_error *error);

/* Succeeds if every data set gives its outputs. Adds "nodes_by_backend" to `record` if the model
 * loads. */
EBB_MUST_CHECK ebb_status case_check(ebb_runtime *runtime, const char *folder, tolerance asked,
                                     json_t *record, ebb_error *error);

#endif
