/* Paddle inference models in, IR out. A model goes through these steps:
 *
 *   files.c              finds the graph and the weights
 *   legacy.c or pir.c    reads the graph as a program of blocks, ops and variables (program.h)
 *   liveness.c           marks what the outputs need
 *   weights.c            pairs the weights' records with the variables
 *   build.c              translates each op, by its row in ops.c */
#ifndef EBB_FORMATS_PADDLE_PADDLE_H
#define EBB_FORMATS_PADDLE_PADDLE_H

#include "formats/import.h"

/* Whether it is a folder, or starts as one of Paddle's files does. */
bool ebb_paddle_recognises(const ebb_model_source *source);

EBB_MUST_CHECK ebb_status ebb_paddle_import(ebb_module *module, const ebb_model_source *source,
                                            ebb_error *error);

#endif
