/* A patient for `ebb doctor`: Neg and HardSwish, with the fault that the setting `fault` names. A
 * fault is in Neg, or with `where = fused` in HardSwish, which the tests' models get from a pass.
 */
#include <ebb/plugin.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { LEAKED_BYTES = 256 << 10, HUGE_BYTES = 96 << 20, LEAN_BYTES = 1 << 20, PAGE_BYTES = 4096 };
enum { LARGE_ELEMENTS = 5000 };

typedef struct operation {
    const char *name;
    const char *where;
    float (*apply)(float value);
} operation;

static float negate(float value) {
    return -value;
}

static float hard_swish(float value) {
    return value <= -3 ? 0 : value >= 3 ? value : value * (value + 3) / 6;
}

static const operation operations[] = {{"Neg", "plain", negate},
                                       {"HardSwish", "fused", hard_swish}};

static bool has_fault(const ebb_step *step, const char *name) {
    const operation *self = step->kernel_data;
    const char *fault = step->host->setting(step->host, "fault");
    const char *where = step->host->setting(step->host, "where");
    return fault && strcmp(fault, name) == 0 && strcmp(where ? where : "plain", self->where) == 0;
}

static void touch(volatile char *memory, size_t bytes) {
    for (size_t at = 0; memory && at < bytes; at += PAGE_BYTES) {
        memory[at] = 1;
    }
}

static int32_t accept(const ebb_step *step) {
    return step->inputs[0]->dtype == EBB_FLOAT32;
}

static ebb_status measure(const ebb_step *step, ebb_needs *out_needs, ebb_error *error) {
    (void)error;
    if (has_fault(step, "wants_workspace") || has_fault(step, "needs_workspace")) {
        out_needs->preferred_workspace_bytes = HUGE_BYTES;
        out_needs->least_workspace_bytes =
            has_fault(step, "needs_workspace") ? HUGE_BYTES : LEAN_BYTES;
    }
    return EBB_OK;
}

static ebb_status misbehave(const ebb_step *step, ebb_error *error) {
    ebb_allocator *allocator = step->host->allocator;
    if (has_fault(step, "leak_allocator") && !allocator->allocate(allocator, 100, error)) {
        return EBB_ERROR_MEMORY;
    }
    if (has_fault(step, "leak_malloc")) {
        touch(malloc(LEAKED_BYTES), LEAKED_BYTES); /* NOLINT(*Malloc): the leak is the point */
    }
    /* Shared mappings do not merge, and this one never becomes resident. */
    if (has_fault(step, "leak_mmap") &&
        mmap(NULL, PAGE_BYTES, PROT_NONE, MAP_SHARED | MAP_ANONYMOUS, -1, 0) == MAP_FAILED) {
        return step->host->fail(error, EBB_ERROR_BACKEND, "no mapping is left");
    }
    if (has_fault(step, "hidden_block")) {
        char *block = malloc(HUGE_BYTES);
        touch(block, HUGE_BYTES);
        free(block);
    }
    if (has_fault(step, "crash")) {
        abort();
    }
    if (has_fault(step, "exit")) {
        _exit(0);
    }
    while (has_fault(step, "hang")) {
        pause();
    }
    return has_fault(step, "fail") ? step->host->fail(error, EBB_ERROR_BACKEND, "out of order")
                                   : EBB_OK;
}

static ebb_status run(const ebb_step *step, ebb_error *error) {
    const operation *self = step->kernel_data;
    const bool large = ebb_operand_elements(step->inputs[0]) >= LARGE_ELEMENTS;
    const float scale =
        has_fault(step, "wrong") || (large && has_fault(step, "wrong_when_large")) ? 1.01F : 1;
    const float *input = step->inputs[0]->data;
    float *output = step->outputs[0]->data;
    for (int64_t i = 0; i < ebb_operand_elements(step->inputs[0]); i++) {
        output[i] = self->apply(input[i]) * scale;
    }
    return misbehave(step, error);
}

static ebb_status open_plugin(const ebb_host *host, void **out_plugin, ebb_error *error) {
    *out_plugin = NULL;
    const char *fault = host->setting(host, "fault");
    if (fault && strcmp(fault, "leak_once") == 0 &&
        !host->allocator->allocate(host->allocator, 100, error)) {
        return EBB_ERROR_MEMORY;
    }
    ebb_status status = EBB_OK;
    for (size_t i = 0; status == EBB_OK && i < sizeof operations / sizeof *operations; i++) {
        const ebb_kernel kernel = {.struct_size = sizeof kernel,
                                   .op = operations[i].name,
                                   .data = &operations[i],
                                   .accept = accept,
                                   .measure = measure,
                                   .run = run};
        status = host->add_kernel(host, &kernel, error);
    }
    return status;
}

const ebb_plugin_descriptor *ebb_plugin_entry(void) {
    static const char *const settings[] = {"fault", "where", NULL};
    static const ebb_plugin_descriptor descriptor = {
        .struct_size = sizeof descriptor,
        .abi = EBB_PLUGIN_ABI,
        .name = "faulty",
        .description = "Misbehaves on request",
        .settings = settings,
        .open = open_plugin,
    };
    return &descriptor;
}
