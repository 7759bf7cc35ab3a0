/* Embeds the fat binary, whose path the build gives as CUDA_IMAGE_FILE. */
#include "plugins/cuda/backend.h"

__asm__(".pushsection .rodata\n"
        ".balign 64\n"
        ".globl cuda_image\n"
        ".hidden cuda_image\n"
        "cuda_image:\n"
        ".incbin \"" CUDA_IMAGE_FILE "\"\n"
        ".popsection\n");
