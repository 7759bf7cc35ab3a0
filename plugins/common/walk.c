#include "plugins/common/walk.h"

#include "plugins/common/strides.h"

static void order_axes(ebb_walk *walk) {
    int32_t kept = 0;
    for (int32_t i = 0; i < walk->rank; i++) {
        ebb_walk_axis axis = walk->axes[i];
        if (axis.size == 1) {
            continue;
        }
        int32_t place = kept++;
        for (; place > 0 && walk->axes[place - 1].to > axis.to; place--) {
            walk->axes[place] = walk->axes[place - 1];
        }
        walk->axes[place] = axis;
    }
    walk->rank = kept;
}

void ebb_walk_simplify(ebb_walk *walk) {
    order_axes(walk);
    if (walk->rank == 0) {
        ebb_walk_add(walk, 1, 1, 1);
    }
    int32_t last = 0;
    for (int32_t i = 1; i < walk->rank; i++) {
        ebb_walk_axis *inner = &walk->axes[last];
        ebb_walk_axis outer = walk->axes[i];
        if (outer.to == inner->to * inner->size && outer.from == inner->from * inner->size) {
            inner->size *= outer.size;
        } else {
            walk->axes[++last] = outer;
        }
    }
    walk->rank = last + 1;
}

void ebb_walk_broadcast(const ebb_operand *to, const ebb_operand *from, ebb_walk *out_walk) {
    int64_t to_strides[EBB_MAX_RANK];
    int64_t from_strides[EBB_MAX_RANK];
    ebb_strides(to, to_strides);
    ebb_broadcast_strides(from, to->rank, from_strides);
    out_walk->rank = 0;
    for (int32_t axis = to->rank - 1; axis >= 0; axis--) {
        ebb_walk_add(out_walk, to->dims[axis], to_strides[axis], from_strides[axis]);
    }
    ebb_walk_simplify(out_walk);
}

int64_t ebb_walk_elements(const ebb_walk *walk) {
    int64_t count = 1;
    for (int32_t i = 0; i < walk->rank; i++) {
        count *= walk->axes[i].size;
    }
    return count;
}

void ebb_cursor_seek(const ebb_walk *walk, int64_t position, ebb_cursor *out_cursor) {
    out_cursor->to = 0;
    out_cursor->from = 0;
    for (int32_t i = 0; i < walk->rank; i++) {
        const ebb_walk_axis *axis = &walk->axes[i];
        out_cursor->index[i] = position % axis->size;
        out_cursor->to += out_cursor->index[i] * axis->to;
        out_cursor->from += out_cursor->index[i] * axis->from;
        position /= axis->size;
    }
}
