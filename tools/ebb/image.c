#include "tools/ebb/image.h"

#include <limits.h>
#include <math.h>
#include <stb_image.h>

#include "tools/ebb/orientation.h"

/* A small file can describe a huge picture. This is 8192 by 8192. */
enum { MOST_PIXELS = 1 << 26 };

/* As it is seen: the steps say where its pixels lie among the samples, which are as stored. */
typedef struct picture {
    int width, height;
    int channels; /* of a pixel in `samples`, which may have an alpha that the model does not take
                   */
    bool is_16_bit;
    void *samples;
    ptrdiff_t first, column_step, row_step;
} picture;

/* The tensor to be made. An extent of -1 is not settled yet. */
typedef struct frame {
    size_t rank; /* 2 is one grey picture, 3 has channels, 4 is a batch */
    bool channels_last;
    int64_t batch, channels, height, width;
} frame;

/* stb knows more formats, but it takes some tensors for TGA, and reads a truncated BMP or PPM
 * without complaint. */
bool image_recognize(file_bytes file) {
    return file_starts_with(file, PNG_SIGNATURE) || file_starts_with(file, "\xFF\xD8\xFF");
}

static bool is_channel_count(int64_t extent) {
    return extent == 1 || extent == 3 || extent == MOST_CHANNELS;
}

/* Channels come first, unless only the last axis can be them. The model's word goes before that of
 * the user's shape, whose height may happen to be 3. */
static bool has_channels_last(const ebb_port_info *port, const int64_t *dims, size_t rank) {
    if (port->rank == (int32_t)rank &&
        (is_channel_count(port->dims[rank - 3]) || is_channel_count(port->dims[rank - 1]))) {
        dims = port->dims;
    }
    return !is_channel_count(dims[rank - 3]) && is_channel_count(dims[rank - 1]);
}

static ebb_status choose_frame(const ebb_port_info *port, const shape *wanted, frame *out_frame,
                               ebb_error *error) {
    static const int64_t any_batch[] = {-1, -1, -1, -1};
    const int64_t *dims = port->rank < 0 ? any_batch : port->dims;
    size_t rank = port->rank < 0 ? COUNT_OF(any_batch) : (size_t)port->rank;
    if (wanted) {
        dims = wanted->dims;
        rank = wanted->rank;
    }
    if (rank < 2 || rank > 4) {
        return FAIL(error, EBB_ERROR_INPUT, "an image needs 2 to 4 dimensions, not %zu", rank);
    }
    const bool last = rank > 2 && has_channels_last(port, dims, rank);
    const int64_t channels = rank == 2 ? 1 : dims[last ? rank - 1 : rank - 3];
    if (channels >= 0 && !is_channel_count(channels)) {
        return FAIL(error, EBB_ERROR_INPUT,
                    "an image needs 1, 3 or 4 channels, before or after its height and width");
    }
    *out_frame = (frame){.rank = rank,
                         .channels_last = last,
                         .batch = rank == 4 && dims[0] >= 0 ? dims[0] : 1,
                         .channels = channels < 0 ? 3 : channels,
                         .height = dims[rank - 2 - last],
                         .width = dims[rank - 1 - last]};
    return EBB_OK;
}

static int64_t in_proportion(int64_t known, int known_side, int other_side) {
    return llround(fmin(fmax((double)known * other_side / known_side, 1), INT_MAX));
}

/* A side that the model leaves open keeps the picture's proportions. */
static void settle_size(frame *target, const picture *source) {
    if (target->height < 0) {
        target->height = target->width < 0
                             ? source->height
                             : in_proportion(target->width, source->width, source->height);
    }
    if (target->width < 0) {
        target->width = in_proportion(target->height, source->height, source->width);
    }
}

static ebb_status check_conversion(ebb_dtype dtype, const frame *target,
                                   const normalization *scaling, ebb_error *error) {
    if (!is_floating(dtype) && dtype != EBB_UINT8) {
        return FAIL(error, EBB_ERROR_INPUT,
                    "an image gives floats or uint8, but the model takes %s",
                    ebb_dtype_name(dtype));
    }
    const size_t counts[] = {scaling->mean.count, scaling->deviation.count};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        if (counts[i] > 0 && dtype == EBB_UINT8) {
            return FAIL(error, EBB_ERROR_ARGUMENT, "--mean and --std do not apply to uint8");
        }
        if (counts[i] > 1 && counts[i] != (size_t)target->channels) {
            return FAIL(error, EBB_ERROR_ARGUMENT,
                        "--mean and --std take one number, or one for each channel (%d), not %zu",
                        (int)target->channels, counts[i]);
        }
    }
    return EBB_OK;
}

static void turn_upright(picture *source, orientation turn) {
    const ptrdiff_t pixel = source->channels;
    const ptrdiff_t row = pixel * source->width;
    source->first = (turn.reverse_columns ? row - pixel : 0) +
                    (turn.reverse_rows ? row * (source->height - 1) : 0);
    const ptrdiff_t across = turn.reverse_columns ? -pixel : pixel;
    const ptrdiff_t down = turn.reverse_rows ? -row : row;
    source->column_step = turn.exchange_axes ? down : across;
    source->row_step = turn.exchange_axes ? across : down;
    if (turn.exchange_axes) {
        const int width = source->width;
        source->width = source->height;
        source->height = width;
    }
}

/* From 0 to 255, with a fraction if the picture has 16 bits. */
static double level_at(const picture *source, int y, int x, int channel) {
    const ptrdiff_t at = source->first + y * source->row_step + x * source->column_step + channel;
    return source->is_16_bit ? ((const uint16_t *)source->samples)[at] / 257.0
                             : ((const uint8_t *)source->samples)[at];
}

static bool is_opaque(const picture *source) {
    for (int y = 0; y < source->height; y++) {
        for (int x = 0; x < source->width; x++) {
            if (level_at(source, y, x, source->channels - 1) < UINT8_MAX) {
                return false;
            }
        }
    }
    return true;
}

static ebb_status decode(file_bytes file, int channels, picture *source, ebb_error *error) {
    if (file.size > INT_MAX) {
        return FAIL(error, EBB_ERROR_INPUT, "an image file must be under 2 GiB");
    }
    const stbi_uc *bytes = (const stbi_uc *)file.bytes;
    int stored_channels = 0;
    if (!stbi_info_from_memory(bytes, (int)file.size, &source->width, &source->height,
                               &stored_channels)) {
        return FAIL(error, EBB_ERROR_INPUT,
                    "the image's header is damaged, or describes too large a picture");
    }
    if ((int64_t)source->width * source->height > MOST_PIXELS) {
        return FAIL(error, EBB_ERROR_INPUT, "the image is %d by %d, over the limit of %d pixels",
                    source->width, source->height, MOST_PIXELS);
    }
    /* A PNG of any kind may have a transparent colour, which its header does not tell. */
    source->channels =
        channels + (channels < MOST_CHANNELS && file_starts_with(file, PNG_SIGNATURE));
    source->is_16_bit = stbi_is_16_bit_from_memory(bytes, (int)file.size);
    if (source->is_16_bit) {
        source->samples =
            stbi_load_16_from_memory(bytes, (int)file.size, &source->width, &source->height,
                                     &stored_channels, source->channels);
    } else {
        source->samples =
            stbi_load_from_memory(bytes, (int)file.size, &source->width, &source->height,
                                  &stored_channels, source->channels);
    }
    if (!source->samples) {
        return FAIL(error, EBB_ERROR_INPUT, "the image is damaged, truncated or not supported (%s)",
                    stbi_failure_reason());
    }
    turn_upright(source, orientation_of(file));
    return EBB_OK;
}

/* The source pixels, along one axis, behind one pixel of the result. Their weights form a triangle
 * that widens when the picture shrinks: the antialiased bilinear filter that Pillow and torchvision
 * apply to the pictures that models are trained on. */
typedef struct window {
    int first, end;
    double centre, radius;
} window;

static window window_at(int64_t index, int64_t extent, int source_extent) {
    const double scale = source_extent / (double)extent;
    const double centre = ((double)index + 0.5) * scale - 0.5;
    const double radius = fmax(scale, 1);
    return (window){(int)fmax(floor(centre - radius) + 1, 0),
                    (int)fmin(ceil(centre + radius), source_extent), centre, radius};
}

static double weight_in(window span, int index) {
    return 1 - fabs(index - span.centre) / span.radius;
}

static double sample(const picture *source, window rows, window columns, int channel) {
    double sum = 0;
    double weights = 0;
    for (int y = rows.first; y < rows.end; y++) {
        for (int x = columns.first; x < columns.end; x++) {
            const double weight = weight_in(rows, y) * weight_in(columns, x);
            sum += weight * level_at(source, y, x, channel);
            weights += weight;
        }
    }
    return sum / weights;
}

static double for_channel(const channel_values *given, int channel, double otherwise) {
    return given->count == 0 ? otherwise : given->values[given->count == 1 ? 0 : channel];
}

/* Every member of a batch gets the same picture. */
static void paint(const picture *source, const frame *target, const normalization *scaling,
                  elements all) {
    const size_t plane = (size_t)target->height * (size_t)target->width;
    const size_t channels = (size_t)target->channels;
    for (size_t pixel = 0; all.count > 0 && pixel < plane; pixel++) {
        const int64_t y = (int64_t)pixel / target->width;
        const int64_t x = (int64_t)pixel % target->width;
        const window rows = window_at(y, target->height, source->height);
        const window columns = window_at(x, target->width, source->width);
        for (int channel = 0; channel < target->channels; channel++) {
            double value = sample(source, rows, columns, channel);
            if (all.dtype != EBB_UINT8) {
                value = (value / UINT8_MAX - for_channel(&scaling->mean, channel, 0)) /
                        for_channel(&scaling->deviation, channel, 1);
            }
            size_t at =
                target->channels_last ? pixel * channels + channel : channel * plane + pixel;
            for (; at < all.count; at += plane * channels) {
                element_set(all, at, value);
            }
        }
    }
}

static ebb_status create_tensor(const frame *target, ebb_dtype dtype, ebb_tensor **out_tensor,
                                ebb_error *error) {
    const int64_t first[] = {target->batch, target->channels, target->height, target->width};
    const int64_t last[] = {target->batch, target->height, target->width, target->channels};
    const int64_t *dims = (target->channels_last ? last : first) + COUNT_OF(first) - target->rank;
    return ebb_tensor_create(dtype, dims, target->rank, out_tensor, error);
}

ebb_status image_parse(file_bytes file, const ebb_port_info *port, const shape *wanted,
                       const normalization *scaling, ebb_tensor **out_tensor, ebb_error *error) {
    frame target;
    TRY(choose_frame(port, wanted, &target, error));
    TRY(check_conversion(port->dtype, &target, scaling, error));
    picture source = {0};
    TRY(decode(file, (int)target.channels, &source, error));
    if (source.channels > target.channels && !is_opaque(&source)) {
        print_message("warning",
                      "input '%s' takes no alpha, so the image's transparent pixels show the "
                      "colours that are stored under them",
                      port->name);
    }
    settle_size(&target, &source);
    const ebb_status status = create_tensor(&target, port->dtype, out_tensor, error);
    if (status == EBB_OK) {
        paint(&source, &target, scaling, elements_of(*out_tensor));
    }
    stbi_image_free(source.samples);
    return status;
}
