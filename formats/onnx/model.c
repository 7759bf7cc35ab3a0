/* The importer's entry points, and the ModelProto around the graph. */
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>

#include "formats/file.h"
#include "formats/onnx/build.h"
#include "formats/onnx/layouts.h"
#include "formats/onnx/onnx.h"
#include "formats/onnx/structure.h"
#include "formats/onnx/tensor.h"

static const ebb_pb_layout model_layout = {"ModelProto",
                                           {[MODEL_IR_VERSION] = EBB_PB_VARINT,
                                            [MODEL_PRODUCER_NAME] = EBB_PB_BYTES,
                                            [MODEL_PRODUCER_VERSION] = EBB_PB_BYTES,
                                            [MODEL_DOMAIN] = EBB_PB_BYTES,
                                            [MODEL_VERSION] = EBB_PB_VARINT,
                                            [MODEL_DOC_STRING] = EBB_PB_BYTES,
                                            [MODEL_GRAPH] = EBB_PB_MESSAGE,
                                            [MODEL_OPSET] = EBB_PB_BYTES,
                                            [MODEL_METADATA] = EBB_PB_BYTES,
                                            [MODEL_FUNCTION] = EBB_PB_BYTES}};

static const char *const metadata_keys[] = {
    [MODEL_IR_VERSION] = "onnx.ir_version",
    [MODEL_PRODUCER_NAME] = "onnx.producer_name",
    [MODEL_PRODUCER_VERSION] = "onnx.producer_version",
    [MODEL_DOMAIN] = "onnx.domain",
    [MODEL_VERSION] = "onnx.model_version",
    [MODEL_DOC_STRING] = "onnx.doc_string",
};

enum { OPSET_DOMAIN = 1, OPSET_VERSION = 2 };
static const ebb_pb_layout opset_layout = {
    "OperatorSetIdProto", {[OPSET_DOMAIN] = EBB_PB_BYTES, [OPSET_VERSION] = EBB_PB_VARINT}};

enum { ENTRY_KEY = 1, ENTRY_VALUE = 2 };
static const ebb_pb_layout entry_layout = {
    "StringStringEntryProto", {[ENTRY_KEY] = EBB_PB_BYTES, [ENTRY_VALUE] = EBB_PB_BYTES}};

ebb_status ebb_onnx_read_entry(ebb_bytes entry, ebb_bytes *out_key, ebb_bytes *out_value,
                               ebb_error *error) {
    ebb_pb_message message;
    EBB_TRY(ebb_pb_scan(entry, &entry_layout, &message, error));
    *out_key = message.fields[ENTRY_KEY].bytes;
    *out_value = message.fields[ENTRY_VALUE].bytes;
    return EBB_OK;
}

/* ---- Metadata ---- */

static ebb_status add_entry(ebb_onnx_importer *importer, ebb_bytes key, ebb_bytes value) {
    const char *key_text = ebb_onnx_string(importer, &importer->scratch, key);
    const char *value_text = key_text ? ebb_onnx_string(importer, &importer->scratch, value) : NULL;
    return value_text
               ? ebb_module_add_metadata(importer->module, key_text, value_text, importer->error)
               : EBB_ERROR_MEMORY;
}

static ebb_status add_text(ebb_onnx_importer *importer, const char *key, ebb_bytes text) {
    return text.size ? add_entry(importer, ebb_bytes_of(key), text) : EBB_OK;
}

static ebb_status add_number(ebb_onnx_importer *importer, const char *key, int64_t number) {
    char digits[24];
    snprintf(digits, sizeof digits, "%" PRId64, number);
    return ebb_module_add_metadata(importer->module, key, digits, importer->error);
}

static ebb_status read_metadata(ebb_onnx_importer *importer, const ebb_pb_message *model,
                                const ebb_onnx_graph *graph) {
    for (size_t number = MODEL_IR_VERSION; number < EBB_COUNT_OF(metadata_keys); number++) {
        const ebb_pb_field *field = &model->fields[number];
        if (model_layout.kinds[number] == EBB_PB_BYTES) {
            EBB_TRY(add_text(importer, metadata_keys[number], field->bytes));
        } else if (field->count) {
            EBB_TRY(add_number(importer, metadata_keys[number], (int64_t)field->number));
        }
    }
    if (importer->opset) {
        EBB_TRY(add_number(importer, "onnx.opset", importer->opset));
    }
    EBB_TRY(add_text(importer, "onnx.graph_name", graph->name));
    EBB_TRY(add_text(importer, "onnx.graph_doc_string", graph->doc_string));

    ebb_pb_cursor entries = ebb_pb_each(model, MODEL_METADATA);
    for (ebb_bytes entry; ebb_pb_next(&entries, &entry);) {
        ebb_bytes key;
        ebb_bytes value;
        EBB_TRY(ebb_onnx_read_entry(entry, &key, &value, importer->error));
        EBB_TRY(add_entry(importer, key, value));
    }
    return EBB_OK;
}

/* ---- The model ---- */

/* Says what is wrong with a file that is no ModelProto with a graph. */
static ebb_status explain_bad_file(const ebb_pb_message *model, bool scanned, ebb_error *error) {
    if (model->bytes.size == 0) {
        return EBB_FAIL(error, EBB_ERROR_MODEL, "the model is empty (0 bytes)");
    }
    /* Writers put the IR version first, and no other common format starts that way. */
    const bool starts_well = model->bytes.data[0] == MODEL_IR_VERSION << 3;
    const char *description = ebb_file_describe(model->bytes);
    if (starts_well && (scanned || model->cut_short)) {
        return EBB_FAIL(error, EBB_ERROR_MODEL,
                        "the model is truncated: it ends after %zu bytes, %s; download or copy it "
                        "again",
                        model->bytes.size, scanned ? "with no graph" : "in the middle of a field");
    }
    if (model->fields[MODEL_GRAPH].count && starts_well) {
        return EBB_ERROR_MODEL; /* the scan has said where it is damaged */
    }
    if (description) {
        return EBB_FAIL(error, EBB_ERROR_MODEL, "it is not an ONNX model but %s", description);
    }
    return EBB_FAIL(error, EBB_ERROR_MODEL, "it is not an ONNX model, or is damaged");
}

ebb_status ebb_onnx_read_opset(ebb_pb_cursor imports, int64_t *opset, ebb_error *error) {
    for (ebb_bytes bytes; ebb_pb_next(&imports, &bytes);) {
        ebb_pb_message import;
        EBB_TRY(ebb_pb_scan(bytes, &opset_layout, &import, error));
        const int64_t version = (int64_t)import.fields[OPSET_VERSION].number;
        /* If a domain is listed twice, ONNX binds to the higher version. */
        if (!ebb_onnx_domain(import.fields[OPSET_DOMAIN].bytes).size && version > *opset) {
            *opset = version;
        }
    }
    if (*opset > EBB_ONNX_NEWEST_OPSET) {
        return EBB_FAIL(error, EBB_ERROR_UNSUPPORTED,
                        "the model uses opset %" PRId64 ", and the newest supported is %d", *opset,
                        EBB_ONNX_NEWEST_OPSET);
    }
    return EBB_OK;
}

static ebb_status read_model(ebb_onnx_importer *importer) {
    ebb_pb_message model;
    const bool scanned =
        ebb_pb_scan(importer->model, &model_layout, &model, importer->error) == EBB_OK;
    if (!scanned || !model.fields[MODEL_GRAPH].count) {
        return explain_bad_file(&model, scanned, importer->error);
    }
    const uint64_t ir_version = model.fields[MODEL_IR_VERSION].number;
    importer->opset = ir_version == 1 || ir_version == 2; /* opsets came with version 3 */
    EBB_TRY(
        ebb_onnx_read_opset(ebb_pb_each(&model, MODEL_OPSET), &importer->opset, importer->error));
    const ebb_bytes graph = model.fields[MODEL_GRAPH].bytes;
    ebb_onnx_graph outline;
    EBB_TRY(ebb_onnx_read_functions(importer, ebb_pb_each(&model, MODEL_FUNCTION), graph));
    EBB_TRY(ebb_onnx_read_outline(importer, graph, &outline));
    EBB_TRY(ebb_onnx_report_unsupported(importer));
    EBB_TRY(read_metadata(importer, &model, &outline));
    return ebb_onnx_build(importer, &outline);
}

/* ---- Entry points ---- */

/* The caller frees the scratch region. */
static void start(ebb_onnx_importer *importer, ebb_module *module, ebb_bytes bytes,
                  ebb_error *error) {
    const ebb_table empty = {.region = &importer->scratch};
    *importer = (ebb_onnx_importer){.module = module,
                                    .error = error,
                                    .model = bytes,
                                    .scratch.tag = module->region.tag,
                                    .names = empty,
                                    .domains = empty,
                                    .ops = empty,
                                    .functions = empty,
                                    .shared_tensors = empty,
                                    .data_files = empty};
}

static ebb_status import_copy(ebb_module *module, ebb_bytes bytes, const char *path,
                              ebb_error *error) {
    ebb_onnx_importer importer;
    start(&importer, module, bytes, error);
    importer.in_file = true;
    /* The folder of the path as given: if the model is a link, its data lies beside the link. */
    char *copy = ebb_region_string(&importer.scratch, path, error);
    importer.data_dir = copy ? dirname(copy) : NULL; // NOLINT(concurrency-mt-unsafe): edits `copy`
    const ebb_status status = copy ? read_model(&importer) : EBB_ERROR_MEMORY;
    ebb_region_free(&importer.scratch);
    return status;
}

ebb_status ebb_onnx_import_file(ebb_module *module, const char *path, ebb_error *error) {
    uint64_t size = 0;
    EBB_TRY(ebb_file_open(path, &module->file, &size, error));
    if (size == 0) {
        return EBB_FAIL(error, EBB_ERROR_MODEL, "the file is empty");
    }
    ebb_onnx_structure structure;
    ebb_status status = ebb_onnx_structure_read(&structure, module, size, error);
    if (status == EBB_OK) {
        status = import_copy(module, (ebb_bytes){structure.data, size}, path, error);
    }
    ebb_onnx_structure_release(&structure);
    return status;
}

ebb_status ebb_onnx_import_bytes(ebb_module *module, const void *bytes, size_t size,
                                 const char *data_dir, ebb_error *error) {
    ebb_onnx_importer importer;
    start(&importer, module, (ebb_bytes){bytes, size}, error);
    importer.data_dir = data_dir;
    const ebb_status status = read_model(&importer);
    ebb_region_free(&importer.scratch);
    return status;
}

ebb_status ebb_onnx_import_tensor(ebb_module *module, const void *bytes, size_t size,
                                  ebb_value **out_constant, ebb_error *error) {
    ebb_onnx_importer importer;
    start(&importer, module, (ebb_bytes){bytes, size}, error);
    const ebb_status status =
        ebb_onnx_read_tensor(&importer, importer.model, (ebb_bytes){0}, out_constant);
    ebb_region_free(&importer.scratch);
    return status;
}
