#include "formats/paddle/weights.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "formats/file.h"
#include "formats/paddle/files.h"
#include "formats/paddle/types.h"

enum { MOST_DESC_BYTES = 256, MOST_LOD_LEVELS = 16 };

/* The module's file is read, unless `memory` is set. */
typedef struct records {
    ebb_module *module;
    ebb_error *error;
    const uint8_t *memory;
    const char *path; /* for blobs, if the module's file will be another by then */
    uint64_t size;
    uint64_t offset;
} records;

/* Reads the next bytes, or only passes them if `destination` is NULL. */
static ebb_status take(records *self, void *destination, uint64_t bytes) {
    if (bytes > self->size - self->offset) {
        return EBB_FAIL(self->error, EBB_ERROR_MODEL,
                        "the weights end too soon, after %" PRIu64
                        " bytes: they are truncated, or are another model's",
                        self->size);
    }
    const uint64_t offset = self->offset;
    self->offset += bytes;
    if (destination && self->memory) {
        memcpy(destination, self->memory + offset, bytes);
        return EBB_OK;
    }
    return destination ? ebb_module_read_file(self->module, offset, destination, bytes, self->error)
                       : EBB_OK;
}

static ebb_status refuse_record(const records *self) {
    return EBB_FAIL(self->error, EBB_ERROR_MODEL, "the weights are damaged before byte %" PRIu64,
                    self->offset);
}

static ebb_status read_header(records *self, ebb_tensor *out_tensor) {
    uint32_t version = 0;
    uint64_t levels = 0;
    EBB_TRY(take(self, &version, sizeof version));
    EBB_TRY(take(self, &levels, sizeof levels));
    if (version != 0 || levels > MOST_LOD_LEVELS) {
        return refuse_record(self);
    }
    for (uint64_t bytes = 0; levels > 0; levels--) {
        EBB_TRY(take(self, &bytes, sizeof bytes));
        EBB_TRY(take(self, NULL, bytes));
    }
    uint32_t version_and_size[2] = {0};
    uint8_t desc[MOST_DESC_BYTES];
    EBB_TRY(take(self, version_and_size, sizeof version_and_size));
    if (version_and_size[0] != 0 || version_and_size[1] > sizeof desc) {
        return refuse_record(self);
    }
    EBB_TRY(take(self, desc, version_and_size[1]));
    return pd_read_tensor_desc((ebb_bytes){desc, version_and_size[1]}, &out_tensor->dtype,
                               &out_tensor->shape, self->error);
}

/* A scalar may be declared as a list of one, and a buffer with dims that vary or with none. */
static bool fits(const ebb_tensor *stored, const pd_type *declared) {
    const ebb_shape *shape = &declared->shape;
    bool same = shape->rank == stored->shape.rank;
    for (int32_t axis = 0; same && axis < shape->rank; axis++) {
        same = shape->dims[axis] < 0 || shape->dims[axis] == stored->shape.dims[axis];
    }
    return stored->dtype == declared->dtype &&
           (same || shape->rank < 0 ||
            (shape->rank + stored->shape.rank == 1 && ebb_shape_elements(&stored->shape) <= 1 &&
             ebb_shape_elements(shape) <= 1));
}

static ebb_status read_record(records *self, pd_variable *weight) {
    ebb_tensor stored = {0};
    EBB_TRY(read_header(self, &stored));
    if (!stored.dtype) {
        return EBB_FAIL(self->error, EBB_ERROR_UNSUPPORTED, "its element type is not supported");
    }
    if (!fits(&stored, &weight->type)) {
        return EBB_FAIL(
            self->error, EBB_ERROR_MODEL,
            "the graph has %s %s and the weights have %s %s, so the two are not of one model",
            ebb_dtype_name(weight->type.dtype), ebb_shape_text(&weight->type.shape).text,
            ebb_dtype_name(stored.dtype), ebb_shape_text(&stored.shape).text);
    }
    EBB_TRY(ebb_tensor_check_size(&stored, EBB_ERROR_MODEL, self->error));
    const ebb_blob blob = {self->memory ? self->memory + self->offset : NULL, self->path,
                           self->offset};
    EBB_TRY(take(self, NULL, ebb_tensor_size(&stored)));
    weight->weight = ebb_constant_create(self->module, weight->name, stored.dtype, &stored.shape,
                                         blob, self->error);
    return weight->weight ? EBB_OK : self->error->status;
}

/* Some other file may have been given, or fetched, in their place. */
static ebb_status check_start(records *self) {
    uint8_t head[512];
    const ebb_bytes start = {head, self->size < sizeof head ? self->size : sizeof head};
    EBB_TRY(take(self, head, start.size));
    self->offset = 0;
    const char *description = start.size && head[0] ? ebb_file_describe(start) : NULL;
    return description ? EBB_FAIL(self->error, EBB_ERROR_MODEL,
                                  "it is not a Paddle model's weights but %s", description)
                       : EBB_OK;
}

/* The source has these records and nothing else. PIR may name one weight more than once. */
static ebb_status read_records(records *self, pd_variable *const *weights, size_t count) {
    EBB_TRY(check_start(self));
    for (size_t i = 0; i < count; i++) {
        pd_variable *weight = weights[i];
        if (i > 0 && strcmp(weights[i - 1]->name, weight->name) == 0) {
            weight->weight = weights[i - 1]->weight;
            continue;
        }
        const ebb_status status = read_record(self, weight);
        if (status != EBB_OK) {
            ebb_error_prefix(self->error, "weight '%.160s'", weight->name);
            return status;
        }
    }
    if (self->offset != self->size) {
        return EBB_FAIL(
            self->error, EBB_ERROR_MODEL,
            "%" PRIu64
            " bytes are left after the graph's last weight, so the two are not of one model",
            self->size - self->offset);
    }
    return EBB_OK;
}

static ebb_status read_file(records source, const char *path, pd_variable *const *weights,
                            size_t count) {
    ebb_module *module = source.module;
    if (module->file >= 0) {
        close(module->file);
        module->file = -1;
    }
    ebb_status status = ebb_file_open(path, &module->file, &source.size, source.error);
    status = status == EBB_OK ? read_records(&source, weights, count) : status;
    if (status != EBB_OK) {
        ebb_error_prefix(source.error, "%.400s", path);
    }
    return status;
}

static ebb_status read_own_file(records source, const char *folder, pd_variable *weight) {
    if (ebb_path_may_leave_folder(weight->name)) {
        return EBB_FAIL(source.error, EBB_ERROR_MODEL,
                        "weight '%.160s' names a file outside the model's folder", weight->name);
    }
    const char *path =
        ebb_path_join(folder, weight->name, &source.module->load_region, source.error);
    if (!path) {
        return EBB_ERROR_MEMORY;
    }
    if (access(path, F_OK) != 0) {
        return EBB_FAIL(source.error, EBB_ERROR_MODEL,
                        "the weights are missing: there is no .pdiparams file of the graph's name, "
                        "and no file for '%.160s' alone; "
                        "if they are elsewhere, set model.weights",
                        weight->name);
    }
    source.path = path;
    return read_file(source, path, &weight, 1);
}

static int compare_names(const void *left, const void *right) {
    return strcmp((*(pd_variable *const *)left)->name, (*(pd_variable *const *)right)->name);
}

static pd_variable **sorted_weights(const pd_program *program) {
    pd_variable **weights = pd_allocate(program, program->weight_count, sizeof *weights);
    if (weights) {
        size_t count = 0;
        for (pd_variable *weight = program->weights; weight; weight = weight->next_weight) {
            weights[count++] = weight;
        }
        qsort((void *)weights, count, sizeof *weights, compare_names);
    }
    return weights;
}

ebb_status pd_weights_from_bytes(pd_program *program, ebb_module *module, ebb_bytes bytes) {
    records source = {module, program->error, bytes.data ? bytes.data : (const uint8_t *)"",
                      .size = bytes.size};
    pd_variable **weights = sorted_weights(program);
    return weights ? read_records(&source, weights, program->weight_count) : EBB_ERROR_MEMORY;
}

ebb_status pd_weights_from_path(pd_program *program, ebb_module *module, const char *path) {
    const records source = {.module = module, .error = program->error};
    pd_variable **weights = sorted_weights(program);
    if (!weights) {
        return EBB_ERROR_MEMORY;
    }
    if (pd_content_at(path) != PD_FOLDER) {
        return read_file(source, path, weights, program->weight_count);
    }
    for (size_t i = 0; i < program->weight_count; i++) {
        EBB_TRY(read_own_file(source, path, weights[i]));
    }
    return EBB_OK;
}
