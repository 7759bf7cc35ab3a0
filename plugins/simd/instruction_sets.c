/* Asks the CPU directly, since the compiler's own way keeps the answer in a writable global. */
#include "plugins/simd/simd.h"

#if defined(__x86_64__)
#include <cpuid.h>

static bool has_all(uint32_t bits, uint32_t wanted) {
    return (bits & wanted) == wanted;
}

const simd_routines *simd_widest_routines(void) {
    enum { SAVES_YMM = 0x06, SAVES_ZMM = 0xE6 };
    uint32_t a = 0;
    uint32_t b = 0;
    uint32_t c = 0;
    uint32_t d = 0;
    if (!__get_cpuid(1, &a, &b, &c, &d) || !has_all(c, bit_OSXSAVE | bit_AVX | bit_FMA) ||
        !__get_cpuid_count(7, 0, &a, &b, &c, &d)) {
        return &simd_routines_portable;
    }
    uint32_t saved = 0; /* the registers that the operating system keeps for a thread */
    __asm__ volatile("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
    if (!has_all(saved, SAVES_YMM) || !has_all(b, bit_AVX2)) {
        return &simd_routines_portable;
    }
    return has_all(saved, SAVES_ZMM) && has_all(b, bit_AVX512F | bit_AVX512DQ | bit_AVX512VL)
               ? &simd_routines_avx512
               : &simd_routines_avx2;
}
#else
const simd_routines *simd_widest_routines(void) {
    return &simd_routines_portable;
}
#endif
