/* A spike is memory that one node takes out of all proportion to the tensors alive while it runs:
 * as workspace, which the plan states, or behind the ledger's back, which only a run shows. */
#include <inttypes.h>
#include <stdlib.h>

#include "tools/ebb/doctor/examinations.h"
#include "tools/ebb/process.h"

enum { LEAST_SPIKE_BYTES = 32 * MEBIBYTE, TIMES_TENSORS = 8 };

typedef struct node_memory {
    bool planned;
    uint64_t tensor_bytes, workspace_bytes;
    uint64_t extra_bytes; /* resident, beyond the workspace */
} node_memory;

typedef struct survey {
    const patient *self;
    node_memory *nodes;
    size_t count;
    uint64_t resident_before; /* the step; 0 if the peak cannot be measured from there */
} survey;

static void note_planned_step(void *user, const ebb_planned_step_info *step) {
    const survey *seen = user;
    seen->nodes[step->node] = (node_memory){true, step->activation_bytes, step->workspace_bytes, 0};
    seen->self->outcome->saw_tiles |= step->region != 0;
}

static void begin_step(survey *seen) {
    seen->resident_before = RESIDENT_MEMORY_TELLS && peak_resident_reset() ? resident_bytes() : 0;
}

static void note_step(void *user, size_t index) {
    survey *seen = user;
    node_memory *node = &seen->nodes[index];
    const uint64_t peak = peak_resident_bytes();
    const uint64_t expected = seen->resident_before + node->workspace_bytes;
    if (seen->resident_before && peak > expected + node->extra_bytes) {
        node->extra_bytes = peak - expected;
        if (!node->planned) {
            ebb_memory_usage usage = {.struct_size = sizeof usage};
            ebb_runtime_memory(seen->self->work.runtime, &usage);
            node->tensor_bytes = usage.purpose_bytes[EBB_PURPOSE_ACTIVATIONS];
        }
    }
    begin_step(seen);
}

static bool is_spike(const node_memory *node, uint64_t bytes) {
    return bytes >= LEAST_SPIKE_BYTES && bytes / TIMES_TENSORS >= node->tensor_bytes;
}

/* Notes the largest spike, and a limit that leaves the other nodes their workspace. */
static void judge(const survey *seen, outcome *result) {
    phrase_add(&result->symptom.what, "none with %s", result->request.text);
    uint64_t most = 0;
    uint64_t limit = LEAST_SPIKE_BYTES / 2;
    for (size_t i = 0; i < seen->count; i++) {
        const node_memory *node = &seen->nodes[i];
        const bool declared = is_spike(node, node->workspace_bytes);
        const uint64_t bytes = declared ? node->workspace_bytes : node->extra_bytes;
        limit = !declared && node->workspace_bytes > limit ? node->workspace_bytes : limit;
        if (!is_spike(node, bytes) || bytes <= most) {
            continue;
        }
        most = bytes;
        result->symptom = (symptom){
            .kind = SPIKE,
            .suspect = suspect_at(seen->self, i),
            .request = result->request,
            .figures = {{declared ? "workspace_bytes" : "outside_bytes", (double)bytes},
                        {"tensor_bytes", (double)node->tensor_bytes}},
        };
        phrase_add(&result->symptom.what, "one step takes %s of %s for %s of tensors",
                   bytes_phrase(bytes).text,
                   declared ? "workspace" : "resident memory that is in no plan",
                   bytes_phrase(node->tensor_bytes).text);
    }
    phrase_add(&result->remedy, "--workspace-limit %" PRIu64 "M", (limit - 1) / MEBIBYTE + 1);
}

static ebb_status measure(patient *self, survey *seen, ebb_error *error) {
    const job *work = &self->work;
    TRY(patient_draw(self, LARGEST_REQUEST, FILL_QUICKLY, error));
    ebb_plan_report plan = {.struct_size = sizeof plan, .on_step = note_planned_step, .user = seen};
    TRY(ebb_model_plan(work->model, NULL, work->inputs, work->input_count, &plan, error));
    /* A workspace that is known to be huge is better left untouched. */
    for (size_t i = 0; i < seen->count; i++) {
        if (is_spike(&seen->nodes[i], seen->nodes[i].workspace_bytes)) {
            return EBB_OK;
        }
    }
    self->outcome->due = 1;
    begin_step(seen);
    return patient_run(self, &(observer){seen, note_step, NULL}, error);
}

ebb_status examine_spike(patient *self, ebb_error *error) {
    TRY(patient_admit(self, error));
    survey seen = {.self = self, .count = patient_node_count(self)};
    seen.nodes = calloc(seen.count + 1, sizeof *seen.nodes);
    const ebb_status status = seen.nodes ? measure(self, &seen, error) : OUT_OF_MEMORY(error);
    if (status == EBB_OK) {
        judge(&seen, self->outcome);
    }
    free(seen.nodes);
    return status;
}
