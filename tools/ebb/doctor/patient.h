/* The child's side of a trial: it runs requests, and keeps the outcome up to date as it does. */
#ifndef EBB_TOOLS_DOCTOR_PATIENT_H
#define EBB_TOOLS_DOCTOR_PATIENT_H

#include "tools/ebb/doctor/trial.h"

struct patient {
    job work;
    const study *study;
    outcome *outcome;
    bool confirming;
};

/* Any member may be NULL. */
typedef struct observer {
    void *user;
    void (*after_step)(void *user, size_t node);
    void (*on_result)(void *user, size_t node, const char *name, const ebb_tensor *result);
} observer;

/* Loads the model. */
EBB_MUST_CHECK ebb_status patient_admit(patient *self, ebb_error *error);
/* Releases everything, if that has not been done. */
EBB_MUST_CHECK ebb_status patient_discharge(patient *self, ebb_error *error);
/* Replaces the inputs, and releases the outputs. */
EBB_MUST_CHECK ebb_status patient_draw(patient *self, uint64_t request, filling values,
                                       ebb_error *error);
/* Runs the request that was drawn. `watching` may be NULL. */
EBB_MUST_CHECK ebb_status patient_run(patient *self, const observer *watching, ebb_error *error);

suspect suspect_at(const patient *self, size_t node);
/* The node that the library names in a message, if any. */
suspect suspect_in(const patient *self, const ebb_error *error);
size_t patient_node_count(const patient *self);
uint64_t patient_ledger_bytes(const patient *self);

#endif
