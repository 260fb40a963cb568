#include <stddef.h>

enum wide_number { WIDE_INTEGER, WIDE_LONG_DOUBLE, WIDE_QUAD };

enum wide_op {
    WIDE_SUM, WIDE_PROD, WIDE_MIN, WIDE_MAX,
    /* These are for integers. */
    WIDE_AND, WIDE_OR, WIDE_XOR, WIDE_BIT_AND, WIDE_BIT_OR, WIDE_BIT_XOR,
    /* This is for elements of two floating-point numbers. */
    WIDE_COMPLEX_PROD,
};

/* Sets each of the n elements of acc to "acc op in". Neither need be aligned. */
__attribute__((visibility("hidden")))
void railyard_reduce_wide(enum wide_number number, enum wide_op op, void *acc, const void *in, size_t n);
