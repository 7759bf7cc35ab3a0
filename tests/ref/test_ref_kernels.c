/* What no model can be made to ask of the reference kernels: any mix of layouts, tiles, shared
 * memory, and tensors too large to test through files. */
#include <dlfcn.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/mman.h>

#include <cmocka.h>

#include "plugins/common/strides.h"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

enum { MOST_INPUTS = 5, MOST_ATTRIBUTES = 3, MOST_ELEMENTS = 16384 };

typedef struct test_host {
    ebb_host host;
    void *library;
    ebb_kernel kernels[256];
    size_t kernel_count;
} test_host;

typedef struct call {
    const char *op;
    const ebb_operand *inputs[MOST_INPUTS];
    const ebb_operand *output;
    const ebb_attribute *attributes[MOST_ATTRIBUTES];
    const ebb_window *window;
} call;

static ebb_status add_kernel(const ebb_host *host, const ebb_kernel *kernel, ebb_error *error) {
    (void)error;
    test_host *self = (test_host *)host;
    assert_true(self->kernel_count < COUNT(self->kernels));
    self->kernels[self->kernel_count++] = *kernel;
    return EBB_OK;
}

static int open_plugin(void **state) {
    test_host *self = *state = calloc(1, sizeof *self);
    assert_non_null(self);
    self->host = (ebb_host){.struct_size = sizeof self->host, .add_kernel = add_kernel};
    self->library = dlopen(REF_PLUGIN, RTLD_NOW);
    assert_non_null(self->library);
    const ebb_plugin_descriptor *(*entry)(void) = NULL;
    *(void **)&entry = dlsym(self->library, "ebb_plugin_entry");
    void *plugin = NULL;
    return entry()->open(&self->host, &plugin, &(ebb_error){0});
}

static int close_plugin(void **state) {
    test_host *self = *state;
    dlclose(self->library);
    free(self);
    return 0;
}

/* Runs on one thread, with the least workspace that the kernel takes. */
static void run(const test_host *self, const call *what) {
    const ebb_kernel *kernel = self->kernels;
    while (strcmp(kernel->op, what->op) != 0) {
        kernel++;
    }
    ebb_op op = {.attributes = what->attributes, .domain = kernel->domain, .name = what->op};
    ebb_step step = {.worker_count = 1,
                     .host = &self->host,
                     .kernel_data = kernel->data,
                     .op = &op,
                     .output_count = 1,
                     .inputs = what->inputs,
                     .outputs = &what->output,
                     .window = what->window};
    while (op.attribute_count < MOST_ATTRIBUTES && what->attributes[op.attribute_count]) {
        op.attribute_count++;
    }
    for (uint32_t i = 0; i < MOST_INPUTS; i++) {
        step.input_count = what->inputs[i] ? i + 1 : step.input_count;
    }
    ebb_error error = {0};
    ebb_needs needs = {0};
    assert_true(!kernel->measure || kernel->measure(&step, &needs, &error) == EBB_OK);
    step.workspace_bytes = needs.least_workspace_bytes;
    step.workspace = malloc(step.workspace_bytes + 1);
    ebb_status status = kernel->run(&step, &error);
    free(step.workspace);
    assert_int_equal(status, EBB_OK);
}

#define INT(key, value)                                                                            \
    (&(ebb_attribute){.kind = EBB_ATTRIBUTE_INT, .name = (key), .ints = &(int64_t){value}})
#define STRING(key, value)                                                                         \
    (&(ebb_attribute){.kind = EBB_ATTRIBUTE_STRING, .name = (key), .string = (value)})
#define DIMS(...)                                                                                  \
    .rank = COUNT(((int64_t[]){__VA_ARGS__})), .dims = (int64_t[]) {                               \
        __VA_ARGS__                                                                                \
    }
/* An operand that reads the start of `samples`. */
#define SAMPLES(...) (&(ebb_operand){.dtype = EBB_FLOAT32, DIMS(__VA_ARGS__), .data = samples})
#define INTEGERS(...)                                                                              \
    (&(ebb_operand){.dtype = EBB_INT64,                                                            \
                    DIMS(COUNT(((int64_t[]){__VA_ARGS__}))),                                       \
                    .data = (int64_t[]){__VA_ARGS__}})

static float samples[MOST_ELEMENTS];

/* Where the element of that plain index lies, in an operand of either layout. */
static int64_t stored_at(const ebb_operand *operand, int64_t index) {
    if (!ebb_is_channels_last(operand)) {
        return index;
    }
    int64_t channels = operand->dims[1];
    int64_t plane = operand->dims[2] * operand->dims[3];
    return (index / plane / channels * plane + index % plane) * channels + index / plane % channels;
}

/* Runs a call with all its operands plain, and then in the layouts that `mix` has a bit for: one
 * for the output, and one for each input. */
static void check_mix(const test_host *self, call what, unsigned mix) {
    static float memory[MOST_INPUTS + 2][MOST_ELEMENTS];
    ebb_operand inputs[MOST_INPUTS];
    ebb_operand output = *what.output;
    what.output = &output;
    float *expected = output.data = memory[MOST_INPUTS];
    run(self, &what);

    for (int i = 0; i < MOST_INPUTS; i++) {
        if (what.inputs[i] && what.inputs[i]->rank == 4 && mix >> (i + 1) & 1) {
            inputs[i] = *what.inputs[i];
            inputs[i].layout = EBB_LAYOUT_CHANNELS_LAST;
            inputs[i].data = memory[i];
            for (int64_t j = 0; j < ebb_operand_elements(&inputs[i]); j++) {
                memory[i][stored_at(&inputs[i], j)] = samples[j];
            }
            what.inputs[i] = &inputs[i];
        }
    }
    output.layout = mix & 1 ? EBB_LAYOUT_CHANNELS_LAST : EBB_LAYOUT_PLAIN;
    float *actual = output.data = memset(memory[MOST_INPUTS + 1], 0xFF, sizeof memory[0]);
    run(self, &what);
    for (int64_t j = 0; j < ebb_operand_elements(&output); j++) {
        if (actual[stored_at(&output, j)] != expected[j]) {
            fail_msg("%s differs at element %d in mix %u", what.op, (int)j, mix);
        }
    }
}

static void every_mix_of_layouts_gives_the_same_values(void **state) {
    const ebb_window *window = &(ebb_window){0, 2, {3, 2}, {2, 2}, {1, 1}, {1, 0}, {1, 0}};
    const ebb_operand *x = SAMPLES(2, 18, 5, 34);
    const ebb_operand *y = SAMPLES(2, 18, 3, 17);
    const ebb_operand *channels = SAMPLES(18);
    const ebb_operand *sizes = INTEGERS(2, 18, 3, 17);
    const call calls[] = {
        {"Reorder", {x}, .output = x},
        {"Sub", {x, SAMPLES(1, 18, 5, 1)}, .output = x},
        {"Mul", {SAMPLES(18, 1, 34), x}, .output = x},
        {"BatchNormalization", {x, channels, channels, channels, channels}, .output = x},
        {"Concat", {x, SAMPLES(2, 3, 5, 34)}, SAMPLES(2, 21, 5, 34), {INT("axis", 1)}, NULL},
        {"Pad", {y, INTEGERS(0, 0, 1, 9, 0, 0, 1, 8)}, x, {STRING("mode", "reflect")}, NULL},
        {"Pad", {y, INTEGERS(0, 2, 2, 0, 0, -2, 0, 17)}, .output = x},
        {"Resize", {x, NULL, NULL, sizes}, y, {STRING("mode", "nearest")}, NULL},
        {"Resize", {x, NULL, NULL, sizes}, y, {STRING("mode", "linear")}, NULL},
        {"GlobalAveragePool", {x}, .output = SAMPLES(2, 18, 1, 1)},
        {"MaxPool", {x}, y, .window = window},
        {"AveragePool", {x}, y, .window = window},
        {"Conv", {x, SAMPLES(18, 9, 3, 2), channels}, y, {INT("group", 2)}, window},
        {"Conv", {x, SAMPLES(18, 1, 3, 2), channels}, y, {INT("group", 18)}, window},
        {"ConvTranspose", {y, SAMPLES(18, 9, 3, 2), channels}, x, {INT("group", 2)}, window},
        {"ConvTranspose", {y, SAMPLES(18, 1, 3, 2), channels}, x, {INT("group", 18)}, window},
    };
    for (size_t i = 0; i < COUNT(calls); i++) {
        for (unsigned mix = 1; mix < 8; mix++) {
            check_mix(*state, calls[i], mix);
        }
    }
}

static void a_resized_tile_equals_its_part_of_the_whole(void **state) {
    enum { WIDTH = 3, FIRST_INPUT = 6, INPUTS = 12, FIRST_OUTPUT = 23, OUTPUTS = 9 };
    const char *const modes[] = {"nearest", "linear", "cubic"};
    for (size_t i = 0; i < COUNT(modes); i++) {
        float whole[47][WIDTH];
        float part[OUTPUTS][WIDTH];
        const ebb_operand *input = SAMPLES(20, WIDTH);
        ebb_operand output = {.dtype = EBB_FLOAT32, DIMS(COUNT(whole), WIDTH), .data = whole};
        call what = {"Resize",
                     {input, NULL, NULL, INTEGERS(COUNT(whole), WIDTH)},
                     &output,
                     {STRING("mode", modes[i])},
                     NULL};
        run(*state, &what);

        what.inputs[0] = &(ebb_operand){.dtype = EBB_FLOAT32,
                                        DIMS(INPUTS, WIDTH),
                                        .data = samples + (ptrdiff_t)FIRST_INPUT * WIDTH,
                                        .origin = (int64_t[]){FIRST_INPUT, 0},
                                        .extent = input->dims};
        what.output = &(ebb_operand){.dtype = EBB_FLOAT32,
                                     DIMS(OUTPUTS, WIDTH),
                                     .data = part,
                                     .origin = (int64_t[]){FIRST_OUTPUT, 0},
                                     .extent = output.dims};
        run(*state, &what);
        assert_memory_equal(part, whole[FIRST_OUTPUT], sizeof part);
    }
}

static void a_sum_in_place_still_reads_an_operand_that_comes_again(void **state) {
    float values[] = {1, 2};
    const ebb_operand x = {.dtype = EBB_FLOAT32, DIMS(2), .data = values};
    run(*state, &(call){"Sum", {&x, &x, &x}, .output = &x});
    assert_true(values[0] == 3 && values[1] == 6);
}

static void a_large_integer_rounds_to_float32_only_once(void **state) {
    float result = 0;
    const ebb_operand output = {.dtype = EBB_FLOAT32, DIMS(1), .data = &result};
    int64_t just_past_a_tie = (INT64_C(1) << 60) + (INT64_C(1) << 36) + 1;
    run(*state, &(call){"Cast", {INTEGERS(-just_past_a_tie)}, .output = &output});
    assert_true(result == -0x1.000002p60F);
}

static void elements_past_2_to_the_32_are_reached(void **state) {
    const int64_t width = (INT64_C(1) << 31) + 8;
    uint8_t *data = mmap(NULL, 3 * width, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    assert_ptr_not_equal(data, MAP_FAILED);
    data[3 * width - 1] = 7;
    uint8_t results[3] = {0};
    const ebb_operand input = {.dtype = EBB_UINT8, DIMS(3, width), .data = data};
    const ebb_operand output = {.dtype = EBB_UINT8, DIMS(3, 1), .data = results};
    const call calls[] = {
        {"Gather", {&input, INTEGERS(-1)}, &output, {INT("axis", 1)}, NULL},
        {"Slice", {&input, INTEGERS(0, -1), INTEGERS(3, width)}, .output = &output},
    };
    for (size_t i = 0; i < COUNT(calls); i++) {
        results[2] = 0;
        run(*state, &calls[i]);
        assert_int_equal(results[2], 7);
    }
    munmap(data, 3 * width);
}

int main(void) {
    for (int i = 0; i < MOST_ELEMENTS; i++) {
        samples[i] = (float)(i * 37 % 101 + 1); /* small whole numbers, whose sums are exact */
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_mix_of_layouts_gives_the_same_values),
        cmocka_unit_test(a_resized_tile_equals_its_part_of_the_whole),
        cmocka_unit_test(a_sum_in_place_still_reads_an_operand_that_comes_again),
        cmocka_unit_test(a_large_integer_rounds_to_float32_only_once),
        cmocka_unit_test(elements_past_2_to_the_32_are_reached),
    };
    return cmocka_run_group_tests(tests, open_plugin, close_plugin);
}
