/* Pictures as inputs. */
#ifndef EBB_TOOLS_IMAGE_H
#define EBB_TOOLS_IMAGE_H

#include "tools/ebb/elements.h"
#include "tools/ebb/files.h"

enum { MOST_CHANNELS = 4 };

/* None, one for all channels, or one for each. */
typedef struct channel_values {
    size_t count;
    double values[MOST_CHANNELS];
} channel_values;

/* A pixel from 0 to 1 becomes (pixel - mean) / deviation. */
typedef struct normalization {
    channel_values mean;
    channel_values deviation;
} normalization;

bool image_recognize(file_bytes file);

/* Decodes a picture to the type, layout and size of `port`, or to `wanted` if that is not NULL. */
EBB_MUST_CHECK ebb_status image_parse(file_bytes file, const ebb_port_info *port,
                                      const shape *wanted, const normalization *scaling,
                                      ebb_tensor **out_tensor, ebb_error *error);

#endif
