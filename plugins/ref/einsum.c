/* Einsum by its definition, in the wide types: each output is a sum of products. That costs the
 * product of all the labels' sizes; the pass lower-einsum is what makes it fast. */
#include "plugins/ref/formulas.h"
#include "plugins/ref/parallel.h"

/* A label is a letter or, for an axis of an ellipsis, the number of those after it. */
enum { LABELS = 'z' + 1 };
enum { MOST_INPUTS = 64 }; /* the shape rule refuses more */

typedef struct contraction {
    const ebb_step *step;
    ebb_dtype dtype;
    char labels[MOST_INPUTS][EBB_MAX_RANK];
    int64_t sizes[LABELS];   /* 1 for a label that is not used */
    char kept[EBB_MAX_RANK]; /* the output's labels */
    char summed[LABELS];     /* the others that have more than one position, the longest first */
    int summed_count;
} contraction;

/* Gives a label to each of `rank` axes, and returns the end of the term. */
static const char *read_term(const char *text, int32_t rank, char *out_labels) {
    const char *end = text + strcspn(text, ",-");
    int32_t unnamed = rank;
    for (const char *at = text; at < end; at++) {
        unnamed -= *at >= 'A';
    }
    for (; text < end; text++) {
        if (*text >= 'A') {
            *out_labels++ = *text;
        }
        while (*text == '.' && unnamed > 0) {
            *out_labels++ = (char)--unnamed;
        }
    }
    return end;
}

/* The ellipsis, then in order each letter that is used once. */
static void imply_output(const char *equation, int32_t rank, char *out_labels) {
    char text[LABELS] = "...";
    for (int letter = 'A', length = 3; letter < LABELS; letter++) {
        const char *first = strchr(equation, letter);
        if (first && !strchr(first + 1, letter)) {
            text[length++] = (char)letter;
        }
    }
    read_term(text, rank, out_labels);
}

static void list_summed(contraction *job) {
    for (int label = 0; label < LABELS; label++) {
        if (job->sizes[label] != 1 && !memchr(job->kept, label, job->step->outputs[0]->rank)) {
            bool longest = job->sizes[label] > job->sizes[(int)job->summed[0]];
            job->summed[job->summed_count] = job->summed[0];
            job->summed[longest ? 0 : job->summed_count] = (char)label;
            job->summed_count++;
        }
    }
}

static void describe(const ebb_step *step, contraction *job) {
    *job = (contraction){.step = step, .dtype = ref_wide_type(step->outputs[0]->dtype)};
    for (int label = 0; label < LABELS; label++) {
        job->sizes[label] = 1;
    }
    const char *equation = ebb_op_string(step->op, "equation");
    const char *text = equation;
    for (uint32_t i = 0; i < step->input_count; i++) {
        const ebb_operand *input = step->inputs[i];
        text = read_term(text + (i > 0), input->rank, job->labels[i]);
        for (int32_t axis = 0; axis < input->rank; axis++) {
            int64_t *size = &job->sizes[(int)job->labels[i][axis]];
            *size = *size == 1 ? input->dims[axis] : *size;
        }
    }
    if (*text) {
        read_term(text + strlen("->"), step->outputs[0]->rank, job->kept);
    } else {
        imply_output(equation, step->outputs[0]->rank, job->kept);
    }
    list_summed(job);
}

/* An input's elements from a position of every label on, along the label `along`. */
static ref_span factors_at(const contraction *job, uint32_t index, const int64_t *position,
                           int along) {
    const ebb_operand *input = job->step->inputs[index];
    int64_t strides[EBB_MAX_RANK];
    ebb_broadcast_strides(input, input->rank, strides);
    int64_t offset = 0;
    int64_t stride = 0;
    for (int32_t axis = 0; axis < input->rank; axis++) {
        int label = (unsigned char)job->labels[index][axis];
        offset += position[label] * strides[axis];
        stride += label == along ? strides[axis] : 0;
    }
    return ref_span_of(input, offset, stride);
}

/* Adds to `total` the products at `count` positions of the first summed label. */
static void add_products(const contraction *job, const int64_t *position, int64_t count,
                         void *total) {
    ref_buffer products;
    ref_buffer factors;
    ref_fill(ref_dense(&products, job->dtype), 1, count);
    for (uint32_t i = 0; i < job->step->input_count; i++) {
        ref_convert(ref_dense(&factors, job->dtype), factors_at(job, i, position, job->summed[0]),
                    count);
        ref_update(&ref_multiply, job->dtype, &products, &factors, count);
    }
    for (int64_t left = count; left > 1; left -= left / 2) {
        ref_update(&ref_add, job->dtype, &products, &products.bits[left - left / 2], left / 2);
    }
    ref_update(&ref_add, job->dtype, total, &products, 1);
}

/* Moves the summed labels on, the first by `count`. False once they are all back at 0. */
static bool advance(const contraction *job, int64_t *position, int64_t count) {
    for (int i = 0; i < job->summed_count; i++, count = 1) {
        int label = (unsigned char)job->summed[i];
        position[label] += count;
        if (position[label] < job->sizes[label]) {
            return true;
        }
        position[label] = 0;
    }
    return false;
}

static void compute_outputs(void *argument, int64_t begin, int64_t end) {
    const contraction *job = argument;
    const ebb_operand *output = job->step->outputs[0];
    const int along = (unsigned char)job->summed[0];
    int64_t position[LABELS] = {0};
    for (int64_t element = begin; element < end; element++) {
        for (int64_t axis = output->rank - 1, rest = element; axis >= 0;
             rest /= output->dims[axis--]) {
            position[(int)job->kept[axis]] = rest % output->dims[axis];
        }
        ref_element total = {0};
        int64_t count = 0;
        do {
            count = job->summed_count ? ebb_min(REF_BLOCK, job->sizes[along] - position[along]) : 1;
            add_products(job, position, count, &total);
        } while (advance(job, position, count));
        ref_convert(ref_span_of(output, element, 1), ref_dense(&total, job->dtype), 1);
    }
}

static ebb_status run_einsum(const ebb_step *step, ebb_error *error) {
    const double most_terms = 0x1p47; /* as many as the largest tensor has elements */
    const int64_t outputs = ebb_operand_elements(step->outputs[0]);
    contraction job;
    describe(step, &job);
    double terms = 1;
    for (int i = 0; i < job.summed_count; i++) {
        int64_t size = job.sizes[(int)job.summed[i]];
        if (size == 0) {
            ref_fill(ref_span_of(step->outputs[0], 0, 1), 0, outputs);
            return EBB_OK;
        }
        terms *= (double)size;
    }
    if (terms * (double)outputs > most_terms) {
        return step->host->fail(error, EBB_ERROR_INPUT, "it has %g terms, and the limit is %g",
                                terms * (double)outputs, most_terms);
    }
    ref_parallel(step, outputs, (int64_t)terms * step->input_count, compute_outputs, &job);
    return EBB_OK;
}

const ebb_kernel ref_einsum_kernels[] = {
    {.op = "Einsum", .run = run_einsum},
    {0},
};
