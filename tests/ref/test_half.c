#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "plugins/common/half.h"

enum { SIGN = 0x8000, FLOAT16_INFINITY = 0x7C00, BFLOAT16_INFINITY = 0x7F80 };

/* Checks every finite value, and both sides of the tie between it and the next. */
static void check_rounding(float (*widen)(uint16_t), uint16_t (*narrow)(double),
                           uint16_t infinity) {
    for (uint16_t bits = 0; bits < infinity; bits++) {
        uint16_t next = bits + 1;
        double value = widen(bits);
        double gap = next < infinity ? widen(next) - value : value - widen(bits - 1);
        double tie = value + gap / 2;
        assert_int_equal(narrow(value), bits);
        assert_int_equal(narrow(widen(bits | SIGN)), bits | SIGN);
        assert_int_equal(narrow(nextafter(tie, 0)), bits);
        assert_int_equal(narrow(tie), bits % 2 ? next : bits);
        assert_int_equal(narrow(nextafter(tie, INFINITY)), next);
    }
    assert_int_equal(narrow(1e-300), 0);
    assert_int_equal(narrow(1e300), infinity);
    assert_true(widen(narrow(-INFINITY)) == -INFINITY);
    assert_true(isnan(widen(narrow(NAN))));
}

static void float16_rounds_once_to_nearest_even(void **state) {
    (void)state;
    assert_true(ebb_from_float16(0x0001) == 0x1p-24F);
    assert_true(ebb_from_float16(0xBE00) == -1.5F);
    assert_true(ebb_from_float16(0x7BFF) == 65504.0F);
    check_rounding(ebb_from_float16, ebb_to_float16, FLOAT16_INFINITY);
}

static void bfloat16_rounds_once_to_nearest_even(void **state) {
    (void)state;
    assert_true(ebb_from_bfloat16(0xBFC0) == -1.5F);
    check_rounding(ebb_from_bfloat16, ebb_to_bfloat16, BFLOAT16_INFINITY);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(float16_rounds_once_to_nearest_even),
        cmocka_unit_test(bfloat16_rounds_once_to_nearest_even),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
