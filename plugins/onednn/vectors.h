/* The plugin's own loops stand between oneDNN's products, and would take as long as those do if
 * they kept to the baseline's vectors. */
#ifndef EBB_PLUGINS_ONEDNN_VECTORS_H
#define EBB_PLUGINS_ONEDNN_VECTORS_H

#include <stdint.h>

/* Builds a static function for AVX2 too, and leaves the choice to the dynamic linker. Only with
 * GCC, and not under the thread sanitizer, whose hooks may not be bound when that choice is made.
 */
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__SANITIZE_THREAD__) &&                  \
    !defined(__clang__)
#define ONEDNN_WIDE_VECTORS __attribute__((target_clones("avx2", "default")))
#else
#define ONEDNN_WIDE_VECTORS
#endif

#endif
