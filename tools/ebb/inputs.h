/* The flags that give a model its inputs. */
#ifndef EBB_TOOLS_INPUTS_H
#define EBB_TOOLS_INPUTS_H

#include "tools/ebb/flags.h"

extern const flag_group input_flags;

/* Fills `tensors`, which has a NULL entry for each input of the model. The caller releases the
 * entries, after a failure too. */
EBB_MUST_CHECK ebb_status inputs_create(const command_line *line, const ebb_model *model,
                                        ebb_tensor **tensors, ebb_error *error);

#endif
