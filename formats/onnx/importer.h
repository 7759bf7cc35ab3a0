/* What the parts of the ONNX importer share. A model goes through two steps: its outline is read,
 * in which every name is resolved and the nodes are in order (outline.h); then the IR is built
 * from that, one translated node at a time (build.h, opsets.h). */
#ifndef EBB_FORMATS_ONNX_IMPORTER_H
#define EBB_FORMATS_ONNX_IMPORTER_H

#include "core/graph/graph.h"
#include "formats/protobuf.h"
#include "formats/table.h"

#define EBB_ONNX_NEWEST_OPSET 27

typedef struct ebb_onnx_importer {
    ebb_module *module;
    ebb_error *error;
    ebb_bytes model;
    bool in_file; /* `model` lacks the file's weights (structure.h), and goes before load ends */
    const char *data_dir; /* NULL if external data is refused */
    /* Of the default domain, in the graph or function at hand; 0 if the model declares none. */
    int64_t opset;
    size_t node_count;

    ebb_region scratch; /* freed at the end of import */
    ebb_table names;    /* owned by graphs, and by nodes for their captures */
    ebb_table domains;
    ebb_table ops; /* owned by domains, or in the default one by these: */
    char opsets[EBB_ONNX_NEWEST_OPSET + 1];
    ebb_table functions;
    ebb_table shared_tensors; /* those in functions, by their place in the model */
    ebb_table data_files;
    struct ebb_onnx_op *unsupported; /* the latest met */
} ebb_onnx_importer;

/* These two return NULL with the importer's error filled in. */

static inline void *ebb_onnx_scratch(ebb_onnx_importer *importer, size_t count, size_t size) {
    return ebb_region_allocate(&importer->scratch, count, size, importer->error);
}

static inline char *ebb_onnx_string(ebb_onnx_importer *importer, ebb_region *region,
                                    ebb_bytes bytes) {
    return ebb_region_copy(region, bytes.data, bytes.size, importer->error);
}

/* `depth` counts the bodies and calls around a list of nodes. */
static inline ebb_status ebb_onnx_check_depth(uint32_t depth, ebb_error *error) {
    return depth <= EBB_MAX_NESTING
               ? EBB_OK
               : EBB_FAIL(error, EBB_ERROR_UNSUPPORTED,
                          "bodies and function calls are nested more than %d deep",
                          EBB_MAX_NESTING);
}

/* Raises `*opset` to the default domain's version among these OperatorSetIdProtos. */
EBB_MUST_CHECK ebb_status ebb_onnx_read_opset(ebb_pb_cursor imports, int64_t *opset,
                                              ebb_error *error);

/* A StringStringEntryProto. */
EBB_MUST_CHECK ebb_status ebb_onnx_read_entry(ebb_bytes entry, ebb_bytes *out_key,
                                              ebb_bytes *out_value, ebb_error *error);

#endif
