/* Telling a Paddle model's files apart, and finding all of them from one. */
#ifndef EBB_FORMATS_PADDLE_FILES_H
#define EBB_FORMATS_PADDLE_FILES_H

#include "core/memory/region.h"
#include "formats/bytes.h"

/* A prefix is a path less its ending, as paddle.jit.save takes it. */
typedef enum pd_content {
    PD_OTHER,
    PD_FOLDER,
    PD_PREFIX,
    PD_LEGACY,
    PD_JSON,
    PD_WEIGHTS
} pd_content;

/* By its first bytes. */
pd_content pd_content_of(ebb_bytes bytes);
/* PD_OTHER if it cannot be read. */
pd_content pd_content_at(const char *path);

/* What editors put before JSON. */
ebb_bytes pd_skip_byte_order_mark(ebb_bytes bytes);

/* The part after its folder. */
const char *pd_file_name(const char *path);

/* These return a path in the region, or NULL with `error` filled in. */

/* The graph of the model that `path`, which has that content, is or is a part of. */
const char *pd_find_graph(const char *path, pd_content content, ebb_region *region,
                          ebb_error *error);
/* The file of all its weights if there is one, and otherwise the folder for a file of each. */
const char *pd_find_weights(const char *graph, ebb_region *region, ebb_error *error);

#endif
