#include <stdint.h>

#include "wide.h"

#define UNALIGNED __attribute__((aligned(1), may_alias))

typedef __int128 UNALIGNED integer;
typedef long double UNALIGNED long_double;
#ifdef __x86_64__
typedef __float128 UNALIGNED quad;
#else
typedef long double UNALIGNED quad;
#endif

/* EACH evaluates an expression for each index i below n, and leaves the switch. */
#define EACH(expression) for (size_t i = 0; i < n; i++) { expression; } break

static void reduce_integers(enum wide_op op, integer *a, const integer *b, size_t n)
{
    /* Sums and products wrap round, which C defines only for unsigned numbers. */
    switch (op) {
    case WIDE_SUM: EACH(a[i] = (unsigned __int128)a[i] + b[i]);
    case WIDE_PROD: EACH(a[i] = (unsigned __int128)a[i] * b[i]);
    case WIDE_MIN: EACH(a[i] = b[i] < a[i] ? b[i] : a[i]);
    case WIDE_MAX: EACH(a[i] = b[i] > a[i] ? b[i] : a[i]);
    case WIDE_AND: EACH(a[i] = a[i] && b[i]);
    case WIDE_OR: EACH(a[i] = a[i] || b[i]);
    case WIDE_XOR: EACH(a[i] = !a[i] != !b[i]);
    case WIDE_BIT_AND: EACH(a[i] &= b[i]);
    case WIDE_BIT_OR: EACH(a[i] |= b[i]);
    case WIDE_BIT_XOR: EACH(a[i] ^= b[i]);
    default: break;
    }
}

/* BEATS tells whether x lies further than y, where "further" is < or >. As in Go, a NaN lies furthest. */
#define BEATS(x, further, y) ((x) further (y) || ((x) != (x) && (y) == (y)))

#define REDUCE_FLOATS(T) \
    static void reduce_##T(enum wide_op op, void *acc, const void *in, size_t n) \
    { \
        struct __attribute__((packed, may_alias)) parts { T re, im; } *z = acc; \
        T *a = acc; \
        const struct parts *w = in; \
        const T *b = in; \
        switch (op) { \
        case WIDE_SUM: EACH(a[i] += b[i]); \
        case WIDE_PROD: EACH(a[i] *= b[i]); \
        case WIDE_MIN: EACH(if (BEATS(b[i], <, a[i])) a[i] = b[i]); \
        case WIDE_MAX: EACH(if (BEATS(b[i], >, a[i])) a[i] = b[i]); \
        case WIDE_COMPLEX_PROD: \
            EACH(T re = z[i].re * w[i].re - z[i].im * w[i].im; \
                 z[i].im = z[i].re * w[i].im + z[i].im * w[i].re; \
                 z[i].re = re); \
        default: break; \
        } \
    }

REDUCE_FLOATS(long_double)
REDUCE_FLOATS(quad)

void railyard_reduce_wide(enum wide_number number, enum wide_op op, void *acc, const void *in, size_t n)
{
    switch (number) {
    case WIDE_INTEGER: reduce_integers(op, acc, in, n); break;
    case WIDE_LONG_DOUBLE: reduce_long_double(op, acc, in, n); break;
    case WIDE_QUAD: reduce_quad(op, acc, in, n); break;
    }
}
