#include "formats/number.h"

#include <locale.h>
#include <stdlib.h>

#include "core/graph/tensor.h"

enum { MOST_CHARACTERS = 400 }; /* the largest double, written out, has 309 digits */

ebb_number ebb_number_of_real(double real) {
    const ebb_tensor scalar = {.dtype = EBB_FLOAT64, .data = &real};
    return (ebb_number){ebb_tensor_int_at(&scalar, 0), real};
}

bool ebb_number_parse(ebb_bytes text, ebb_number *out_number) {
    char digits[MOST_CHARACTERS + 1];
    if (text.size == 0 || text.size > MOST_CHARACTERS) {
        return false;
    }
    *(char *)mempcpy(digits, text.data, text.size) = '\0';
    char *end = NULL;
    const int64_t integer = strtoll(digits, &end, 10);
    const bool whole = end == digits + text.size;
    locale_t plain = newlocale(LC_ALL_MASK, "C", NULL); /* a constant of the C library's */
    *out_number = ebb_number_of_real(strtod_l(digits, &end, plain));
    freelocale(plain);
    out_number->integer = whole ? integer : out_number->integer;
    return end == digits + text.size;
}
