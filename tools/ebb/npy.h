/* NumPy's .npy files. */
#ifndef EBB_TOOLS_NPY_H
#define EBB_TOOLS_NPY_H

#include "tools/ebb/files.h"

bool npy_recognize(file_bytes file);

/* Reads versions 1 to 3, in either byte order and either order of axes. */
EBB_MUST_CHECK ebb_status npy_parse(file_bytes file, ebb_tensor **out_tensor, ebb_error *error);

/* NumPy has no bfloat16, so that is written as float32. */
EBB_MUST_CHECK ebb_status npy_write(const char *path, const ebb_tensor *tensor, ebb_error *error);

#endif
