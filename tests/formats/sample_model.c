#include "tests/formats/sample_model.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>
#include <pb_encode.h>

#include "ebb/types.h"

/* ---- Fields ---- */

static pb_ostream_t start_field(message *target, uint32_t field, pb_wire_type_t wire) {
    pb_ostream_t stream =
        pb_ostream_from_buffer(target->bytes + target->size, sizeof target->bytes - target->size);
    assert_true(pb_encode_tag(&stream, wire, field));
    return stream;
}

static void put_int(message *target, uint32_t field, int64_t value) {
    pb_ostream_t stream = start_field(target, field, PB_WT_VARINT);
    assert_true(pb_encode_varint(&stream, (uint64_t)value));
    target->size += stream.bytes_written;
}

static void put_float(message *target, uint32_t field, float value) {
    pb_ostream_t stream = start_field(target, field, PB_WT_32BIT);
    assert_true(pb_encode_fixed32(&stream, &value));
    target->size += stream.bytes_written;
}

static void put_bytes(message *target, uint32_t field, const void *bytes, size_t size) {
    pb_ostream_t stream = start_field(target, field, PB_WT_STRING);
    assert_true(pb_encode_string(&stream, bytes, size));
    target->size += stream.bytes_written;
}

static void put_string(message *target, uint32_t field, const char *string) {
    put_bytes(target, field, string, strlen(string));
}

static void put(message *target, uint32_t field, message part) {
    put_bytes(target, field, part.bytes, part.size);
}

/* One field for each word. */
static void put_words(message *target, uint32_t field, const char *words) {
    for (size_t length = 0; *words; words += length + (words[length] == ' ')) {
        length = strcspn(words, " ");
        put_bytes(target, field, words, length);
    }
}

static message with(message whole, uint32_t field, message part) {
    put(&whole, field, part);
    return whole;
}

static message of_string(uint32_t field, const char *string) {
    message result = {0};
    put_string(&result, field, string);
    return result;
}

static message of_int(uint32_t field, int64_t value) {
    message result = {0};
    put_int(&result, field, value);
    return result;
}

/* ---- ONNX's messages ---- */

enum { NAME = 1, ENTRY_VALUE = 2, INFO_TYPE = 2, TYPE_TENSOR = 1, TYPE_SHAPE = 2, SHAPE_DIM = 1 };
enum { DIM_SIZE = 1, DIM_NAME = 2, TYPE_ELEMENT = 1, OPSET_VERSION = 2 };
enum { MODEL_IR_VERSION = 1, MODEL_GRAPH = 7, MODEL_OPSET = 8, MODEL_METADATA = 14 };
enum { GRAPH_NODE = 1, GRAPH_INITIALIZER = 5, GRAPH_INPUT = 11, GRAPH_OUTPUT = 12 };
enum { NODE_INPUT = 1, NODE_OUTPUT = 2, NODE_OP = 4, NODE_ATTRIBUTE = 5, NODE_DOMAIN = 7 };
enum { AS_FLOAT = 2, AS_INT = 3, AS_TENSOR = 5, AS_GRAPH = 6, AS_INTS = 8 };
enum { TENSOR_DIMS = 1, TENSOR_TYPE = 2, TENSOR_FLOATS = 4, TENSOR_INT32S = 5, TENSOR_NAME = 8 };
enum { TENSOR_RAW = 9, TENSOR_EXTERNAL = 13, TENSOR_LOCATION = 14 };

static message entry(const char *key, const char *value) {
    message result = of_string(NAME, key);
    put_string(&result, ENTRY_VALUE, value);
    return result;
}

/* With no data yet. A `count` of 0 makes a scalar. */
static message tensor(const char *name, ebb_dtype dtype, int64_t count) {
    message result = of_int(TENSOR_TYPE, dtype);
    put_string(&result, TENSOR_NAME, name);
    if (count) {
        put_int(&result, TENSOR_DIMS, count);
    }
    return result;
}

static message node(const char *op, const char *inputs, const char *outputs) {
    message result = of_string(NODE_OP, op);
    put_words(&result, NODE_OUTPUT, outputs);
    put_words(&result, NODE_INPUT, inputs);
    return result;
}

static message with_attribute(message target, const char *name, message value) {
    put_string(&value, NAME, name);
    return with(target, NODE_ATTRIBUTE, value);
}

static message graph(const char *input, message only_node, const char *output) {
    message result = with((message){0}, GRAPH_NODE, only_node);
    if (input) { /* float32 of shape batch x 2 x SAMPLE_WEIGHTS */
        message shape = with((message){0}, SHAPE_DIM, of_string(DIM_NAME, "batch"));
        put(&shape, SHAPE_DIM, of_int(DIM_SIZE, 2));
        put(&shape, SHAPE_DIM, of_int(DIM_SIZE, SAMPLE_WEIGHTS));
        const message type = with((message){0}, TYPE_TENSOR,
                                  with(of_int(TYPE_ELEMENT, EBB_FLOAT32), TYPE_SHAPE, shape));
        put(&result, GRAPH_INPUT, with(of_string(NAME, input), INFO_TYPE, type));
    }
    return with(result, GRAPH_OUTPUT, of_string(NAME, output));
}

static message model(message main_graph) {
    message result = of_int(MODEL_IR_VERSION, 5);
    put(&result, MODEL_GRAPH, main_graph);
    put(&result, MODEL_METADATA, entry("labels", "cat dog"));
    return with(result, MODEL_OPSET, of_int(OPSET_VERSION, 10));
}

/* ---- Models ---- */

static void put_weights(message *target) {
    float weights[SAMPLE_WEIGHTS];
    message raw = tensor("raw", EBB_FLOAT32, SAMPLE_WEIGHTS);
    message packed = tensor("packed", EBB_FLOAT32, SAMPLE_WEIGHTS);
    message unpacked = tensor("unpacked", EBB_FLOAT32, SAMPLE_WEIGHTS);
    for (size_t i = 0; i < SAMPLE_WEIGHTS; i++) {
        weights[i] = (float)i;
        put_float(&unpacked, TENSOR_FLOATS, weights[i]);
    }
    put_bytes(&raw, TENSOR_RAW, weights, sizeof weights);
    put_bytes(&packed, TENSOR_FLOATS, weights, sizeof weights);
    put(target, GRAPH_INITIALIZER, raw);
    put(target, GRAPH_INITIALIZER, packed);
    put(target, GRAPH_INITIALIZER, unpacked);
}

static message loop_around_if(void) {
    message branch = node("If", "going", "next");
    const message then_graph = graph(NULL, node("Sum", "carried clipped raw", "more"), "more");
    const message else_graph = graph(NULL, node("Softmax", "carried", "soft"), "soft");
    branch = with_attribute(branch, "then_branch", with((message){0}, AS_GRAPH, then_graph));
    branch = with_attribute(branch, "else_branch", with((message){0}, AS_GRAPH, else_graph));

    message body = with(graph(NULL, branch, "going"), GRAPH_OUTPUT, of_string(NAME, "next"));
    put(&body, GRAPH_INPUT, of_string(NAME, "iteration"));
    put(&body, GRAPH_INPUT, of_string(NAME, "going"));
    put(&body, GRAPH_INPUT, of_string(NAME, "carried"));
    return with_attribute(node("Loop", " yes sum", "looped"), "body",
                          with((message){0}, AS_GRAPH, body));
}

message sample_model(void) {
    message yes = tensor("", EBB_BOOL, 0);
    put_int(&yes, TENSOR_INT32S, 1);
    message bound = {0};
    put_float(&bound, AS_FLOAT, 6);

    message top = graph("x", node("Sum", "x raw packed unpacked", "sum"), "y");
    put(&top, GRAPH_NODE,
        with_attribute(node("ReduceMax", "kept", "y"), "axes", of_int(AS_INTS, 1)));
    put(&top, GRAPH_NODE, node("Dropout", "looped", "kept mask"));
    put(&top, GRAPH_NODE, loop_around_if());
    put(&top, GRAPH_NODE, with_attribute(node("Clip", "sum", "clipped"), "max", bound));
    put(&top, GRAPH_NODE,
        with_attribute(node("Constant", "", "yes"), "value", with((message){0}, AS_TENSOR, yes)));
    put_weights(&top);
    return model(top);
}

message model_of_op(const char *domain, const char *op) {
    message only = with_attribute(node(op, "x", "y"), "level", of_int(AS_INT, 3));
    put_string(&only, NODE_DOMAIN, domain);
    return model(graph("x", only, "y"));
}

message model_with_external_data(const char *location) {
    message weights = tensor("w", EBB_FLOAT32, SAMPLE_WEIGHTS);
    put_int(&weights, TENSOR_LOCATION, 1);
    put(&weights, TENSOR_EXTERNAL, entry("location", location));
    return model(with(graph("x", node("Add", "x w", "y"), "y"), GRAPH_INITIALIZER, weights));
}

message sample_tensor(void) {
    message result = tensor("t", EBB_INT16, 2);
    put_int(&result, TENSOR_INT32S, -2);
    put_int(&result, TENSOR_INT32S, 300);
    return result;
}
