#include "tests/ops/notation.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

void append_text(ebb_text *text, const char *format, ...) {
    const size_t length = strlen(text->text);
    va_list arguments;
    va_start(arguments, format);
    ebb_format_line(text->text + length, sizeof text->text - length, format, arguments);
    va_end(arguments);
}

static ebb_text text_of(const char *string) {
    ebb_text text = {""};
    append_text(&text, "%s", string);
    return text;
}

static int64_t parse_int(const char *word) {
    if (strcmp(word, "min") == 0 || strcmp(word, "max") == 0) {
        return word[1] == 'i' ? INT64_MIN : INT64_MAX;
    }
    return strtoll(word, NULL, 10);
}

static void parse_attribute(char *word, use_attribute *attribute) {
    char *value = NULL;
    attribute->name = text_of(strtok_r(word, "=", &value));
    if (isalpha((unsigned char)value[0])) {
        attribute->kind = EBB_ATTRIBUTE_STRING;
        attribute->string = text_of(value);
    } else if (strchr(value, '.')) {
        attribute->kind = value[0] == '[' ? EBB_ATTRIBUTE_FLOATS : EBB_ATTRIBUTE_FLOAT;
        for (const char *item; (item = strtok_r(value, "[,]", &value));) {
            attribute->floats[attribute->count++] = strtof(item, NULL);
        }
    } else {
        attribute->kind = value[0] == '[' ? EBB_ATTRIBUTE_INTS : EBB_ATTRIBUTE_INT;
        for (const char *item; (item = strtok_r(value, "[,]", &value));) {
            attribute->ints[attribute->count++] = parse_int(item);
        }
    }
}

static void parse_values(char *word, use_input *input) {
    input->has_values = true;
    input->shape.rank = word[0] == '[';
    int32_t count = 0;
    for (const char *item; (item = strtok_r(word, "[(,)]", &word)); count++) {
        if (input->dtype == EBB_FLOAT32) {
            input->values.floats[count] = strtof(item, NULL);
        } else if (input->dtype == EBB_INT32) {
            input->values.ints[count] = (int32_t)parse_int(item);
        } else {
            input->values.longs[count] = parse_int(item);
        }
    }
    input->shape.dims[0] = count;
}

static void parse_input(char *word, use_input *input) {
    static const ebb_dtype types[] = {['f'] = EBB_FLOAT32,
                                      ['d'] = EBB_FLOAT64,
                                      ['i'] = EBB_INT32,
                                      ['l'] = EBB_INT64,
                                      ['b'] = EBB_BOOL};
    if (word[0] == '_') {
        return;
    }
    input->dtype = strpbrk(word, "[(") ? EBB_INT64 : EBB_FLOAT32;
    if (word[1] == ':') {
        input->dtype = types[(unsigned char)word[0]];
        word += 2;
    }
    if (strpbrk(word, "[(")) {
        parse_values(word, input);
    } else if (strcmp(word, "scalar") != 0) {
        for (const char *dim; (dim = strtok_r(word, "x", &word));) {
            input->shape.dims[input->shape.rank++] =
                isupper((unsigned char)dim[0]) ? EBB_UNKNOWN - 1 - (dim[0] - 'A') : parse_int(dim);
        }
    }
}

op_use parse_use(const char *op, const char *inputs) {
    op_use use = {.op_text = op, .inputs_text = inputs, .output_count = 1};
    ebb_text words = text_of(op);
    char *rest = NULL;
    const char *name = strtok_r(words.text, " ", &rest);
    const char *dot = strchr(name, '.');
    use.schema = dot ? ebb_schema_find(EBB_DOMAIN, dot + 1) : ebb_schema_find("", name);
    assert_non_null(use.schema);
    for (char *word; (word = strtok_r(NULL, " ", &rest));) {
        if (word[0] == '-') {
            use.output_count = (uint32_t)parse_int(word + 2);
        } else {
            parse_attribute(word, &use.attributes[use.attribute_count++]);
        }
    }
    words = text_of(inputs);
    rest = words.text;
    for (char *word; (word = strtok_r(rest, " ", &rest));) {
        parse_input(word, &use.inputs[use.input_count++]);
    }
    return use;
}
