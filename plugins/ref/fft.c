/* A length whose prime factors are small takes one of Stockham's passes for each. Any other is
 * turned by Bluestein's method into a convolution, which takes two transforms of a power of two. */
#include "plugins/ref/fft.h"

#include <math.h>
#include <string.h>

enum { LARGEST_RADIX = 31 };

struct ref_fft {
    int64_t length;
    int64_t size; /* that the passes work on: larger than `length` if there is a convolution */
    ref_complex *chirp;  /* exp(-i pi k^2 / length) */
    ref_complex *filter; /* the transform of the chirp's conjugate, divided by `size` */
    ref_complex roots[]; /* exp(-2 i pi k / size) */
};

static ref_complex add(ref_complex a, ref_complex b) {
    return (ref_complex){a.real + b.real, a.imaginary + b.imaginary};
}

static ref_complex subtract(ref_complex a, ref_complex b) {
    return (ref_complex){a.real - b.real, a.imaginary - b.imaginary};
}

static ref_complex multiply(ref_complex a, ref_complex b) {
    return (ref_complex){a.real * b.real - a.imaginary * b.imaginary,
                         a.real * b.imaginary + a.imaginary * b.real};
}

static ref_complex conjugate(ref_complex a) {
    return (ref_complex){a.real, -a.imaginary};
}

/* 1, turned clockwise by that fraction of a circle. */
static ref_complex turn(int64_t numerator, int64_t denominator) {
    double angle = -2 * M_PI * (double)numerator / (double)denominator;
    return (ref_complex){cos(angle), sin(angle)};
}

/* ---- Passes ---- */

/* The radix of the next pass, or 1 if there is none. */
static int64_t next_radix(int64_t remaining) {
    if (remaining % 4 == 0) {
        return 4;
    }
    for (int64_t radix = 2; radix <= LARGEST_RADIX; radix++) {
        if (remaining % radix == 0) {
            return radix;
        }
    }
    return 1;
}

static void transform_four(const ref_complex *in, int64_t stride, ref_complex *out) {
    ref_complex even_sum = add(in[0], in[2 * stride]);
    ref_complex even_difference = subtract(in[0], in[2 * stride]);
    ref_complex odd_sum = add(in[stride], in[3 * stride]);
    ref_complex odd_difference = subtract(in[stride], in[3 * stride]);
    ref_complex turned = {odd_difference.imaginary, -odd_difference.real};
    out[0] = add(even_sum, odd_sum);
    out[1] = add(even_difference, turned);
    out[2] = subtract(even_sum, odd_sum);
    out[3] = subtract(even_difference, turned);
}

/* By the definition. `stride` is size / radix, which is also how far apart its roots lie. */
static void transform_few(const ref_fft *fft, int64_t radix, const ref_complex *in, int64_t stride,
                          ref_complex *out) {
    for (int64_t bin = 0; bin < radix; bin++) {
        ref_complex sum = in[0];
        for (int64_t term = 1, power = 0; term < radix; term++) {
            power += power + bin < radix ? bin : bin - radix;
            sum = add(sum, multiply(in[term * stride], fft->roots[power * stride]));
        }
        out[bin] = sum;
    }
}

/* Splits each of `count` interleaved transforms into `radix` shorter ones. */
static void run_pass(const ref_fft *fft, int64_t radix, int64_t count, const ref_complex *from,
                     ref_complex *to) {
    int64_t stride = fft->size / radix;
    for (int64_t first = 0; first < stride; first += count) {
        for (int64_t i = 0; i < count; i++) {
            ref_complex bins[LARGEST_RADIX];
            if (radix == 4) {
                transform_four(&from[first + i], stride, bins);
            } else {
                transform_few(fft, radix, &from[first + i], stride, bins);
            }
            for (int64_t bin = 0; bin < radix; bin++) {
                to[first * radix + bin * count + i] = multiply(bins[bin], fft->roots[first * bin]);
            }
        }
    }
}

/* Goes to and fro between the two, and returns the one that has the result. */
static ref_complex *run_passes(const ref_fft *fft, ref_complex *values, ref_complex *spare) {
    for (int64_t count = 1; count < fft->size;) {
        int64_t radix = next_radix(fft->size / count);
        run_pass(fft, radix, count, values, spare);
        ref_complex *result = spare;
        spare = values;
        values = result;
        count *= radix;
    }
    return values;
}

ref_complex *ref_fft_run(const ref_fft *fft, ref_complex *buffer) {
    ref_complex *second_half = buffer + fft->size;
    if (fft->size == fft->length) {
        return run_passes(fft, buffer, second_half);
    }
    for (int64_t i = 0; i < fft->size; i++) {
        buffer[i] = i < fft->length ? multiply(buffer[i], fft->chirp[i]) : (ref_complex){0, 0};
    }
    /* Between two conjugations, a transform is an inverse one. */
    const ref_complex *spectrum = run_passes(fft, buffer, second_half);
    for (int64_t i = 0; i < fft->size; i++) {
        buffer[i] = conjugate(multiply(spectrum[i], fft->filter[i]));
    }
    ref_complex *result = run_passes(fft, buffer, second_half);
    for (int64_t i = 0; i < fft->length; i++) {
        result[i] = multiply(conjugate(result[i]), fft->chirp[i]);
    }
    return result;
}

/* ---- Tables ---- */

static int64_t size_for(int64_t length) {
    int64_t remaining = length;
    while (next_radix(remaining) > 1) {
        remaining /= next_radix(remaining);
    }
    if (remaining == 1) {
        return length;
    }
    int64_t size = 1;
    while (size < 2 * length - 1) {
        size *= 2;
    }
    return size;
}

uint64_t ref_fft_bytes(int64_t length) {
    int64_t size = size_for(length);
    return sizeof(ref_fft) + (size == length ? size : 3 * size) * sizeof(ref_complex);
}

uint64_t ref_fft_buffer_bytes(int64_t length) {
    return 2 * size_for(length) * sizeof(ref_complex);
}

/* Squares are kept within one circle, so that they neither overflow nor lose precision. */
static void write_chirp(ref_fft *fft) {
    for (int64_t i = 0, square = 0; i < fft->length; i++) {
        fft->chirp[i] = turn(square, 2 * fft->length);
        square = (square + 2 * i + 1) % (2 * fft->length);
    }
}

/* The filter's passes borrow the chirp's memory, so that is written twice. */
static void prepare_convolution(ref_fft *fft) {
    fft->filter = fft->roots + fft->size;
    fft->chirp = fft->filter + fft->size;
    write_chirp(fft);
    memset(fft->filter, 0, fft->size * sizeof *fft->filter);
    for (int64_t i = 0; i < fft->length; i++) {
        fft->filter[i] = fft->filter[(fft->size - i) % fft->size] = conjugate(fft->chirp[i]);
    }
    const ref_complex *spectrum = run_passes(fft, fft->filter, fft->chirp);
    for (int64_t i = 0; i < fft->size; i++) {
        fft->filter[i] = multiply(spectrum[i], (ref_complex){1 / (double)fft->size, 0});
    }
    write_chirp(fft);
}

void ref_fft_prepare(ref_fft *fft, int64_t length) {
    *fft = (ref_fft){.length = length, .size = size_for(length)};
    for (int64_t i = 0; i < fft->size; i++) {
        fft->roots[i] = turn(i, fft->size);
    }
    if (fft->size != length) {
        prepare_convolution(fft);
    }
}
