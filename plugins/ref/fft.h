/* The forward Fourier transform of any length, in float64 and O(n log n). */
#ifndef EBB_PLUGINS_REF_FFT_H
#define EBB_PLUGINS_REF_FFT_H

#include <stdint.h>

typedef struct ref_complex {
    double real;
    double imaginary;
} ref_complex;

/* The tables for one length. Any number of threads may use them at once. */
typedef struct ref_fft ref_fft;

/* The sizes of the tables, and of a buffer for ref_fft_run. `length` is above 0. */
uint64_t ref_fft_bytes(int64_t length);
uint64_t ref_fft_buffer_bytes(int64_t length);

/* Fills in the tables, which must not be moved afterwards. */
void ref_fft_prepare(ref_fft *fft, int64_t length);

/* Transforms the numbers at the start of the buffer, and returns where in it the result is. */
ref_complex *ref_fft_run(const ref_fft *fft, ref_complex *buffer);

#endif
