/* Visits matching elements of a destination and a source, in runs that are as long as possible.
 * It serves broadcasting, transposing, slicing and changes of layout alike. */
#ifndef EBB_PLUGINS_COMMON_WALK_H
#define EBB_PLUGINS_COMMON_WALK_H

#include "ebb/plugin.h"

typedef struct ebb_walk_axis {
    int64_t size;
    int64_t to;   /* the destination's stride, in elements */
    int64_t from; /* the source's: 0 broadcasts, and a negative one goes backwards */
} ebb_walk_axis;

/* Add axes in any order, then simplify. */
typedef struct ebb_walk {
    int32_t rank;
    ebb_walk_axis axes[EBB_MAX_RANK];
} ebb_walk;

/* A place in a walk. A run is what is left of axis 0. */
typedef struct ebb_cursor {
    int64_t to; /* offsets, in elements */
    int64_t from;
    int64_t index[EBB_MAX_RANK];
} ebb_cursor;

static inline void ebb_walk_add(ebb_walk *walk, int64_t size, int64_t to, int64_t from) {
    walk->axes[walk->rank++] = (ebb_walk_axis){size, to, from};
}

/* Orders the axes as the destination stores them, innermost first, drops those of size 1, and
 * merges those that are one run on both sides. At least one axis is left. */
void ebb_walk_simplify(ebb_walk *walk);

/* The simplified walk that broadcasts `from` to the dims of `to`, each in its own layout. */
void ebb_walk_broadcast(const ebb_operand *to, const ebb_operand *from, ebb_walk *out_walk);

int64_t ebb_walk_elements(const ebb_walk *walk);

/* Goes to the element of that number, in a walk that is not empty. */
void ebb_cursor_seek(const ebb_walk *walk, int64_t position, ebb_cursor *out_cursor);

/* The length of the cursor's run, or `most` if that is less. */
static inline int64_t ebb_cursor_run(const ebb_walk *walk, const ebb_cursor *cursor, int64_t most) {
    int64_t left = walk->axes[0].size - cursor->index[0];
    return left < most ? left : most;
}

/* Moves on by `count` elements, which must not be more than the run. */
static inline void ebb_cursor_advance(const ebb_walk *walk, ebb_cursor *cursor, int64_t count) {
    for (int32_t i = 0; i < walk->rank; i++, count = 1) {
        const ebb_walk_axis *axis = &walk->axes[i];
        int64_t move = cursor->index[i] + count < axis->size ? count : -cursor->index[i];
        cursor->index[i] += move;
        cursor->to += move * axis->to;
        cursor->from += move * axis->from;
        if (move > 0) {
            return;
        }
    }
}

#endif
