/* The weights that go with a Fourier transform: window functions, and the mel filter bank. */
#include <math.h>

#include "plugins/ref/values.h"

/* A window is a sum of cosines, which make none, one and two turns over its length. */
static const double hann[] = {0.5, -0.5, 0};
static const double hamming[] = {25.0 / 46, -21.0 / 46, 0};
static const double blackman[] = {0.42, -0.5, 0.08};

static ebb_status run_window(const ebb_step *step, ebb_error *error) {
    (void)error;
    const double *weights = step->kernel_data;
    const ebb_operand *output = step->outputs[0];
    int64_t period = output->dims[0] - (ebb_op_int(step->op, "periodic") ? 0 : 1);
    for (int64_t i = 0; i < output->dims[0]; i++) {
        double angle = 2 * M_PI * (double)i / (double)period;
        ref_fill(ref_span_of(output, i, 1),
                 weights[0] + weights[1] * cos(angle) + weights[2] * cos(2 * angle), 1);
    }
    return EBB_OK;
}

/* The bands' corners are evenly spaced in mels, and each is moved down to a bin of the spectrum. */
typedef struct mel_scale {
    double lowest;
    double step;
    double bins_per_hertz;
} mel_scale;

static double mels_of(double hertz) {
    return 2595 * log10(1 + hertz / 700);
}

static int64_t corner_bin(const mel_scale *scale, int64_t corner) {
    double mels = scale->lowest + (double)corner * scale->step;
    return (int64_t)(700 * (pow(10, mels / 2595) - 1) * scale->bins_per_hertz);
}

/* A triangle that rises from the band's own corner to 1 at the next, and falls to the one after. */
static void write_band(const mel_scale *scale, int64_t band, const ebb_operand *output) {
    int64_t left = corner_bin(scale, band);
    int64_t peak = corner_bin(scale, band + 1);
    int64_t right = corner_bin(scale, band + 2);
    for (int64_t bin = left; bin <= right && bin < output->dims[0]; bin++) {
        int64_t foot = bin < peak ? left : right;
        double weight = bin == peak ? 1 : fabs((double)(bin - foot) / (double)(peak - foot));
        ref_fill(ref_span_of(output, bin * output->dims[1] + band, 1), weight, 1);
    }
}

static ebb_status run_mel_matrix(const ebb_step *step, ebb_error *error) {
    const ebb_operand *output = step->outputs[0];
    double rate = ref_real_at(step->inputs[2], 0);
    double lower = ref_real_at(step->inputs[3], 0);
    double upper = ref_real_at(step->inputs[4], 0);
    if (!(rate > 0 && lower >= 0 && lower <= upper && upper <= rate / 2)) {
        return step->host->fail(error, EBB_ERROR_INPUT,
                                "the edges are %g and %g Hz, but must rise from 0 to half of the "
                                "sample rate, which is %g",
                                lower, upper, rate);
    }
    int64_t bands = output->dims[1];
    mel_scale scale = {.lowest = mels_of(lower),
                       .step = (mels_of(upper) - mels_of(lower)) / (double)(bands + 2),
                       .bins_per_hertz = (ref_real_at(step->inputs[1], 0) + 1) / rate};
    ref_fill(ref_span_of(output, 0, 1), 0, ebb_operand_elements(output));
    for (int64_t band = 0; band < bands; band++) {
        write_band(&scale, band, output);
    }
    return EBB_OK;
}

const ebb_kernel ref_fourier_weights_kernels[] = {
    {.op = "BlackmanWindow", .run = run_window, .data = blackman},
    {.op = "HammingWindow", .run = run_window, .data = hamming},
    {.op = "HannWindow", .run = run_window, .data = hann},
    {.op = "MelWeightMatrix", .run = run_mel_matrix},
    {0},
};
