/* A plugin that adds one op, org.example.Sparsemax. Like softmax it turns each row, along the last
 * axis, into shares that add up to 1, but it gives small scores exactly 0. */
#include <ebb/plugin.h>
#include <math.h>

#define DOMAIN_NAME "org.example"
#define OP_NAME "Sparsemax"

/* Also called at load, where the rank or some dims may be unknown. The output inherits that. */
static ebb_status infer(const ebb_step *step, ebb_result_shape *const *out_shapes,
                        ebb_error *error) {
    const ebb_operand *input = step->inputs[0];
    if (input->dtype != EBB_FLOAT32 || input->rank == 0) {
        return step->host->fail(error, EBB_ERROR_INPUT, "needs float32 with at least one axis");
    }
    out_shapes[0]->dtype = input->dtype;
    out_shapes[0]->rank = input->rank;
    for (int32_t axis = 0; axis < input->rank; axis++) {
        out_shapes[0]->dims[axis] = input->dims[axis];
    }
    return EBB_OK;
}

/* Rows do not depend on each other, so Ebb may cut any axis but the last. */
static int32_t tile(const ebb_step *step, const ebb_tile_span *output,
                    ebb_tile_span *const *out_inputs) {
    out_inputs[0]->axis = output->axis;
    out_inputs[0]->begin = output->begin;
    out_inputs[0]->end = output->end;
    return output->axis != step->inputs[0]->rank - 1;
}

static int64_t row_length(const ebb_step *step) {
    return step->inputs[0]->dims[step->inputs[0]->rank - 1];
}

/* `run` may not allocate, so it asks here for a spare row for each thread. */
static ebb_status measure(const ebb_step *step, ebb_needs *out_needs, ebb_error *error) {
    (void)error;
    if (ebb_operand_elements(step->inputs[0]) > 0) {
        out_needs->least_workspace_bytes = step->worker_count * row_length(step) * sizeof(float);
    }
    return EBB_OK;
}

/* The threshold above which the scores, of which the largest is 0, add up to 1. Each round drops
 * the scores below it, and raises it to the excess of those that are left, shared among them. */
static double find_threshold(float *scores, int64_t count) {
    double threshold = -1;
    double former;
    do {
        double sum = 0;
        int64_t kept = 0;
        for (int64_t i = 0; i < count; i++) {
            if (scores[i] > threshold) {
                sum += scores[i];
                scores[kept++] = scores[i];
            }
        }
        count = kept;
        former = threshold;
        threshold = kept ? (sum - 1) / (double)kept : NAN;
    } while (threshold > former);
    return threshold;
}

/* A score of -infinity gets 0. A row with NaN or +infinity, or no finite score, becomes NaN. */
static void run_row(void *argument, int64_t row, uint32_t worker) {
    const ebb_step *step = argument;
    const int64_t length = row_length(step);
    const float *input = (const float *)step->inputs[0]->data + row * length;
    float *output = (float *)step->outputs[0]->data + row * length;
    float *spare = (float *)step->workspace + worker * length;
    float largest = -INFINITY;
    for (int64_t i = 0; i < length; i++) {
        largest = input[i] > largest || isnan(input[i]) ? input[i] : largest;
    }
    for (int64_t i = 0; i < length; i++) {
        spare[i] = output[i] = input[i] - largest;
    }
    const double threshold = find_threshold(spare, length);
    for (int64_t i = 0; i < length; i++) {
        output[i] = output[i] <= threshold ? 0 : (float)(output[i] - threshold);
    }
}

/* Never called for an empty output, so the division is safe. */
static ebb_status run(const ebb_step *step, ebb_error *error) {
    (void)error;
    const int64_t rows = ebb_operand_elements(step->inputs[0]) / row_length(step);
    step->host->parallel_for(step->host, rows, run_row, (void *)step);
    return EBB_OK;
}

static ebb_status open_plugin(const ebb_host *host, void **out_plugin, ebb_error *error) {
    (void)out_plugin;
    const ebb_op_definition op = {.struct_size = sizeof op,
                                  .domain = DOMAIN_NAME,
                                  .name = OP_NAME,
                                  .least_inputs = 1,
                                  .most_inputs = 1,
                                  .output_count = 1,
                                  .infer = infer,
                                  .tile = tile};
    const ebb_kernel kernel = {.struct_size = sizeof kernel,
                               .domain = DOMAIN_NAME,
                               .op = OP_NAME,
                               .in_place_inputs = 1U << 0,
                               .measure = measure,
                               .run = run};
    const ebb_status status = host->add_op(host, &op, error);
    return status == EBB_OK ? host->add_kernel(host, &kernel, error) : status;
}

const ebb_plugin_descriptor *ebb_plugin_entry(void) {
    static const ebb_plugin_descriptor descriptor = {.struct_size = sizeof descriptor,
                                                     .abi = EBB_PLUGIN_ABI,
                                                     .name = "sparsemax",
                                                     .description = "Sparsemax over the last axis",
                                                     .open = open_plugin};
    return &descriptor;
}
