#include "tools/ebb/conform/guards.h"

#include <inttypes.h>
#include <stdlib.h>

#include "tools/ebb/conform/monitor.h"

enum { GUARD_BYTES = 4096, HOST_ALIGNMENT = 64 };

/* All ones is NaN in every floating type, so reading it spoils a result. An output may also be all
 * ones by right, which a second attempt with the other filler tells. */
enum { FILLER = 0xff, OTHER_FILLER = 0x5a };

typedef enum role { INPUT, OUTPUT, WORKSPACE } role;

/* Each has guards of its own, so that copying one into another shows. */
static const struct {
    const char *name;
    unsigned char guard;
    rule overrun;
} roles[] = {
    [INPUT] = {"input", FILLER, RULE_GUARDS},
    [OUTPUT] = {"output", 0xa5, RULE_GUARDS},
    [WORKSPACE] = {"workspace", 0xc3, RULE_WORKSPACE},
};

typedef struct shadow {
    role role;
    uint32_t index;
    watched_device *device;
    unsigned char *block; /* on the device; NULL if the operand has no shadow */
    unsigned char *image; /* of the block, on the host, where they are the same */
    size_t lead, bytes, block_bytes;
    unsigned char *contents; /* what it starts with, before the filler */
    size_t content_bytes;
    unsigned char *result; /* of an output: what the first attempt left */
} shadow;

typedef struct guarded_step {
    const watched_kernel *kernel;
    check *check;
    ebb_step step;
    ebb_result_shape *const *shapes;
    size_t count;    /* of operands */
    shadow *shadows; /* theirs, and then the workspace's */
    ebb_operand *operands;
    const ebb_operand **pointers;
    bool is_in_place;
} guarded_step;

/* `run` finds the workspace as `output_shapes` left it, and so at the same address. */
static shadow kept_workspace;
/* One block is held between steps, or a device's heap would map and unmap a page for each. */
static shadow kept_block;

/* ---- Shadows ---- */

static void shadow_release(shadow *self) {
    if (self->device && self->block) {
        self->device->real.release(self->device->real.data, self->block, self->block_bytes);
    }
    free(self->image);
    free(self->contents);
    free(self->result);
    *self = (shadow){0};
}

void guards_release(void) {
    shadow_release(&kept_workspace);
    shadow_release(&kept_block);
}

/* On the host it lies `skew` bytes past a multiple of 64: no better aligned than was promised. */
static ebb_status shadow_allocate(shadow *self, size_t skew, ebb_error *error) {
    const size_t alignment = self->device ? self->device->real.alignment : HOST_ALIGNMENT;
    const size_t guard = alignment > GUARD_BYTES ? alignment : GUARD_BYTES;
    self->lead = guard + (self->device ? 0 : skew);
    self->block_bytes = (self->lead + self->bytes + guard + alignment - 1) / alignment * alignment;
    if (!(self->image = aligned_alloc(HOST_ALIGNMENT, self->block_bytes))) {
        return OUT_OF_MEMORY(error);
    }
    void *block = self->image;
    if (self->device) {
        TRY(self->device->real.allocate(self->device->real.data, self->block_bytes, &block, error));
    }
    self->block = block;
    return EBB_OK;
}

static ebb_status shadow_start_with(shadow *self, void *stream, const void *source, size_t bytes,
                                    ebb_error *error) {
    free(self->contents);
    self->content_bytes = bytes;
    return (self->contents = malloc(bytes + 1))
               ? device_copy(self->device, stream, EBB_COPY_TO_HOST, self->contents, source, bytes,
                             error)
               : OUT_OF_MEMORY(error);
}

static ebb_status shadow_reset(shadow *self, void *stream, int filler, ebb_error *error) {
    memset(self->image, roles[self->role].guard, self->block_bytes);
    memset(self->image + self->lead, filler, self->bytes);
    if (self->contents) {
        memcpy(self->image + self->lead, self->contents, self->content_bytes);
    }
    return self->device ? device_copy(self->device, stream, EBB_COPY_TO_DEVICE, self->block,
                                      self->image, self->block_bytes, error)
                        : EBB_OK;
}

static bool is_all(const unsigned char *bytes, size_t count, int value) {
    return count == 0 || (bytes[0] == value && memcmp(bytes, bytes + 1, count - 1) == 0);
}

/* Up to the last that is not `value`. */
static size_t changed_bytes(const unsigned char *bytes, size_t count, int value) {
    while (count >= GUARD_BYTES && is_all(bytes + count - GUARD_BYTES, GUARD_BYTES, value)) {
        count -= GUARD_BYTES;
    }
    while (count > 0 && bytes[count - 1] == value) {
        count--;
    }
    return count;
}

static ebb_status shadow_inspect(const shadow *self, const guarded_step *call, ebb_error *error) {
    if (self->device) {
        TRY(device_copy(self->device, call->step.stream, EBB_COPY_TO_HOST, self->image, self->block,
                        self->block_bytes, error));
    }
    const char *op = call->kernel->record->op.text;
    const int guard = roles[self->role].guard;
    const unsigned char *data = self->image + self->lead;
    const size_t past =
        changed_bytes(data + self->bytes, self->block_bytes - self->lead - self->bytes, guard);
    if (past || !is_all(self->image, self->lead, guard)) {
        phrase where = {0};
        if (past) {
            phrase_add(&where, "%zu bytes past the end", past);
        } else {
            phrase_add(&where, "before the start");
        }
        phrase_add(&where, " of its %s", roles[self->role].name);
        if (self->role != WORKSPACE) {
            phrase_add(&where, " %" PRIu32, self->index);
        }
        return BREACH(call->check, roles[self->role].overrun, "%s writes %s, which has %zu bytes",
                      op, where.text, self->bytes);
    }
    if (self->role == INPUT && memcmp(data, self->contents, self->bytes) != 0) {
        return BREACH(call->check, RULE_INPUTS, "%s changes its input %" PRIu32, op, self->index);
    }
    return EBB_OK;
}

/* ---- Setting a step up ---- */

static size_t operand_bytes(const ebb_operand *operand) {
    return (size_t)ebb_operand_elements(operand) * ebb_dtype_bytes(operand->dtype);
}

static void describe_numbers(phrase *words, const int64_t *numbers, int32_t count) {
    phrase_add(words, "[");
    for (int32_t i = 0; i < count; i++) {
        phrase_add(words, "%s%" PRId64, i ? "," : "", numbers[i]);
    }
    phrase_add(words, "]");
}

static phrase describe_step(const guarded_step *self) {
    phrase words = self->kernel->record->op;
    for (size_t i = 0; i < self->count; i++) {
        const ebb_operand *operand = self->pointers[i];
        phrase_add(&words, "%s", i == self->step.input_count ? " ->" : "");
        if (operand) {
            phrase_add(&words, " %s%s", operand->constant ? "const:" : "",
                       ebb_dtype_name(operand->dtype));
            describe_numbers(&words, operand->dims, operand->rank);
            phrase_add(&words, "%s", operand->layout == EBB_LAYOUT_PLAIN ? "" : ":channels-last");
        }
        if (operand && operand->origin) {
            phrase_add(&words, "@");
            describe_numbers(&words, operand->origin, operand->rank);
        }
    }
    if (self->step.window) {
        phrase_add(&words, ", pads ");
        describe_numbers(&words, self->step.window->pads_begin, self->step.window->rank);
        describe_numbers(&words, self->step.window->pads_end, self->step.window->rank);
    }
    if (self->step.workspace_bytes) {
        phrase_add(&words, ", %" PRIu64 " bytes of workspace", self->step.workspace_bytes);
    }
    return words;
}

static ebb_status shadow_operand(guarded_step *self, uint32_t at, ebb_error *error) {
    ebb_operand *operand = &self->operands[at];
    watched_device *device = self->kernel->device;
    const bool is_input = at < self->step.input_count;
    if (!operand->data || (!is_input && self->shapes) || (device && !operand_bytes(operand))) {
        return EBB_OK;
    }
    shadow *made = &self->shadows[at];
    *made = (shadow){.role = is_input ? INPUT : OUTPUT,
                     .index = is_input ? at : at - self->step.input_count,
                     .device = device && device_holds(device, operand->data) ? device : NULL,
                     .bytes = operand_bytes(operand)};
    TRY(shadow_allocate(made, ebb_dtype_bytes(operand->dtype), error));
    const void *original = operand->data;
    operand->data = made->block + made->lead;
    return is_input ? shadow_start_with(made, self->step.stream, original, made->bytes, error)
                    : EBB_OK;
}

static ebb_status shadow_workspace(guarded_step *self, ebb_error *error) {
    shadow *made = &self->shadows[self->count];
    if (!self->shapes && self->kernel->real.output_shapes && kept_workspace.block &&
        kept_workspace.bytes == self->step.workspace_bytes) {
        *made = kept_workspace;
        kept_workspace = (shadow){0};
        TRY(shadow_start_with(made, self->step.stream, made->block + made->lead, made->bytes,
                              error));
    } else if (self->step.workspace_bytes) {
        *made = (shadow){
            .role = WORKSPACE, .device = self->kernel->device, .bytes = self->step.workspace_bytes};
        TRY(shadow_allocate(made, 0, error));
    }
    shadow_release(&kept_workspace);
    self->step.workspace = made->block ? made->block + made->lead : NULL;
    return EBB_OK;
}

/* Whether the output starts with all of input 0. */
static bool is_appending(const guarded_step *self, const ebb_operand *output) {
    if (strcmp(self->kernel->record->op.text, "Concat") != 0 ||
        output->layout != EBB_LAYOUT_PLAIN) {
        return false;
    }
    const int64_t axis = ebb_op_int(self->step.op, "axis");
    ebb_operand outside = *output;
    outside.rank = (int32_t)(axis < 0 ? axis + output->rank : axis);
    return ebb_operand_elements(&outside) == 1;
}

static bool may_overwrite(const guarded_step *self, uint32_t at) {
    const uint32_t first_output = self->step.input_count;
    const ebb_operand *input = &self->operands[at], *output = &self->operands[first_output];
    const shadow *from = &self->shadows[at], *to = &self->shadows[first_output];
    if (!(self->kernel->real.in_place_inputs >> at & 1) || !from->block || !to->block ||
        from->device != to->device || input->constant || input->layout != output->layout ||
        input->rank != output->rank ||
        ebb_dtype_bytes(input->dtype) != ebb_dtype_bytes(output->dtype)) {
        return false;
    }
    return input->rank == 0 || (at == 0 && is_appending(self, output)) ||
           memcmp(input->dims, output->dims, (size_t)input->rank * sizeof *input->dims) == 0;
}

static void put_in_place(guarded_step *self) {
    const uint32_t first_output = self->step.input_count;
    for (uint32_t at = 0; at < first_output && at < 32; at++) {
        if (!may_overwrite(self, at)) {
            continue;
        }
        monitor.seen.overwritable |= 1U << at;
        if (monitor.now.overwritten == 1U << at) {
            shadow *input = &self->shadows[at], *output = &self->shadows[first_output];
            output->contents = input->contents;
            output->content_bytes = input->bytes;
            input->contents = NULL;
            shadow_release(input);
            self->operands[at].data = self->operands[first_output].data;
            self->is_in_place = true;
        }
    }
}

static ebb_status set_up(guarded_step *self, ebb_error *error) {
    ebb_step *step = &self->step;
    for (uint32_t i = 0; i < self->count; i++) {
        const ebb_operand *given =
            i < step->input_count ? step->inputs[i] : step->outputs[i - step->input_count];
        if (given) {
            self->operands[i] = *given;
            self->pointers[i] = &self->operands[i];
        }
    }
    step->inputs = self->pointers;
    step->outputs = self->pointers + step->input_count;
    self->check->step = describe_step(self);
    if (self->kernel->device && !kept_block.image) {
        kept_block.device = self->kernel->device;
        TRY(shadow_allocate(&kept_block, 0, error));
    }
    for (uint32_t i = 0; i < self->count; i++) {
        TRY(shadow_operand(self, i, error));
    }
    put_in_place(self);
    return shadow_workspace(self, error);
}

/* ---- Running it ---- */

static ebb_status call_kernel(const guarded_step *self, ebb_error *error) {
    const watched_kernel *kernel = self->kernel;
    monitor.busy = kernel->record;
    ebb_status status = self->shapes ? kernel->real.output_shapes(&self->step, self->shapes, error)
                                     : kernel->real.run(&self->step, error);
    monitor.busy = NULL;
    if (kernel->device) {
        const ebb_device_definition *device = &kernel->device->real;
        ebb_error later = {0};
        const ebb_status waited =
            device->wait(device->data, self->step.stream, status == EBB_OK ? error : &later);
        status = status == EBB_OK ? waited : status;
    }
    return status;
}

static ebb_status attempt(guarded_step *self, int filler, ebb_error *error) {
    for (size_t i = 0; i <= self->count; i++) {
        shadow *each = &self->shadows[i];
        TRY(each->block ? shadow_reset(each, self->step.stream, filler, error) : EBB_OK);
    }
    TRY(call_kernel(self, error));
    for (size_t i = 0; i <= self->count; i++) {
        TRY(self->shadows[i].block ? shadow_inspect(&self->shadows[i], self, error) : EBB_OK);
    }
    return self->check->broken ? ERROR_CHECK : EBB_OK;
}

/* The elements that were FILLER after the first attempt, and are `filler` after the latest. */
static size_t count_untouched(const guarded_step *self, size_t at, int filler, size_t *out_first) {
    const shadow *output = &self->shadows[at];
    const size_t width = ebb_dtype_bytes(self->operands[at].dtype);
    size_t count = 0;
    for (size_t i = 0; output->result && i * width < output->bytes; i++) {
        if (is_all(output->result + i * width, width, FILLER) &&
            is_all(output->image + output->lead + i * width, width, filler)) {
            *out_first = count++ ? *out_first : i;
        }
    }
    return count;
}

static ebb_status check_written(guarded_step *self, ebb_error *error) {
    size_t doubtful = 0, first = 0;
    for (size_t i = self->step.input_count; i < self->count; i++) {
        doubtful += count_untouched(self, i, FILLER, &first);
    }
    TRY(doubtful ? attempt(self, OTHER_FILLER, error) : EBB_OK);
    for (size_t i = self->step.input_count; doubtful && i < self->count; i++) {
        const size_t untouched = count_untouched(self, i, OTHER_FILLER, &first);
        if (untouched) {
            return BREACH(self->check, RULE_OUTPUTS,
                          "%s leaves %zu of the %" PRId64 " elements of its output %" PRIu32
                          " unwritten, from element %zu",
                          self->kernel->record->op.text, untouched,
                          ebb_operand_elements(&self->operands[i]), self->shadows[i].index, first);
        }
    }
    return EBB_OK;
}

static ebb_status deliver(guarded_step *self, const ebb_step *original, ebb_error *error) {
    for (uint32_t i = 0; i < original->output_count; i++) {
        shadow *output = &self->shadows[original->input_count + i];
        if (!output->block) {
            continue;
        }
        if (!(output->result = malloc(output->bytes + 1))) {
            return OUT_OF_MEMORY(error);
        }
        memcpy(output->result, output->image + output->lead, output->bytes);
        TRY(device_copy(output->device, original->stream, EBB_COPY_TO_DEVICE,
                        original->outputs[i]->data, output->result, output->bytes, error));
    }
    return EBB_OK;
}

static ebb_status perform(guarded_step *self, const ebb_step *original, ebb_error *error) {
    TRY(set_up(self, error));
    TRY(attempt(self, FILLER, error));
    shadow *workspace = &self->shadows[self->count];
    if (self->shapes) {
        kept_workspace = *workspace;
        *workspace = (shadow){0};
        return EBB_OK;
    }
    kernel_record *record = self->kernel->record;
    if (workspace->bytes > record->workspace_bytes) {
        record->workspace_bytes = workspace->bytes;
        record->used_workspace_bytes =
            changed_bytes(workspace->image + workspace->lead, workspace->bytes, FILLER);
    }
    TRY(deliver(self, original, error));
    return self->is_in_place ? EBB_OK : check_written(self, error);
}

/* A wrong result is seen only when the model ends, and should show the step most likely at fault.
 */
static bool is_incidental(const guarded_step *self) {
    const char *op = self->kernel->record->op.text;
    return self->check->kind == CHECK_OP ? strcmp(op, self->check->name) != 0
                                         : strcmp(op, "ebb.Reorder") == 0;
}

ebb_status guards_call(const watched_kernel *kernel, const ebb_step *step,
                       ebb_result_shape *const *out_shapes, ebb_error *error) {
    const size_t count = (size_t)step->input_count + step->output_count;
    guarded_step self = {.kernel = kernel,
                         .check = board_current(monitor.board),
                         .step = *step,
                         .shapes = out_shapes,
                         .count = count,
                         .shadows = calloc(count + 1, sizeof *self.shadows),
                         .operands = calloc(count + 1, sizeof *self.operands),
                         .pointers = calloc(count + 1, sizeof *self.pointers)};
    const phrase earlier = self.check->step;
    ebb_status status = self.shadows && self.operands && self.pointers ? perform(&self, step, error)
                                                                       : OUT_OF_MEMORY(error);
    if (status == EBB_OK && is_incidental(&self)) {
        self.check->step = earlier;
    } else if (status == ERROR_CHECK) {
        status = step->host->fail(error, EBB_ERROR_BACKEND, "it breaks a rule");
    }
    for (size_t i = 0; self.shadows && i <= count; i++) {
        shadow_release(&self.shadows[i]);
    }
    free(self.shadows);
    free(self.operands);
    free((void *)self.pointers);
    return status;
}
