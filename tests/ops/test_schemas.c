/* The table of built-in ops: finding one, and what every entry must satisfy. */
#include "core/graph/ops/families.h"
#include "tests/ops/trial.h"

static void for_each_schema(void (*check)(const ebb_schema *)) {
    for (const ebb_schema *const *family = ebb_schema_families; *family; family++) {
        for (const ebb_schema *schema = *family; schema->name; schema++) {
            check(schema);
        }
    }
}

static void check_found(const ebb_schema *schema) {
    assert_ptr_equal(ebb_schema_find(ebb_schema_domain(schema), schema->name), schema);
}

static void each_op_is_found_by_its_own_domain_and_name(void **state) {
    (void)state;
    for_each_schema(check_found);
    assert_null(ebb_schema_find("", "FusedConv"));
    assert_null(ebb_schema_find(EBB_DOMAIN, "Conv"));
    assert_null(ebb_schema_find("", "conv"));
    assert_null(ebb_schema_find("", ""));
}

static void check_signature(const ebb_schema *schema) {
    const size_t inputs = strlen(schema->inputs);
    assert_true(schema->least_inputs <= inputs);
    assert_int_equal(schema->host_inputs >> inputs, 0);
    if ((schema->flags & (EBB_SCHEMA_CONTROL | EBB_SCHEMA_CONTAINER)) == EBB_SCHEMA_CONTROL) {
        return;
    }
    assert_non_null(schema->infer_shapes);
    assert_int_equal(schema->infer_types != NULL, strchr(schema->outputs, '*') != NULL);
    for (const char *letter = schema->outputs; *letter; letter++) {
        assert_true(strchr("builf*", *letter) ||
                    memchr(schema->inputs, *letter, schema->least_inputs));
    }
}

static void each_output_gets_a_type_and_a_shape(void **state) {
    (void)state;
    for_each_schema(check_signature);
}

static void check_attributes(const ebb_schema *schema) {
    for (const ebb_attribute_rule *rule = schema->attributes; rule && rule->name; rule++) {
        const bool is_list = rule->kind == EBB_ATTRIBUTE_INTS || rule->kind == EBB_ATTRIBUTE_FLOATS;
        assert_false(is_list && rule->presence == EBB_DEFAULTED);
        for (const ebb_attribute_rule *earlier = schema->attributes; earlier < rule; earlier++) {
            assert_string_not_equal(earlier->name, rule->name);
        }
    }
}

static void attributes_are_listed_once_and_lists_have_no_default(void **state) {
    (void)state;
    for_each_schema(check_attributes);
}

static void outputs_have_the_types_that_onnx_gives_them(void **state) {
    static const struct {
        const char *op;
        const char *inputs;
        ebb_dtype last_output;
    } cases[] = {
        {"Cast to=16", "l:2", EBB_BFLOAT16},
        {"Equal", "l:2 l:2", EBB_BOOL},
        {"Pow", "i:2 d:2", EBB_INT32},
        {"Where", "b:2 d:2 d:2", EBB_FLOAT64},
        {"ArgMax", "2", EBB_INT64},
        {"ConstantOfShape", "[2] b:scalar", EBB_BOOL},
        {"MaxPool kernel_shape=[1] ->2", "1x1x2", EBB_INT64},
        {"LayerNormalization ->3", "d:2 d:2", EBB_FLOAT32},
    };
    trial *self = *state;
    for (size_t i = 0; i < EBB_COUNT_OF(cases); i++) {
        const op_use use = parse_use(cases[i].op, cases[i].inputs);
        assert_int_equal(infer_at_load(self, &use), EBB_OK);
        assert_int_equal(self->outputs[use.output_count - 1].dtype, cases[i].last_output);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_op_is_found_by_its_own_domain_and_name),
        cmocka_unit_test(each_output_gets_a_type_and_a_shape),
        cmocka_unit_test(attributes_are_listed_once_and_lists_have_no_default),
        TRIAL_TEST(outputs_have_the_types_that_onnx_gives_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
