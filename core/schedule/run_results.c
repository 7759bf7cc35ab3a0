/* Shows a step's results to a caller who is debugging. The copies are the caller's, so they are
 * outside the ledger and change no figure. */
#include "core/schedule/run.h"

static void to_plain(const ebb_tensor *tensor, const char *source, char *destination) {
    const size_t element = ebb_dtype_bytes(tensor->dtype);
    const size_t count = (size_t)ebb_shape_elements(&tensor->shape);
    const size_t channels = (size_t)tensor->shape.dims[1];
    const size_t per_image = count / (size_t)tensor->shape.dims[0];
    for (size_t i = 0; i < count; i++) {
        const size_t within = i % per_image;
        const size_t at =
            i - within + within % channels * (per_image / channels) + within / channels;
        memcpy(destination + at * element, source + i * element, element);
    }
}

ebb_status ebb_run_show_result(const ebb_run *run, const ebb_value *value, const ebb_tensor *result,
                               ebb_error *error) {
    const size_t bytes = ebb_tensor_size(result);
    const bool permuted = result->layout != EBB_LAYOUT_PLAIN && result->shape.rank > 2 && bytes;
    char *copies = ebb_allocate((ebb_tag){0}, bytes * (permuted + (value->device != NULL)), error);
    if (!copies) {
        return EBB_ERROR_MEMORY;
    }
    ebb_tensor shown = {result->dtype, EBB_LAYOUT_PLAIN, result->shape, result->data, NULL};
    ebb_status status = EBB_OK;
    if (value->device) {
        const ebb_lane *lane = run->lanes[ebb_program_device_index(run->program, value->device)];
        shown.data = copies + (permuted ? bytes : 0);
        status = ebb_device_copy(value->device, lane->stream, EBB_COPY_TO_HOST, shown.data,
                                 result->data, bytes, error);
    }
    if (status == EBB_OK) {
        if (permuted) {
            to_plain(result, shown.data, copies);
            shown.data = copies;
        }
        run->request->on_result(run->request->user, value->producer->index, value->name, &shown);
    }
    ebb_free(copies);
    return status;
}
