/* The caller's tensors on a device. They are outside the ledger like the others, but hold the
 * runtime and the device's plugin. */
#include "api/entry.h"
#include "api/tensor.h"

/* What such a tensor has as its buffer. */
typedef struct residence {
    ebb_buffer record; /* first, so that a pointer to it is one to this */
    ebb_runtime *runtime;
    ebb_device *device;
    ebb_buffer *memory; /* NULL if it is the caller's */
    ebb_hold hold;
} residence;

static void move_out(ebb_buffer *record) {
    residence *self = (residence *)record;
    ebb_buffer_release(self->memory);
    ebb_registry_let_go(&self->runtime->engine.registry, &self->hold);
    ebb_runtime_release(self->runtime);
}

static const residence *residence_of(const ebb_tensor *tensor) {
    const bool has_one = tensor->buffer && tensor->buffer->on_last_release == move_out;
    return has_one ? (const residence *)tensor->buffer : NULL;
}

/* Holds every plugin, until the device is known. */
static residence *create_residence(ebb_runtime *runtime, ebb_error *error) {
    residence *self = ebb_allocate((ebb_tag){0}, sizeof *self, error);
    if (self) {
        *self = (residence){{.references = 1, .on_last_release = move_out}, .runtime = runtime};
        atomic_fetch_add(&runtime->references, 1);
        ebb_registry_hold(&runtime->engine.registry, &self->hold, "a tensor on its device", NULL);
    }
    return self;
}

/* Settles on `known`, or if that is NULL on the first device of that name. */
static ebb_status settle(residence *self, const char *name, const ebb_device *known,
                         ebb_error *error) {
    for (size_t i = 0; i < self->hold.plugins.count; i++) {
        ebb_plugin *plugin = self->hold.plugins.at[i];
        self->device = ebb_plugin_device(plugin, name);
        if (self->device && (!known || self->device == known)) {
            ebb_registry_narrow(&self->runtime->engine.registry, &self->hold,
                                &(ebb_plugin_list){{plugin}, 1});
            return EBB_OK;
        }
    }
    return EBB_FAIL(error, EBB_ERROR_UNAVAILABLE, "no loaded backend has a device named '%.160s'",
                    name);
}

ebb_status ebb_tensor_adopt(ebb_runtime *runtime, ebb_tensor *tensor, ebb_error *error) {
    residence *self = create_residence(runtime, error);
    if (!self) {
        return EBB_ERROR_MEMORY;
    }
    self->memory = tensor->buffer;
    tensor->buffer = &self->record;
    return settle(self, self->memory->device->definition.name, self->memory->device, error);
}

static ebb_status give_memory(residence *self, ebb_tensor *tensor, ebb_error *error) {
    self->memory = ebb_buffer_create((ebb_tag){0}, self->device, ebb_tensor_size(tensor), error);
    tensor->data = self->memory ? self->memory->data : NULL;
    return self->memory ? EBB_OK : error->status;
}

static ebb_status check_address(const residence *self, const ebb_tensor *tensor, ebb_error *error) {
    const ebb_device_definition *device = &self->device->definition;
    if (!tensor->data && ebb_tensor_size(tensor)) {
        return EBB_FAIL(error, EBB_ERROR_ARGUMENT, "ebb_tensor_wrap_on: address is NULL");
    }
    return (uintptr_t)tensor->data % device->alignment == 0
               ? EBB_OK
               : EBB_FAIL(error, EBB_ERROR_ARGUMENT,
                          "data on device '%s' must be aligned to %u bytes", device->name,
                          device->alignment);
}

static ebb_status make_on(ebb_runtime *runtime, const char *device, ebb_tensor *tensor,
                          bool has_own_memory, ebb_tensor **out_tensor, ebb_error *error) {
    residence *self = create_residence(runtime, error);
    if (!self) {
        return EBB_ERROR_MEMORY;
    }
    tensor->buffer = &self->record;
    ebb_status status = settle(self, device, NULL, error);
    if (status == EBB_OK) {
        status =
            has_own_memory ? give_memory(self, tensor, error) : check_address(self, tensor, error);
    }
    if (status != EBB_OK) {
        ebb_buffer_release(tensor->buffer);
        return status;
    }
    return ebb_tensor_make_handle(tensor, out_tensor, error);
}

ebb_status ebb_tensor_create_on(ebb_runtime *runtime, const char *device, ebb_dtype dtype,
                                const int64_t *dims, size_t rank, ebb_tensor **out_tensor,
                                ebb_error *error) {
    EBB_ENSURE_ERROR(error);
    EBB_REQUIRE(out_tensor, error);
    *out_tensor = NULL;
    EBB_REQUIRE(runtime, error);
    EBB_REQUIRE(device, error);
    ebb_tensor tensor;
    EBB_TRY(ebb_tensor_read_shape(dtype, dims, rank, &tensor, error));
    return make_on(runtime, device, &tensor, true, out_tensor, error);
}

ebb_status ebb_tensor_wrap_on(ebb_runtime *runtime, const char *device, ebb_dtype dtype,
                              const int64_t *dims, size_t rank, void *address,
                              ebb_tensor **out_tensor, ebb_error *error) {
    EBB_ENSURE_ERROR(error);
    EBB_REQUIRE(out_tensor, error);
    *out_tensor = NULL;
    EBB_REQUIRE(runtime, error);
    EBB_REQUIRE(device, error);
    ebb_tensor tensor;
    EBB_TRY(ebb_tensor_read_shape(dtype, dims, rank, &tensor, error));
    tensor.data = address;
    return make_on(runtime, device, &tensor, false, out_tensor, error);
}

ebb_device *ebb_tensor_home(const ebb_tensor *tensor) {
    return residence_of(tensor) ? residence_of(tensor)->device : NULL;
}

const char *ebb_tensor_device(const ebb_tensor *tensor) {
    return ebb_device_name(ebb_tensor_home(tensor));
}

/* ---- Copies ---- */

typedef struct copy_request {
    const residence *on;
    int32_t direction;
    const ebb_tensor *destination;
    const ebb_tensor *source;
} copy_request;

static ebb_status attempt_copy(void *argument, ebb_ticket *ticket, ebb_error *error) {
    (void)ticket;
    const copy_request *self = argument;
    ebb_lanes *lanes = &self->on->runtime->engine.scheduler.lanes;
    ebb_lane *lane = NULL;
    EBB_TRY(ebb_lane_lease(lanes, self->on->device, &lane, error));
    const ebb_status status =
        ebb_device_copy(self->on->device, lane->stream, self->direction, self->destination->data,
                        self->source->data, ebb_tensor_size(self->source), error);
    ebb_lane_return(lanes, lane);
    return status;
}

ebb_status ebb_tensor_copy(ebb_tensor *destination, const ebb_tensor *source, ebb_error *error) {
    EBB_ENSURE_ERROR(error);
    EBB_REQUIRE(destination, error);
    EBB_REQUIRE(source, error);
    if (destination->dtype != source->dtype ||
        !ebb_shape_equal(&destination->shape, &source->shape)) {
        return EBB_FAIL(error, EBB_ERROR_INPUT, "%s of shape %s cannot be copied to %s of shape %s",
                        ebb_dtype_name(source->dtype), ebb_shape_text(&source->shape).text,
                        ebb_dtype_name(destination->dtype),
                        ebb_shape_text(&destination->shape).text);
    }
    if (ebb_tensor_size(source) == 0) {
        return EBB_OK;
    }
    EBB_REQUIRE(destination->data, error);
    EBB_REQUIRE(source->data, error);
    const residence *to = residence_of(destination);
    const residence *from = residence_of(source);
    if (!to && !from) {
        memmove(destination->data, source->data, ebb_tensor_size(source));
        return EBB_OK;
    }
    if (to && from && to->device != from->device) {
        return EBB_FAIL(
            error, EBB_ERROR_ARGUMENT,
            "the tensors are on two devices, or of two runtimes: copy through the host");
    }
    copy_request request = {to ? to : from,
                            !from ? EBB_COPY_TO_DEVICE
                            : to  ? EBB_COPY_ON_DEVICE
                                  : EBB_COPY_TO_HOST,
                            destination, source};
    /* A new lane takes memory. */
    return ebb_scheduler_take_turn(&request.on->runtime->engine.scheduler, &(ebb_patience){0},
                                   attempt_copy, &request, error);
}
