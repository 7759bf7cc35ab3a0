/* Copies where, on each axis, an output's index alone decides the input's: Gather, Pad, Tile and
 * nearest-neighbour Resize. */
#ifndef EBB_PLUGINS_REF_REMAP_H
#define EBB_PLUGINS_REF_REMAP_H

#include "plugins/ref/values.h"

enum { REF_NO_SOURCE = -1 };

typedef struct ref_mapping {
    const ebb_operand *output;
    const ebb_operand *input; /* of the same rank and type */
    uint32_t mapped_axes;     /* a bit for each axis whose indices differ */
    /* An index into the input, or REF_NO_SOURCE. Both count in the whole tensor, not in a tile. */
    int64_t (*source)(const void *rule, int32_t axis, int64_t index);
    const void *rule;
    ref_element filler; /* for outputs that have no source */
} ref_mapping;

void ref_remap(const ebb_step *step, const ref_mapping *mapping);

#endif
