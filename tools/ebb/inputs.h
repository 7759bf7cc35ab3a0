/* The flags that give a model its inputs. */
#ifndef EBB_TOOLS_INPUTS_H
#define EBB_TOOLS_INPUTS_H

#include "tools/ebb/flags.h"
#include "tools/ebb/ranges.h"

extern const flag_group input_flags;

/* Reads the files and the shapes. Release `out_load` whether or not this succeeds. */
EBB_MUST_CHECK ebb_status inputs_read(const command_line *line, const ebb_model *model,
                                      workload *out_load, ebb_error *error);

#endif
