/* A plugin as its author built it against this release. It fills in every callback, and each logs
 * its name, so that program.c can tell that the library still finds them all. */
#include <ebb/plugin.h>

#include <stdlib.h>
#include <sys/mman.h>

#define CALLED(host) ((const ebb_host *)(host))->log(host, EBB_LOG_INFO, "<%s>", __func__)
#define EXPECT(host, condition)                                                                    \
    if (!(condition)) {                                                                            \
        return ((const ebb_host *)(host))->fail(error, EBB_ERROR_BACKEND, "not so: " #condition);  \
    }

enum { ALIGNMENT = 128, GRANULARITY = 1 << 16, MEMORY_BYTES = 1 << 30, MOST_RECORDED = 8 };
enum { WORKSPACE_BYTES = 4096 };

/* ---- The device `vault`, whose `data` is the host table. Work is done at once, or recorded ----
 */

typedef struct addition {
    const float *input;
    float *output;
    int64_t count;
    float bias;
} addition;

typedef struct queue {
    int is_recording;
    int count;
    addition recorded[MOST_RECORDED];
} queue;

static void add(const addition *work) {
    for (int64_t i = 0; i < work->count; i++) {
        work->output[i] = work->input[i] + work->bias;
    }
}

static ebb_status allocate(void *data, uint64_t bytes, void **out_memory, ebb_error *error) {
    CALLED(data);
    *out_memory = aligned_alloc(ALIGNMENT, bytes);
    EXPECT(data, *out_memory)
    return EBB_OK;
}

static void release(void *data, void *memory, uint64_t bytes) {
    CALLED(data);
    free(memset(memory, 0xff, bytes));
}

static ebb_status reserve(void *data, uint64_t bytes, void **out_address, ebb_error *error) {
    CALLED(data);
    *out_address = mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    EXPECT(data, *out_address != MAP_FAILED)
    return EBB_OK;
}

static ebb_status commit(void *data, void *address, uint64_t bytes, ebb_error *error) {
    CALLED(data);
    EXPECT(data, !(bytes & (GRANULARITY - 1)) && !mprotect(address, bytes, PROT_READ | PROT_WRITE))
    return EBB_OK;
}

static void decommit(void *data, void *address, uint64_t bytes) {
    CALLED(data);
    mprotect(address, bytes, PROT_NONE);
}

static void unreserve(void *data, void *address, uint64_t bytes) {
    CALLED(data);
    munmap(address, bytes);
}

static ebb_status create_stream(void *data, void **out_stream, ebb_error *error) {
    CALLED(data);
    *out_stream = calloc(1, sizeof(queue));
    EXPECT(data, *out_stream)
    return EBB_OK;
}

static void destroy_stream(void *data, void *stream) {
    CALLED(data);
    free(stream);
}

static ebb_status copy(void *data, void *stream, const ebb_copy *rows, ebb_error *error) {
    CALLED(data);
    EXPECT(data, stream && rows->struct_size >= sizeof *rows)
    EXPECT(data, rows->direction >= EBB_COPY_TO_DEVICE && rows->direction <= EBB_COPY_ON_DEVICE)
    for (uint64_t i = 0; i < rows->rows; i++) {
        memcpy((char *)rows->destination + i * rows->destination_pitch,
               (const char *)rows->source + i * rows->source_pitch, rows->row_bytes);
    }
    return EBB_OK;
}

static ebb_status wait_for(void *data, void *stream, ebb_error *error) {
    CALLED(data);
    EXPECT(data, !((queue *)stream)->is_recording)
    return EBB_OK;
}

static ebb_status begin_recording(void *data, void *stream, ebb_error *error) {
    CALLED(data);
    EXPECT(data, !((queue *)stream)->is_recording)
    *(queue *)stream = (queue){.is_recording = 1};
    return EBB_OK;
}

static ebb_status end_recording(void *data, void *stream, void **out_recording, ebb_error *error) {
    CALLED(data);
    ((queue *)stream)->is_recording = 0;
    *out_recording = malloc(sizeof(queue));
    EXPECT(data, *out_recording)
    memcpy(*out_recording, stream, sizeof(queue));
    return EBB_OK;
}

static ebb_status replay(void *data, void *stream, void *recording, ebb_error *error) {
    CALLED(data);
    EXPECT(data, !((queue *)stream)->is_recording)
    const queue *kept = recording;
    for (int i = 0; i < kept->count; i++) {
        add(&kept->recorded[i]);
    }
    return EBB_OK;
}

static void destroy_recording(void *data, void *recording) {
    CALLED(data);
    free(recording);
}

/* ---- Add of a constant number, on the device: it packs, and has state and a workspace ---- */

static int32_t accept_add(const ebb_step *step) {
    CALLED(step->host);
    return step->input_count == 2 && step->inputs[0]->dtype == EBB_FLOAT32 &&
           step->inputs[1]->constant && ebb_operand_elements(step->inputs[1]) == 1;
}

static ebb_status create_add(const ebb_step *step, ebb_allocator *allocator,
                             ebb_created *out_created, ebb_error *error) {
    CALLED(step->host);
    EXPECT(step->host, strcmp(step->op->name, "Add") == 0 && !*step->op->domain)
    float *bias = allocator->allocate_on_device(allocator, sizeof *bias, error);
    if (!bias) {
        return EBB_ERROR_MEMORY;
    }
    *bias = *(const float *)step->inputs[1]->data;
    out_created->instance = bias;
    out_created->packed_inputs = 1U << 1;
    return EBB_OK;
}

static void destroy_add(void *plugin, void *instance) {
    (void)instance;
    CALLED(*(const ebb_host **)plugin);
}

static ebb_status measure_add(const ebb_step *step, ebb_needs *out_needs, ebb_error *error) {
    CALLED(step->host);
    EXPECT(step->host, out_needs->struct_size >= sizeof *out_needs)
    const int64_t count = ebb_operand_elements(step->inputs[0]);
    out_needs->least_workspace_bytes = WORKSPACE_BYTES / 2;
    out_needs->preferred_workspace_bytes = WORKSPACE_BYTES;
    out_needs->state_bytes = out_needs->key_bytes = sizeof count;
    memcpy(out_needs->key, &count, sizeof count);
    return EBB_OK;
}

static ebb_status specialize_add(const ebb_step *step, ebb_allocator *allocator, void **out_state,
                                 ebb_error *error) {
    CALLED(step->host);
    int64_t *count = *out_state = allocator->allocate(allocator, sizeof *count, error);
    if (!count) {
        return EBB_ERROR_MEMORY;
    }
    *count = ebb_operand_elements(step->inputs[0]);
    return EBB_OK;
}

static void destroy_state(void *plugin, void *state) {
    (void)state;
    CALLED(*(const ebb_host **)plugin);
}

static ebb_status run_add(const ebb_step *step, ebb_error *error) {
    CALLED(step->host);
    queue *stream = step->stream;
    EXPECT(step->host, step->struct_size >= sizeof *step && stream->count < MOST_RECORDED)
    EXPECT(step->host, !step->inputs[1]->data && step->workspace_bytes == WORKSPACE_BYTES)
    memset(step->workspace, 0xff, WORKSPACE_BYTES);
    const addition work = {step->inputs[0]->data, step->outputs[0]->data, *(int64_t *)step->state,
                           *(float *)step->instance};
    if (stream->is_recording) {
        stream->recorded[stream->count++] = work;
    } else {
        add(&work);
    }
    return EBB_OK;
}

/* ---- MaxPool over one axis, on the host: it reads a window ---- */

static ebb_status run_pool(const ebb_step *step, ebb_error *error) {
    CALLED(step->host);
    const ebb_window *window = step->window;
    EXPECT(step->host, window->rank == 1 && step->inputs[0]->layout == EBB_LAYOUT_PLAIN)
    const float *input = step->inputs[0]->data;
    float *output = step->outputs[0]->data;
    for (int64_t o = 0; o < step->outputs[0]->dims[2]; o++) {
        output[o] = -1e30F;
        for (int64_t k = 0; k < window->kernel[0]; k++) {
            const int64_t i =
                o * window->strides[0] - window->pads_begin[0] + k * window->dilations[0];
            if (i >= 0 && i < step->inputs[0]->dims[2] && input[i] > output[o]) {
                output[o] = input[i];
            }
        }
    }
    return EBB_OK;
}

/* ---- org.example.Scale: it has an attribute, uses the threads, and runs in tiles ---- */

static ebb_status infer_scale(const ebb_step *step, ebb_result_shape *const *out_shapes,
                              ebb_error *error) {
    CALLED(step->host);
    EXPECT(step->host, strcmp(step->kernel_data, "definition") == 0)
    out_shapes[0]->dtype = step->inputs[0]->dtype;
    out_shapes[0]->rank = step->inputs[0]->rank;
    for (int32_t axis = 0; axis < step->inputs[0]->rank; axis++) {
        out_shapes[0]->dims[axis] = step->inputs[0]->dims[axis];
    }
    return EBB_OK;
}

static int32_t tile_scale(const ebb_step *step, const ebb_tile_span *output,
                          ebb_tile_span *const *out_inputs) {
    CALLED(step->host);
    out_inputs[0]->axis = output->axis;
    out_inputs[0]->begin = output->begin;
    out_inputs[0]->end = output->end;
    return 1;
}

static void scale_share(void *argument, int64_t index, uint32_t worker) {
    (void)worker;
    const ebb_step *step = argument;
    const int64_t count = ebb_operand_elements(step->inputs[0]);
    const float factor = ebb_op_float(step->op, "factor");
    for (int64_t i = index; i < count; i += step->worker_count) {
        ((float *)step->outputs[0]->data)[i] = ((float *)step->inputs[0]->data)[i] * factor;
    }
}

static ebb_status run_scale(const ebb_step *step, ebb_error *error) {
    CALLED(step->host);
    EXPECT(step->host, strcmp(step->kernel_data, "kernel") == 0)
    EXPECT(step->host, step->op->precision == EBB_PRECISION_FP32)
    step->host->parallel_for(step->host, step->worker_count, scale_share, (void *)step);
    return EBB_OK;
}

/* ---- org.example.Positives: the elements above 0, so the data sizes its output ---- */

static int64_t take_positives(const ebb_operand *input, float *output) {
    const float *values = input->data;
    int64_t count = 0;
    for (int64_t i = 0; i < ebb_operand_elements(input); i++) {
        if (values[i] > 0 && output) {
            output[count] = values[i];
        }
        count += values[i] > 0;
    }
    return count;
}

static ebb_status infer_positives(const ebb_step *step, ebb_result_shape *const *out_shapes,
                                  ebb_error *error) {
    EXPECT(step->host, step->output_count == 1)
    out_shapes[0]->dtype = EBB_FLOAT32;
    out_shapes[0]->rank = 1;
    out_shapes[0]->dims[0] = -1;
    return EBB_OK;
}

static ebb_status size_positives(const ebb_step *step, ebb_result_shape *const *out_shapes,
                                 ebb_error *error) {
    CALLED(step->host);
    EXPECT(step->host, out_shapes[0]->struct_size >= sizeof **out_shapes)
    out_shapes[0]->rank = 1;
    out_shapes[0]->dims[0] = take_positives(step->inputs[0], NULL);
    return EBB_OK;
}

static ebb_status run_positives(const ebb_step *step, ebb_error *error) {
    EXPECT(step->host,
           take_positives(step->inputs[0], step->outputs[0]->data) == step->outputs[0]->dims[0])
    return EBB_OK;
}

/* ---- The entry point ---- */

static ebb_status add_device(const ebb_host *host, ebb_error *error) {
    const ebb_device_definition device = {.struct_size = sizeof device,
                                          .alignment = ALIGNMENT,
                                          .name = "vault",
                                          .data = (void *)host,
                                          .memory_bytes = MEMORY_BYTES,
                                          .allocate = allocate,
                                          .release = release,
                                          .granularity = GRANULARITY,
                                          .reserve = reserve,
                                          .commit = commit,
                                          .decommit = decommit,
                                          .unreserve = unreserve,
                                          .create_stream = create_stream,
                                          .destroy_stream = destroy_stream,
                                          .copy = copy,
                                          .wait = wait_for,
                                          .begin_recording = begin_recording,
                                          .end_recording = end_recording,
                                          .replay = replay,
                                          .destroy_recording = destroy_recording,
                                          .recorded_step_bytes = sizeof(addition)};
    const ebb_kernel kernel = {.struct_size = sizeof kernel,
                               .op = "Add",
                               .device = "vault",
                               .layouts = EBB_LAYOUT_BIT(EBB_LAYOUT_PLAIN),
                               .in_place_inputs = 1,
                               .accept = accept_add,
                               .create = create_add,
                               .destroy = destroy_add,
                               .measure = measure_add,
                               .specialize = specialize_add,
                               .destroy_state = destroy_state,
                               .run = run_add};
    const ebb_status status = host->add_device(host, &device, error);
    return status == EBB_OK ? host->add_kernel(host, &kernel, error) : status;
}

static ebb_status add_op(const ebb_host *host, ebb_op_definition op, ebb_kernel kernel,
                         ebb_error *error) {
    op.struct_size = sizeof op;
    op.least_inputs = op.most_inputs = op.output_count = 1;
    op.data = "definition";
    kernel.struct_size = sizeof kernel;
    kernel.domain = op.domain = "org.example";
    kernel.op = op.name;
    kernel.data = "kernel";
    const ebb_status status = host->add_op(host, &op, error);
    return status == EBB_OK ? host->add_kernel(host, &kernel, error) : status;
}

static ebb_status open_plugin(const ebb_host *host, void **out_plugin, ebb_error *error) {
    CALLED(host);
    const char *untracked = host->setting(host, "untracked");
    EXPECT(host, untracked && host->struct_size >= sizeof *host)
    const ebb_host **self = *out_plugin =
        host->allocator->allocate(host->allocator, sizeof *self, error);
    if (!self) {
        return EBB_ERROR_MEMORY;
    }
    *self = host;
    const ebb_kernel pool = {.struct_size = sizeof pool, .op = "MaxPool", .run = run_pool};
    const ebb_op_definition scale = {.name = "Scale", .infer = infer_scale, .tile = tile_scale};
    const ebb_op_definition positives = {
        .name = "Positives", .flags = EBB_OP_SIZED_BY_DATA, .infer = infer_positives};
    const ebb_kernel sizing = {.output_shapes = size_positives, .run = run_positives};
    if (add_device(host, error) || host->add_kernel(host, &pool, error) ||
        add_op(host, scale, (ebb_kernel){.run = run_scale}, error) ||
        add_op(host, positives, sizing, error)) {
        return error->status;
    }
    host->set_untracked(host, "vault", strtoull(untracked, NULL, 10));
    return EBB_OK;
}

static void close_plugin(const ebb_host *host, void *plugin) {
    CALLED(host);
    host->allocator->release(host->allocator, plugin);
}

const ebb_plugin_descriptor *ebb_plugin_entry(void) {
    static const char *const settings[] = {"untracked", NULL};
    static const ebb_plugin_descriptor descriptor = {.struct_size = sizeof descriptor,
                                                     .abi = EBB_PLUGIN_ABI,
                                                     .name = "frozen",
                                                     .description = "Built long ago",
                                                     .settings = settings,
                                                     .open = open_plugin,
                                                     .close = close_plugin};
    return &descriptor;
}
