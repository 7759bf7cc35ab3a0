/* A model of any format in, IR out. The format is told by content. The module comes initialised and
 * empty, and is left unverified. On failure, destroy it. */
#ifndef EBB_FORMATS_IMPORT_H
#define EBB_FORMATS_IMPORT_H

#include "core/graph/graph.h"
#include "formats/bytes.h"

typedef struct ebb_model_source {
    const char *path; /* or NULL, for `bytes` */
    ebb_bytes bytes;
    ebb_bytes weights;        /* a Paddle model's, if its `data` is not NULL */
    const char *weights_path; /* the setting model.weights, or NULL */
    const char *data_dir;     /* the setting model.data_dir, or NULL */
} ebb_model_source;

/* Constants point into the source's files and bytes. */
EBB_MUST_CHECK ebb_status ebb_import_model(ebb_module *module, const ebb_model_source *source,
                                           ebb_error *error);

#endif
