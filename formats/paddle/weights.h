/* A Paddle model's weights are bare records, in the order of their names. Nothing but each one's
 * type and shape, and where the last ends, shows whether they belong to the graph. */
#ifndef EBB_FORMATS_PADDLE_WEIGHTS_H
#define EBB_FORMATS_PADDLE_WEIGHTS_H

#include "formats/paddle/program.h"

/* These give each weight of the program a constant, which points into the source. */
EBB_MUST_CHECK ebb_status pd_weights_from_bytes(pd_program *program, ebb_module *module,
                                                ebb_bytes bytes);
/* `path` is one file of all the records, or a folder with a file for each. */
EBB_MUST_CHECK ebb_status pd_weights_from_path(pd_program *program, ebb_module *module,
                                               const char *path);

#endif
