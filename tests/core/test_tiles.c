/* A padded convolution, run as two tiles through the plugin ABI, equals the whole. */
#include <math.h>
#include <unistd.h>

#include "core/graph/verify.h"
#include "core/network.h"
#include "core/registry/plugin_ops.h"
#include "core/schedule/call.h"
#include "formats/onnx/onnx.h"
#include "tests/support/check.h"

enum { CHANNELS = 5, HEIGHT = 13, WIDTH = 9, MOST_ELEMENTS = 20 * HEIGHT * WIDTH };

static const char *no_setting(const void *settings, const char *plugin, const char *name) {
    (void)settings;
    (void)plugin;
    (void)name;
    return NULL;
}

/* Where the element that is `index`-th in the plain order of a tile lies in `tensor`, if the tile
 * starts at `origin` there. */
static float *element(const ebb_tensor *tensor, const ebb_shape *tile, const int64_t *origin,
                      int64_t index) {
    const int64_t *dims = tensor->shape.dims;
    const int64_t column = origin[3] + index % tile->dims[3];
    const int64_t row = origin[2] + index / tile->dims[3] % tile->dims[2];
    const int64_t channel = index / (tile->dims[3] * tile->dims[2]);
    return (float *)tensor->data + (tensor->layout == EBB_LAYOUT_PLAIN
                                        ? (channel * dims[2] + row) * dims[3] + column
                                        : (row * dims[3] + column) * dims[1] + channel);
}

static ebb_tensor cut(const ebb_tensor *whole, ebb_span span, float *memory, int64_t *out_origin) {
    ebb_tensor tile = *whole;
    tile.shape.dims[span.axis] = span.end - span.begin;
    tile.data = memory;
    out_origin[span.axis] = span.begin;
    return tile;
}

static void run_step(ebb_frame *frame, const ebb_context *context) {
    ebb_error error;
    ebb_region region = {.tag = context->tag};
    ebb_demand demand;
    ebb_cache_entry *state = NULL;
    assert_ok(ebb_step_measure(frame, context, &region, &demand, &error));
    assert_ok(ebb_step_specialize(frame, context, &demand, &state, &error));
    frame->step.workspace = ebb_allocate(context->tag, demand.workspace_bytes, &error);
    assert_ok(frame->node->kernel->definition.run(&frame->step, &error));
    ebb_free(frame->step.workspace);
    if (state) {
        ebb_cache_release(&context->scheduler->states, state);
    }
    ebb_region_free(&region);
}

static void check_tile(const ebb_context *context, const ebb_node *node, const ebb_inference *whole,
                       ebb_span span) {
    const int64_t zero[4] = {0};
    ebb_span needed[3];
    ebb_window window;
    assert_int_equal(node->schema->tile(whole, span, needed, &window), EBB_CUT);
    assert_int_equal(needed[1].axis, -1);

    float memory[2][MOST_ELEMENTS];
    int64_t origins[2][4] = {{0}};
    const ebb_tensor input = cut(whole->inputs[0], needed[0], memory[0], origins[0]);
    const ebb_tensor output = cut(whole->outputs[0], span, memory[1], origins[1]);
    for (int64_t i = 0; i < ebb_shape_elements(&input.shape); i++) {
        *element(&input, &input.shape, zero, i) =
            *element(whole->inputs[0], &input.shape, origins[0], i);
    }

    ebb_error error;
    ebb_frame frame;
    assert_ok(ebb_frame_describe(&frame, context, node, &error));
    for (uint32_t i = 1; i < node->input_count; i++) {
        frame.operands[i].data = node->binding->constants[i];
    }
    ebb_operand *operand = ebb_frame_set(&frame, 0, ebb_operand_of(&input));
    operand->origin = origins[0];
    operand->extent = whole->inputs[0]->shape.dims;
    operand = ebb_frame_set(&frame, node->input_count, ebb_operand_of(&output));
    operand->origin = origins[1];
    operand->extent = whole->outputs[0]->shape.dims;
    frame.step.window = &window;
    run_step(&frame, context);
    ebb_free(frame.operands);

    for (int64_t i = 0; i < ebb_shape_elements(&output.shape); i++) {
        const float expected = *element(whole->outputs[0], &output.shape, origins[1], i);
        assert_true(fabsf(*element(&output, &output.shape, zero, i) - expected) < 1e-5F);
    }
}

static void check_every_cut(const ebb_context *context, const ebb_node *node) {
    float image[CHANNELS * HEIGHT * WIDTH];
    for (size_t i = 0; i < EBB_COUNT_OF(image); i++) {
        image[i] = sinf((float)(i * i));
    }
    ebb_tensor inputs[3] = {
        {EBB_FLOAT32, node->layout, {4, {1, CHANNELS, HEIGHT, WIDTH}}, image, NULL}};
    for (uint32_t i = 1; i < 3; i++) {
        inputs[i] = node->inputs[i]->tensor;
        inputs[i].data = node->binding->constants[i];
    }
    ebb_error error;
    ebb_tensor result;
    ebb_window window;
    const ebb_tensor *const input_list[] = {&inputs[0], &inputs[1], &inputs[2]};
    ebb_tensor *const output_list[] = {&result};
    assert_ok(ebb_node_infer(node, input_list, output_list, &window, &error));
    assert_ok(ebb_call_run(&(ebb_call){.context = context, .node = node, .inputs = inputs}, &result,
                           &error));

    const ebb_inference whole = {node->schema, &node->op,   3,       1,
                                 input_list,   output_list, &window, NULL};
    for (int32_t axis = 2; axis < 4; axis++) {
        for (int64_t at = 1; at < result.shape.dims[axis]; at++) {
            check_tile(context, node, &whole, (ebb_span){axis, 0, at});
            check_tile(context, node, &whole, (ebb_span){axis, at, result.shape.dims[axis]});
        }
    }
    ebb_buffer_release(result.buffer);
}

static void two_tiles_equal_the_whole(void **state) {
    const char *const files[] = {*state, BACKEND_FILE("ref")};
    if (access(files[0], F_OK) != 0) {
        skip();
    }
    ebb_error error;
    ebb_engine engine;
    ebb_engine_init(&engine,
                    &(ebb_engine_config){.scheduler.threads = 2, .services.setting = no_setting});
    for (size_t i = 0; i < 2; i++) {
        ebb_plugin *plugin = NULL;
        assert_ok(ebb_plugin_map(&engine.services, files[i], &plugin, &error));
        assert_ok(ebb_registry_add(&engine.registry, plugin, &error));
    }
    ebb_network network;
    ebb_network_init(&network, &engine, "tiles", 0);
    assert_ok(ebb_network_use_backends(&network, &network.hold.plugins, &error));
    assert_ok(ebb_onnx_import_file(&network.module, TEST_MODEL("padded_conv"), &error));
    assert_ok(ebb_network_compile(&network, 0, &error));
    const ebb_node *node = network.module.main->first;
    while (node && !ebb_node_is(node, "", "Conv")) {
        node = node->next;
    }
    require(node, "no convolution");
    assert_string_equal(node->kernel->plugin->path, files[0]);
    check_every_cut(&network.context, node);
    ebb_network_destroy(&network);
    ebb_engine_shut_down(&engine);
    assert_int_equal(ebb_engine_bytes_left(&engine), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        {"on_ref", two_tiles_equal_the_whole, .initial_state = BACKEND_FILE("ref")},
        {"on_simd", two_tiles_equal_the_whole, .initial_state = BACKEND_FILE("simd")},
        {"on_onednn", two_tiles_equal_the_whole, .initial_state = BACKEND_FILE("onednn")},
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
