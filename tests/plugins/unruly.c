/* A Neg that uses every part of a kernel's life, and keeps all the rules of `ebb conform` but the
 * one that the setting `fault` breaks. */
#include <dlfcn.h>
#include <ebb/plugin.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { BLOCK = 8, HOARDED_BYTES = 256 << 10 };

#ifdef EXPORTS_MORE
EBB_EXPORT extern const int unruly_version;
const int unruly_version = 1;
#endif

#ifdef ALSO_IN_RUN /* the name of a function in another file */
void ALSO_IN_RUN(const char *fault);
#endif

typedef struct instance {
    int64_t elements_at_load; /* negative if they were not known */
    float scratch;
    ebb_allocator *allocator;
    void *from_malloc;
} instance;

static bool has(const ebb_host *host, const char *name) {
    const char *fault = host->setting(host, "fault");
    return fault && strcmp(fault, name) == 0;
}

/* Through a volatile, so that the compiler keeps the call. */
static void *take_from_malloc(void) {
    void *volatile block = malloc(24);
    return block;
}

static int32_t accept(const ebb_step *step) {
    return step->inputs[0]->dtype == EBB_FLOAT32 && strcmp(step->op->name, "Neg") == 0 &&
           !has(step->host, "declines");
}

static ebb_status create(const ebb_step *step, ebb_allocator *allocator, ebb_created *out_created,
                         ebb_error *error) {
    const ebb_host *host = step->host;
    if (has(host, "fails_if_empty") && ebb_operand_elements(step->inputs[0]) == 0) {
        return host->fail(error, EBB_ERROR_BACKEND, "there is nothing to do");
    }
    void *from_malloc = take_from_malloc();
    instance *self = allocator->allocate(allocator, sizeof *self, error);
    if (!self && has(host, "create_crashes_if_refused")) {
        abort();
    }
    if (!self) {
        /* NOLINTNEXTLINE(*Malloc): the leak is the point */
        free(has(host, "create_leaks_if_refused") ? NULL : from_malloc);
        return EBB_ERROR_MEMORY;
    }
    *self = (instance){ebb_operand_elements(step->inputs[0]), 0, allocator, from_malloc};
    for (int32_t axis = 0; axis < step->inputs[0]->rank; axis++) {
        self->elements_at_load = step->inputs[0]->dims[axis] < 0 ? -1 : self->elements_at_load;
    }
    out_created->instance = self;
    if (has(host, "create_leaks") && !host->allocator->allocate(host->allocator, 100, error)) {
        free(from_malloc);
        return EBB_ERROR_MEMORY;
    }
    return EBB_OK;
}

static void destroy(void *plugin, void *made) {
    free(has(*(const ebb_host **)plugin, "destroy_leaks") ? NULL : ((instance *)made)->from_malloc);
}

static ebb_status measure(const ebb_step *step, ebb_needs *out_needs, ebb_error *error) {
    (void)error;
    out_needs->least_workspace_bytes = sizeof(float);
    out_needs->preferred_workspace_bytes = BLOCK * sizeof(float);
    out_needs->state_bytes = sizeof(float) - has(step->host, "understates_state");
    out_needs->key_bytes = 1;
    return EBB_OK;
}

static ebb_status specialize(const ebb_step *step, ebb_allocator *allocator, void **out_state,
                             ebb_error *error) {
    float *factor = *out_state = allocator->allocate(allocator, sizeof *factor, error);
    if (!factor) {
        return has(step->host, "specialize_misreports") ? EBB_ERROR_BACKEND : EBB_ERROR_MEMORY;
    }
    *factor = has(step->host, "wrong") ? -1.01F : -1;
    return EBB_OK;
}

static void negate(const ebb_step *step, int64_t count) {
    const ebb_host *host = step->host;
    const float *input = step->inputs[0]->data;
    float *output = step->outputs[0]->data;
    float *block = step->workspace;
    int64_t room = (int64_t)(step->workspace_bytes / sizeof *block);
    room = has(host, "ignores_less_workspace") ? BLOCK : room + has(host, "overruns_workspace");
    if (has(host, "clears_output_first")) {
        memset(output, 0, (size_t)count * sizeof *output);
    }
    for (int64_t begin = 0; begin < count; begin += room) {
        const int64_t length = count - begin < room ? count - begin : room;
        for (int64_t i = 0; i < length; i++) {
            block[i] = input[begin + i] * *(const float *)step->state;
        }
        memcpy(output + begin, block, (size_t)length * sizeof *block);
    }
}

static void spoil(const ebb_step *step, int64_t count) {
    const ebb_host *host = step->host;
    instance *self = step->instance;
    float *output = step->outputs[0]->data;
    if (has(host, "writes_past_end") || has(host, "writes_before_start")) {
        output[has(host, "writes_past_end") ? count : -1] = 0;
    }
    if (has(host, "changes_input") && step->inputs[0]->data != output) {
        *(float *)step->inputs[0]->data += 1;
    }
    if ((has(host, "wrong_channels_last") && step->outputs[0]->layout != EBB_LAYOUT_PLAIN) ||
        (has(host, "trusts_dims_at_load") && self->elements_at_load > count)) {
        output[0] += 1;
    }
    if (has(host, "shares_scratch")) {
        self->scratch = output[0];
        usleep(20000); /* so long that another thread gets its turn on a busy machine too */
        output[0] = self->scratch;
    }
}

static ebb_status run(const ebb_step *step, ebb_error *error) {
    const ebb_host *host = step->host;
    const int64_t count = ebb_operand_elements(step->inputs[0]);
    negate(step, count - has(host, "skips_last"));
    spoil(step, count);
    if (has(host, "run_allocates") || has(host, "run_allocates_for_instance")) {
        ebb_allocator *allocator =
            has(host, "run_allocates") ? host->allocator : ((instance *)step->instance)->allocator;
        allocator->release(allocator, allocator->allocate(allocator, 100, error));
    }
    if (has(host, "run_mallocs")) {
        free(take_from_malloc());
    }
#ifdef ALSO_IN_RUN
    ALSO_IN_RUN(host->setting(host, "fault"));
#endif
    if (has(host, "crashes")) {
        abort();
    }
    if (has(host, "exits")) {
        _exit(0);
    }
    while (has(host, "hangs")) {
        pause();
    }
    return EBB_OK;
}

static void misbehave_in_open(const ebb_host *host) {
    static const char here = 0;
    Dl_info library;
    if (has(host, "open_crashes")) {
        abort();
    }
    if (has(host, "stays_mapped") && dladdr(&here, &library)) {
        dlclose(dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE));
    }
    if (has(host, "hoards_pages")) {
        void *pages =
            mmap(NULL, HOARDED_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (pages != MAP_FAILED) {
            memset(pages, 1, HOARDED_BYTES);
        }
    }
}

static ebb_status open_plugin(const ebb_host *host, void **out_plugin, ebb_error *error) {
    misbehave_in_open(host);
    const ebb_host **kept = host->allocator->allocate(host->allocator, sizeof host, error);
    if (!kept) {
        return has(host, "open_misreports") ? EBB_ERROR_BACKEND : EBB_ERROR_MEMORY;
    }
    *kept = host;
    *out_plugin = (void *)kept;
    ebb_kernel kernel = {.struct_size = sizeof kernel,
                         .op = "Neg",
                         .layouts = EBB_LAYOUT_BIT(EBB_LAYOUT_PLAIN) |
                                    EBB_LAYOUT_BIT(EBB_LAYOUT_CHANNELS_LAST),
                         .in_place_inputs = 1,
                         .accept = accept,
                         .create = create,
                         .destroy = destroy,
                         .measure = measure,
                         .specialize = specialize,
                         .run = run};
    ebb_status status = has(host, "adds_nothing") ? EBB_OK : host->add_kernel(host, &kernel, error);
    const char *other_op = host->setting(host, "other_op");
    if (status == EBB_OK && other_op) { /* a kernel that never runs */
        kernel.op = other_op;
        status = host->add_kernel(host, &kernel, error);
    }
    return has(host, "open_ignores_refusal") ? EBB_OK : status;
}

static void close_plugin(const ebb_host *host, void *plugin) {
    host->allocator->release(host->allocator, has(host, "close_leaks") ? NULL : plugin);
}

const ebb_plugin_descriptor *ebb_plugin_entry(void) {
    static const char *const settings[] = {"fault", "other_op", NULL};
    static const ebb_plugin_descriptor descriptor = {
        sizeof descriptor, EBB_PLUGIN_ABI, "unruly",    "Breaks a rule on request",
        settings,          open_plugin,    close_plugin};
    return &descriptor;
}
