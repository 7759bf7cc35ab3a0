/* What every public function does first. */
#ifndef EBB_API_ENTRY_H
#define EBB_API_ENTRY_H

#include "core/base/status.h"
#include "ebb/ebb.h"

/* Callers may pass no error, but the code below always has one to fill in. */
#define EBB_ENSURE_ERROR(error)                                                                    \
    ebb_error unreported;                                                                          \
    (error) = (error) ? (error) : &unreported

/* Fails if a pointer argument is NULL. */
#define EBB_REQUIRE(pointer, error)                                                                \
    EBB_TRY((pointer) ? EBB_OK                                                                     \
                      : EBB_FAIL(error, EBB_ERROR_ARGUMENT, "%s: %s is NULL", __func__, #pointer))

#endif
