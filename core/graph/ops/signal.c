/* Fourier transforms, and the windows and filter banks that go with them. A signal's last axis has
 * one real number, or a real and an imaginary part. */
#include <inttypes.h>

#include "core/graph/ops/families.h"
#include "core/graph/ops/rules.h"

/* A host input of one integer that is at least `least`; EBB_UNKNOWN if it is not known yet. An
 * absent input leaves `*size` as it is. */
static ebb_status read_size(const ebb_inference *inference, uint32_t index, const char *what,
                            int64_t least, int64_t *size, ebb_error *error) {
    const ebb_tensor *input = inference->inputs[index];
    if (!input) {
        return EBB_OK;
    }
    EBB_TRY(ebb_require_single(inference, index, what, error));
    *size = input->data ? ebb_tensor_int_at(input, 0) : EBB_UNKNOWN;
    if (input->data && (*size < least || *size > EBB_MAX_DIM)) {
        return EBB_REFUSE(error, "%s must be from %" PRId64 " to %" PRId64 ", but is %" PRId64,
                          what, least, EBB_MAX_DIM, *size);
    }
    return EBB_OK;
}

/* A real signal's spectrum is symmetric, and this many bins say all. */
static ebb_status count_one_side(const ebb_inference *inference, int64_t length, int64_t *out_bins,
                                 ebb_error *error) {
    return ebb_map_dim(inference, length, 1, 2, 2, out_bins, error);
}

static ebb_status require_parts(const ebb_shape *signal, int64_t least, int64_t most,
                                ebb_error *error) {
    const int64_t parts = signal->dims[signal->rank - 1];
    if (parts >= 0 && (parts < least || parts > most)) {
        return EBB_REFUSE(error, "the input has shape %s, but its last dim must be %s",
                          ebb_shape_text(signal).text,
                          least == 2  ? "2 (complex) for a one-sided inverse"
                          : most == 1 ? "1 (real) for a one-sided transform"
                                      : "1 (real) or 2 (complex)");
    }
    return EBB_OK;
}

/* EBB_UNKNOWN if it is not known yet. */
static ebb_status read_dft_axis(const ebb_inference *inference, int64_t *out_axis,
                                ebb_error *error) {
    const int32_t rank = ebb_input_shape(inference, 0)->rank;
    ebb_list axis;
    EBB_TRY(ebb_require_single(inference, 2, "axis", error));
    EBB_TRY(ebb_read_input_list(inference, 2, "axis", &axis, error));
    EBB_TRY(ebb_resolve_axes(&axis, rank, error));
    *out_axis = axis.given ? axis.values[0] : rank - 2;
    if (*out_axis == rank - 1) {
        return EBB_REFUSE(error, "axis must not be the last, which has the parts of each number");
    }
    return EBB_OK;
}

static ebb_status infer_dft(const ebb_inference *inference, ebb_error *error) {
    const ebb_shape *input = ebb_input_shape(inference, 0);
    ebb_shape *output = ebb_output_shape(inference);
    bool inverse = false;
    bool one_sided = false;
    int64_t axis = 0;
    EBB_TRY(ebb_read_flag(inference, "inverse", &inverse, error));
    EBB_TRY(ebb_read_flag(inference, "onesided", &one_sided, error));
    const bool to_real = one_sided && inverse;
    const bool from_real = one_sided && !inverse;
    EBB_TRY(ebb_require_rank(input, "the input", 2, EBB_MAX_RANK, error));
    EBB_TRY(require_parts(input, to_real ? 2 : 1, from_real ? 1 : 2, error));
    EBB_TRY(read_dft_axis(inference, &axis, error));

    *output = *input;
    EBB_TRY(axis < 0 ? ebb_set_rank(output, input->rank, error) : EBB_OK);
    output->dims[output->rank - 1] = to_real ? 1 : 2;
    if (axis < 0) {
        return EBB_OK;
    }
    int64_t *length = &output->dims[axis];
    if (one_sided && !inference->inputs[1] && (*length == 0 || (to_real && *length == 1))) {
        return EBB_REFUSE(error,
                          "axis %" PRId64 " of shape %s is too short for a one-sided transform",
                          axis, ebb_shape_text(input).text);
    }
    if (to_real && !inference->inputs[1]) {
        EBB_TRY(ebb_map_dim(inference, *length, 2, -2, 1, length, error));
    }
    EBB_TRY(read_size(inference, 1, "dft_length", 1, length, error));
    return from_real ? count_one_side(inference, *length, length, error) : EBB_OK;
}

enum { SIGNAL, FRAME_STEP, WINDOW, FRAME_LENGTH };

/* It is stated, or else the window's, or else the whole signal's. */
static ebb_status read_frame_length(const ebb_inference *inference, int64_t *out_length,
                                    ebb_error *error) {
    ebb_shape frame = {
        1, {inference->inputs[WINDOW] ? EBB_UNKNOWN : ebb_input_shape(inference, SIGNAL)->dims[1]}};
    EBB_TRY(read_size(inference, FRAME_LENGTH, "frame_length", 1, &frame.dims[0], error));
    EBB_TRY(ebb_require_shape(inference, WINDOW, "the window", &frame, error));
    *out_length = frame.dims[0];
    return *out_length == 0 ? EBB_REFUSE(error, "a frame must have at least one sample") : EBB_OK;
}

/* A real signal may come without its last axis, as PyTorch exports it. */
static ebb_status infer_stft(const ebb_inference *inference, ebb_error *error) {
    const ebb_shape *signal = ebb_input_shape(inference, SIGNAL);
    ebb_shape *output = ebb_output_shape(inference);
    bool one_sided = false;
    int64_t step = 0;
    int64_t length = 0;
    EBB_TRY(ebb_read_flag(inference, "onesided", &one_sided, error));
    EBB_TRY(ebb_require_rank(signal, "the signal", 2, 3, error));
    EBB_TRY(signal->rank == 3 ? require_parts(signal, 1, 2, error) : EBB_OK);
    EBB_TRY(read_size(inference, FRAME_STEP, "frame_step", 1, &step, error));
    EBB_TRY(read_frame_length(inference, &length, error));
    if (signal->dims[1] >= 0 && signal->dims[1] < length) {
        return EBB_REFUSE(error,
                          "a signal of %" PRId64 " samples is shorter than a frame of %" PRId64,
                          signal->dims[1], length);
    }
    *output = (ebb_shape){4, {signal->dims[0], EBB_UNKNOWN, length, 2}};
    if (step > 0 && length > 0) {
        EBB_TRY(ebb_map_dim(inference, signal->dims[1], 1, step - length, step, &output->dims[1],
                            error));
    }
    return one_sided ? count_one_side(inference, length, &output->dims[2], error) : EBB_OK;
}

static ebb_status infer_stated_type(const ebb_inference *inference, ebb_error *error) {
    EBB_TRY(ebb_set_output_type(inference, "output_datatype", error));
    if (inference->outputs[0]->dtype == EBB_BOOL) {
        return EBB_FAIL(error, EBB_ERROR_MODEL, "its output would be bool, but must be a number");
    }
    return EBB_OK;
}

static ebb_status infer_window(const ebb_inference *inference, ebb_error *error) {
    ebb_shape *output = ebb_output_shape(inference);
    bool periodic = false;
    EBB_TRY(ebb_read_flag(inference, "periodic", &periodic, error));
    output->rank = 1;
    return read_size(inference, 0, "size", 0, &output->dims[0], error);
}

static ebb_status infer_mel_matrix(const ebb_inference *inference, ebb_error *error) {
    ebb_shape *output = ebb_output_shape(inference);
    int64_t length = 0;
    output->rank = 2;
    EBB_TRY(read_size(inference, 0, "num_mel_bins", 0, &output->dims[1], error));
    EBB_TRY(read_size(inference, 1, "dft_length", 1, &length, error));
    EBB_TRY(ebb_require_single(inference, 2, "sample_rate", error));
    EBB_TRY(ebb_require_single(inference, 3, "lower_edge_hertz", error));
    EBB_TRY(ebb_require_single(inference, 4, "upper_edge_hertz", error));
    return count_one_side(inference, length, &output->dims[0], error);
}

static const ebb_attribute_rule window_attributes[] = {
    EBB_INT("periodic", 1), EBB_INT("output_datatype", EBB_FLOAT32), {0}};

#define WINDOW_FUNCTION(op)                                                                        \
    EBB_OP(op, "I", 1, "*", infer_window), .host_inputs = EBB_INPUT(0),                            \
                                           .infer_types = infer_stated_type,                       \
                                           .attributes = window_attributes

const ebb_schema ebb_signal_schemas[] = {
    {EBB_OP("DFT", "FIl", 1, "F", infer_dft), .host_inputs = EBB_INPUT(1) | EBB_INPUT(2),
     .attributes = EBB_ATTRIBUTES(EBB_INT("inverse", 0), EBB_INT("onesided", 0))},
    {EBB_OP("STFT", "FIFI", 2, "F", infer_stft),
     .host_inputs = EBB_INPUT(FRAME_STEP) | EBB_INPUT(FRAME_LENGTH),
     .attributes = EBB_ATTRIBUTES(EBB_INT("onesided", 1))},
    {WINDOW_FUNCTION("BlackmanWindow")},
    {WINDOW_FUNCTION("HammingWindow")},
    {WINDOW_FUNCTION("HannWindow")},
    {EBB_OP("MelWeightMatrix", "IIIFF", 5, "*", infer_mel_matrix),
     .host_inputs = EBB_INPUT(0) | EBB_INPUT(1), .infer_types = infer_stated_type,
     .attributes = EBB_ATTRIBUTES(EBB_INT("output_datatype", EBB_FLOAT32))},
    {0},
};
