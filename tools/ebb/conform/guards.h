/* Runs a step on copies of its operands and workspace, each between guard bytes on the kernel's own
 * device, and then looks at every byte. One step at a time. */
#ifndef EBB_TOOLS_CONFORM_GUARDS_H
#define EBB_TOOLS_CONFORM_GUARDS_H

#include "tools/ebb/conform/kernels.h"

/* Calls `output_shapes` if `out_shapes` is given, else `run`, whose outputs end up where `step` has
 * them. Fails if the kernel does, or breaks a rule. */
EBB_MUST_CHECK ebb_status guards_call(const watched_kernel *kernel, const ebb_step *step,
                                      ebb_result_shape *const *out_shapes, ebb_error *error);

/* Before the plugin closes: frees what is kept between steps. */
void guards_release(void);

#endif
