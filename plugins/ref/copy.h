/* Copies between operands along a walk, converting if their types differ. */
#ifndef EBB_PLUGINS_REF_COPY_H
#define EBB_PLUGINS_REF_COPY_H

#include "plugins/common/walk.h"
#include "plugins/ref/ref.h"

/* The walk starts at the two offsets. It need not be simplified, and may be empty. */
void ref_copy(const ebb_step *step, const ebb_walk *walk, const ebb_operand *to, int64_t to_offset,
              const ebb_operand *from, int64_t from_offset);

/* Fills `to`, in its own type and layout, with `from` broadcast to its dims. */
void ref_broadcast(const ebb_step *step, const ebb_operand *to, const ebb_operand *from);

#endif
