#include "tools/ebb/inputs.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tools/ebb/image.h"
#include "tools/ebb/npy.h"
#include "tools/ebb/suggestion.h"

enum { INPUT, SHAPE, SEED, MEAN, DEVIATION };

static const flag flags[] = {
    [INPUT] = {"--input", "NAME=FILE",
               "a .npy, ONNX .pb, PNG or JPEG; a sole input needs no NAME=", .short_name = "-i"},
    [SHAPE] = {"--shape", "NAME=1x3x8x8",
               .help = "random values of this shape, or an image's size"},
    [SEED] = {"--seed", "N", "the seed of random values (default 0)", .most = INT64_MAX},
    [MEAN] = {"--mean", "R,G,B", .help = "subtract this from an image's values, which are 0 to 1"},
    [DEVIATION] = {"--std", "R,G,B", .help = "then divide them by this"},
};

const flag_group input_flags = {"Inputs", flags, COUNT_OF(flags)};

/* What the flags say of one input; either may be NULL. */
typedef struct request {
    const char *path;
    const char *shape;
} request;

/* What they say of all. */
typedef struct recipe {
    normalization scaling;
    bool met_image;
} recipe;

static phrase input_names(const ebb_model *model) {
    phrase names = {0};
    for (size_t i = 0; i < ebb_model_input_count(model); i++) {
        phrase_add(&names, "%s'%s'", i ? ", " : "", ebb_model_input_at(model, i)->name);
    }
    return names;
}

static ebb_status fail_on_name(const ebb_model *model, const given_flag *given, ebb_error *error) {
    if (ebb_model_input_count(model) == 0) {
        return FAIL(error, EBB_ERROR_INPUT, "%s %s: the model has no inputs", given->flag->name,
                    given->value);
    }
    if (!strchr(given->value, '=')) {
        return FAIL(error, EBB_ERROR_ARGUMENT, "%s needs NAME=%s, since the model's inputs are %s",
                    given->flag->name, given->value, input_names(model).text);
    }
    phrase name = {0};
    phrase_add(&name, "%.*s", (int)strcspn(given->value, "="), given->value);
    suggestion best = {.typed = name.text};
    for (size_t i = 0; i < ebb_model_input_count(model); i++) {
        suggestion_offer(&best, ebb_model_input_at(model, i)->name);
    }
    return FAIL(error, EBB_ERROR_INPUT, "the model has no input '%s', only %s; did you mean '%s'?",
                name.text, input_names(model).text, best.name);
}

/* Splits [NAME=]VALUE. Either part may hold '=', so the model's own names decide where. */
static ebb_status find_input(const ebb_model *model, const given_flag *given, size_t *out_index,
                             const char **out_value, ebb_error *error) {
    const char *text = given->value;
    const size_t count = ebb_model_input_count(model);
    size_t longest = 0;
    *out_index = 0;
    for (size_t i = 0; i < count; i++) {
        const char *name = ebb_model_input_at(model, i)->name;
        const size_t length = strlen(name);
        if (length >= longest && strncmp(text, name, length) == 0 && text[length] == '=') {
            longest = length + 1;
            *out_index = i;
        }
    }
    *out_value = text + longest;
    const bool unnamed = count == 1 && (!strchr(text, '=') || access(text, F_OK) == 0);
    return longest > 0 || unnamed ? EBB_OK : fail_on_name(model, given, error);
}

static ebb_status collect_requests(const command_line *line, const ebb_model *model,
                                   request *requests, ebb_error *error) {
    for (size_t i = 0; i < line->count; i++) {
        const given_flag *given = &line->given[i];
        if (given->flag != &flags[INPUT] && given->flag != &flags[SHAPE]) {
            continue;
        }
        size_t index = 0;
        const char *value = NULL;
        TRY(find_input(model, given, &index, &value, error));
        request *asked = &requests[index];
        const char **slot = given->flag == &flags[INPUT] ? &asked->path : &asked->shape;
        if (*slot) {
            return FAIL(error, EBB_ERROR_ARGUMENT, "%s is given twice for the input '%s'",
                        given->flag->name, ebb_model_input_at(model, index)->name);
        }
        *slot = value;
    }
    return EBB_OK;
}

static ebb_status parse_channel_values(const command_line *line, const flag *which,
                                       channel_values *numbers, ebb_error *error) {
    const char *text = flag_text(line, which);
    if (!text) {
        return EBB_OK;
    }
    const bool divides = which == &flags[DEVIATION];
    for (const char *cursor = text; numbers->count < MOST_CHANNELS;) {
        char *end = NULL;
        const double value = strtod(cursor, &end);
        if (end == cursor || !isfinite(value) || (divides && value <= 0) || (*end && *end != ',')) {
            break;
        }
        numbers->values[numbers->count++] = value;
        if (!*end) {
            return EBB_OK;
        }
        cursor = end + 1;
    }
    return FAIL(error, EBB_ERROR_ARGUMENT,
                "%s takes 1 to %d %snumbers with commas between, not '%s'", which->name,
                MOST_CHANNELS, divides ? "positive " : "", text);
}

static ebb_status parse_tensor(file_bytes file, ebb_tensor **out_tensor, ebb_error *error) {
    if (npy_recognize(file)) {
        return npy_parse(file, out_tensor, error);
    }
    if (file_starts_with(file, "PK\x03\x04")) {
        return FAIL(error, EBB_ERROR_INPUT,
                    "it is a zip archive, such as .npz; save each array as a .npy file");
    }
    /* A protobuf has no signature, so it is what remains. */
    const ebb_status status = ebb_tensor_parse_onnx(file.bytes, file.size, out_tensor, error);
    if (status == EBB_OK || status == EBB_ERROR_MEMORY) {
        return status;
    }
    error_prefix(error, "it is no .npy, PNG or JPEG file, and cannot be read as an ONNX tensor");
    return EBB_ERROR_INPUT;
}

static ebb_status parse_file(file_bytes file, const ebb_port_info *port, const shape *wanted,
                             recipe *how, ebb_tensor **out_tensor, ebb_error *error) {
    if (image_recognize(file)) {
        how->met_image = true;
        return image_parse(file, port, wanted, &how->scaling, out_tensor, error);
    }
    TRY(parse_tensor(file, out_tensor, error));
    if (wanted) {
        return FAIL(error, EBB_ERROR_ARGUMENT, "--shape resizes only images, and this is a tensor");
    }
    if (ebb_tensor_dtype(*out_tensor) != port->dtype) {
        return FAIL(
            error, EBB_ERROR_INPUT,
            "the file holds %s, but the model takes %s; save it as that, since Ebb never casts",
            ebb_dtype_name(ebb_tensor_dtype(*out_tensor)), ebb_dtype_name(port->dtype));
    }
    return EBB_OK;
}

static ebb_status read_file(const char *path, const ebb_port_info *port, const shape *wanted,
                            recipe *how, ebb_tensor **out_tensor, ebb_error *error) {
    file_bytes file;
    TRY(file_map(path, &file, error));
    const ebb_status status = parse_file(file, port, wanted, how, out_tensor, error);
    file_unmap(file);
    if (status != EBB_OK) {
        error_prefix(error, "%s", path);
    }
    return status;
}

/* The shape of an input that the flags do not mention, if the model fixes it. */
static ebb_status declared_shape(const ebb_port_info *port, shape_range *out_sizes,
                                 ebb_error *error) {
    phrase example = {0};
    bool fixed = port->rank >= 0;
    for (int32_t axis = 0; axis < port->rank; axis++) {
        out_sizes->dims[out_sizes->rank++] = (range){.least = port->dims[axis], .count = 1};
        phrase_add(&example, "%s", axis ? "x" : "");
        if (port->dims[axis] < 0) {
            fixed = false;
            phrase_add(&example, "N");
        } else {
            phrase_add(&example, "%" PRId64, port->dims[axis]);
        }
    }
    if (!fixed) {
        return FAIL(error, EBB_ERROR_INPUT,
                    "it is not given, and its shape is not fixed; use -i %s=FILE, or for random "
                    "values --shape %s=%s with a size for each N",
                    port->name, port->name, port->rank < 0 ? "NxN..." : example.text);
    }
    print_message("note", "input '%s' is not given, so it gets random values", port->name);
    return EBB_OK;
}

static ebb_status read_source(request asked, recipe *how, input_source *source, ebb_error *error) {
    if (!asked.path) {
        return asked.shape ? shape_range_parse(asked.shape, &source->sizes, error)
                           : declared_shape(source->port, &source->sizes, error);
    }
    shape wanted = {0};
    if (asked.shape) {
        shape_range sizes;
        TRY(shape_range_parse(asked.shape, &sizes, error));
        if (!shape_range_is_fixed(&sizes, &wanted)) {
            return FAIL(error, EBB_ERROR_ARGUMENT, "a file has one shape, so it takes no range");
        }
    }
    return read_file(asked.path, source->port, asked.shape ? &wanted : NULL, how, &source->file,
                     error);
}

ebb_status inputs_read(const command_line *line, const ebb_model *model, workload *out_load,
                       ebb_error *error) {
    *out_load = (workload){.seed = (uint64_t)flag_number(line, &flags[SEED], 0)};
    recipe how = {0};
    TRY(parse_channel_values(line, &flags[MEAN], &how.scaling.mean, error));
    TRY(parse_channel_values(line, &flags[DEVIATION], &how.scaling.deviation, error));

    const size_t count = ebb_model_input_count(model);
    request *requests = calloc(count + 1, sizeof *requests);
    out_load->sources = calloc(count + 1, sizeof *out_load->sources);
    if (!requests || !out_load->sources) {
        free(requests);
        return OUT_OF_MEMORY(error);
    }
    out_load->input_count = count;
    ebb_status status = collect_requests(line, model, requests, error);
    for (size_t i = 0; status == EBB_OK && i < count; i++) {
        const ebb_port_info *port = ebb_model_input_at(model, i);
        out_load->sources[i].port = port;
        status = read_source(requests[i], &how, &out_load->sources[i], error);
        if (status != EBB_OK) {
            error_prefix(error, "input '%s'", port->name);
        }
    }
    free(requests);
    if (status == EBB_OK && !how.met_image &&
        (how.scaling.mean.count || how.scaling.deviation.count)) {
        print_message("warning", "--mean and --std apply only to images, and no input is one");
    }
    return status == EBB_OK ? workload_number(out_load, error) : status;
}
