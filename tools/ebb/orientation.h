/* Which way up a picture is to be seen. Cameras store the sensor's rows, and say this in EXIF. */
#ifndef EBB_TOOLS_ORIENTATION_H
#define EBB_TOOLS_ORIENTATION_H

#include "tools/ebb/files.h"

#define PNG_SIGNATURE "\x89PNG"

/* What makes the stored picture upright: the reversals, and then the exchange. */
typedef struct orientation {
    bool reverse_columns;
    bool reverse_rows;
    bool exchange_axes;
} orientation;

/* Of a PNG or JPEG file. Where it says nothing that can be read, the picture is upright already, as
 * in a viewer. */
orientation orientation_of(file_bytes file);

#endif
