/* The importer's entry points. */
#include <inttypes.h>
#include <stdio.h>

#include "formats/file.h"
#include "formats/paddle/files.h"
#include "formats/paddle/paddle.h"
#include "formats/paddle/weights.h"

#define MOST_GRAPH_BYTES ((uint64_t)1 << 30)

bool ebb_paddle_recognises(const ebb_model_source *source) {
    return (source->path ? pd_content_at(source->path) : pd_content_of(source->bytes)) != PD_OTHER;
}

static ebb_status check_size(const pd_program *program, uint64_t size) {
    return pd_check_count(program, size, MOST_GRAPH_BYTES, "bytes in the graph");
}

static ebb_status read_file(const pd_program *program, ebb_module *module, const char *path,
                            ebb_bytes *out_bytes) {
    uint64_t size = 0;
    EBB_TRY(ebb_file_open(path, &module->file, &size, program->error));
    EBB_TRY(check_size(program, size));
    uint8_t *data = pd_allocate(program, size, 1);
    *out_bytes = (ebb_bytes){data, size};
    return data ? ebb_module_read_file(module, 0, data, size, program->error) : EBB_ERROR_MEMORY;
}

static ebb_status read_graph(pd_program *program, ebb_bytes graph) {
    EBB_TRY(check_size(program, graph.size));
    const pd_content content = pd_content_of(graph);
    if (content != PD_LEGACY && content != PD_JSON) {
        const char *description = content == PD_WEIGHTS ? "its weights" : ebb_file_describe(graph);
        return EBB_FAIL(program->error, EBB_ERROR_MODEL, "it is not a Paddle model's graph%s%s",
                        description ? " but " : "", description ? description : "");
    }
    EBB_TRY(content == PD_LEGACY ? pd_read_legacy(program, graph)
                                 : pd_read_pir(program, pd_skip_byte_order_mark(graph)));
    if (program->outputs.count == 0) {
        return EBB_FAIL(program->error, EBB_ERROR_MODEL,
                        "the graph has no outputs; export it with paddle.jit.save or "
                        "paddle.static.save_inference_model");
    }
    EBB_TRY(pd_report_unsupported(program));
    return pd_find_live(program);
}

static ebb_status read_from_path(pd_program *program, ebb_module *module,
                                 const ebb_model_source *source) {
    ebb_error *error = program->error;
    const pd_content content = pd_content_at(source->path);
    const char *path = pd_find_graph(source->path, content, program->region, error);
    if (!path) {
        return error->status;
    }
    ebb_bytes graph = {0};
    ebb_status status = read_file(program, module, path, &graph);
    status = status == EBB_OK ? read_graph(program, graph) : status;
    if (status != EBB_OK) {
        if (path != source->path) {
            ebb_error_prefix(error, "%.160s", pd_file_name(path));
        }
        return status;
    }
    const char *weights = source->weights_path;
    if (!weights) {
        weights =
            content == PD_WEIGHTS ? source->path : pd_find_weights(path, program->region, error);
    }
    return weights ? pd_weights_from_path(program, module, weights) : error->status;
}

static ebb_status read_from_bytes(pd_program *program, ebb_module *module,
                                  const ebb_model_source *source) {
    EBB_TRY(read_graph(program, source->bytes));
    if (!source->weights.data && source->weights_path) {
        return pd_weights_from_path(program, module, source->weights_path);
    }
    if (!source->weights.data && program->weights) {
        return EBB_FAIL(program->error, EBB_ERROR_MODEL,
                        "it is a Paddle model's graph, and needs its weights: pass them too, or "
                        "set model.weights");
    }
    return pd_weights_from_bytes(program, module, source->weights);
}

static ebb_status add_metadata(const pd_program *program, ebb_module *module) {
    const int64_t version = program->version;
    ebb_text text;
    if (program->is_pir) {
        snprintf(text.text, sizeof text.text, "%" PRId64, version);
    } else {
        snprintf(text.text, sizeof text.text, "%" PRId64 ".%" PRId64 ".%" PRId64, version / 1000000,
                 version / 1000 % 1000, version % 1000);
    }
    EBB_TRY(ebb_module_add_metadata(module, "paddle.format", program->is_pir ? "pir" : "legacy",
                                    program->error));
    return version ? ebb_module_add_metadata(module, "paddle.version", text.text, program->error)
                   : EBB_OK;
}

ebb_status ebb_paddle_import(ebb_module *module, const ebb_model_source *source, ebb_error *error) {
    ebb_region scratch = {.tag = module->region.tag};
    pd_program program = {.region = &scratch, .error = error, .op_types.region = &scratch};
    ebb_status status = (source->path ? read_from_path : read_from_bytes)(&program, module, source);
    status = status == EBB_OK ? add_metadata(&program, module) : status;
    status = status == EBB_OK ? pd_build(&program, module) : status;
    ebb_region_free(&scratch);
    return status;
}
