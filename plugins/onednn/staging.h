/* Copies between a channels-last image and a lane's buffer, for what a primitive cannot read or
 * write where it lies: it takes only dense tensors. */
#ifndef EBB_PLUGINS_ONEDNN_STAGING_H
#define EBB_PLUGINS_ONEDNN_STAGING_H

#include "plugins/onednn/recipe.h"

/* On each axis, position j of the buffer is position origin + j * step of the image. */
typedef struct onednn_box {
    int64_t counts[ONEDNN_AXES]; /* the buffer's dims */
    int64_t origins[ONEDNN_AXES];
    int64_t steps[ONEDNN_AXES];
    int64_t extents[ONEDNN_AXES]; /* the image's dims */
    int64_t buffer_channels;
    int64_t image_channels;
    int64_t copied_channels;
} onednn_box;

/* Whether every position of the buffer is in the image. */
bool onednn_box_is_inside(const onednn_box *box);

/* These skip the positions that are outside the image. */
void onednn_gather(const onednn_box *box, const float *image, float *buffer);
void onednn_scatter(const onednn_box *box, const float *buffer, float *image);

#endif
