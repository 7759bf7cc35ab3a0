#include "plugins/onednn/staging.h"

#include "plugins/common/walk.h"
#include "plugins/onednn/plan.h"

/* The first of the buffer's positions that is at or after `position` of the image. */
static int64_t first_from(const onednn_box *box, int axis, int64_t position) {
    int64_t first = ebb_divide_up(position - box->origins[axis], box->steps[axis]);
    return ebb_min(ebb_max(first, 0), box->counts[axis]);
}

bool onednn_box_is_inside(const onednn_box *box) {
    for (int i = 0; i < ONEDNN_AXES; i++) {
        if (box->origins[i] < 0 || first_from(box, i, box->extents[i]) < box->counts[i]) {
            return false;
        }
    }
    return true;
}

static void copy_walk(const ebb_walk *walk, const float *from, float *to) {
    const ebb_walk_axis run = walk->axes[0];
    ebb_cursor cursor;
    ebb_cursor_seek(walk, 0, &cursor);
    for (int64_t left = ebb_walk_elements(walk); left > 0; left -= run.size) {
        if (run.from == 1 && run.to == 1) {
            memcpy(to + cursor.to, from + cursor.from, (size_t)run.size * sizeof *to);
        } else {
            for (int64_t i = 0; i < run.size; i++) {
                to[cursor.to + i * run.to] = from[cursor.from + i * run.from];
            }
        }
        ebb_cursor_advance(walk, &cursor, run.size);
    }
}

static void copy_box(const onednn_box *box, const float *from, float *to, bool to_image) {
    enum { BUFFER, IMAGE };
    int source = to_image ? BUFFER : IMAGE;
    int64_t pitches[] = {[BUFFER] = box->buffer_channels, [IMAGE] = box->image_channels};
    int64_t offsets[] = {0, 0};
    ebb_walk walk = {0};
    ebb_walk_add(&walk, box->copied_channels, 1, 1);
    for (int i = ONEDNN_WIDTH; i >= 0; i--) {
        int64_t first = first_from(box, i, 0);
        int64_t count = first_from(box, i, box->extents[i]) - first;
        if (count <= 0) {
            return;
        }
        int64_t strides[] = {[BUFFER] = pitches[BUFFER], [IMAGE] = pitches[IMAGE] * box->steps[i]};
        ebb_walk_add(&walk, count, strides[!source], strides[source]);
        offsets[BUFFER] += first * pitches[BUFFER];
        offsets[IMAGE] += (box->origins[i] + first * box->steps[i]) * pitches[IMAGE];
        pitches[BUFFER] *= box->counts[i];
        pitches[IMAGE] *= box->extents[i];
    }
    ebb_walk_simplify(&walk);
    copy_walk(&walk, from + offsets[source], to + offsets[!source]);
}

void onednn_gather(const onednn_box *box, const float *image, float *buffer) {
    copy_box(box, image, buffer, false);
}

void onednn_scatter(const onednn_box *box, const float *buffer, float *image) {
    copy_box(box, buffer, image, true);
}
