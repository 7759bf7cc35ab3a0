/* A number from a model that does not say whether it is meant to be whole. */
#ifndef EBB_FORMATS_NUMBER_H
#define EBB_FORMATS_NUMBER_H

#include "formats/bytes.h"

typedef struct ebb_number {
    int64_t integer; /* exact, if it was written as one; otherwise `real`, cut short */
    double real;
} ebb_number;

static inline ebb_number ebb_number_of_integer(int64_t integer) {
    return (ebb_number){integer, (double)integer};
}

ebb_number ebb_number_of_real(double real);

/* Decimal digits, "inf" or "nan", whatever the process's locale. False if it is none of those. */
bool ebb_number_parse(ebb_bytes text, ebb_number *out_number);

#endif
