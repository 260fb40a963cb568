package reduce

// #include "wide.h"
import "C"

import "unsafe"

// This file has the operations on numbers of 16 bytes, which only C can compute with.

const wideSize = 16

var (
	wideIntegers = wideFamily(C.WIDE_INTEGER, integerKey, Sum, Prod, Min, Max, And, Or, Xor, BitAnd, BitOr, BitXor)
	longDouble   = wideFamily(C.WIDE_LONG_DOUBLE, longDoubleKey, Sum, Prod, Min, Max)
	quad         = wideFamily(C.WIDE_QUAD, quadKey, Sum, Prod, Min, Max)

	longDoubleComplexProd = wide(C.WIDE_LONG_DOUBLE, C.WIDE_COMPLEX_PROD, 2*wideSize)
	quadComplexProd       = wide(C.WIDE_QUAD, C.WIDE_COMPLEX_PROD, 2*wideSize)
)

var wideOps = map[Op]C.enum_wide_op{
	Sum: C.WIDE_SUM, Prod: C.WIDE_PROD, Min: C.WIDE_MIN, Max: C.WIDE_MAX,
	And: C.WIDE_AND, Or: C.WIDE_OR, Xor: C.WIDE_XOR,
	BitAnd: C.WIDE_BIT_AND, BitOr: C.WIDE_BIT_OR, BitXor: C.WIDE_BIT_XOR,
}

func wideFamily(number C.enum_wide_number, keyOf func([]byte) wideKey, defined ...Op) *family {
	f := &family{order: orderByKey(keyOf)}
	for _, op := range defined {
		f.ops[op] = wide(number, wideOps[op], wideSize)
	}
	return f
}

func wide(number C.enum_wide_number, op C.enum_wide_op, size int) Operation {
	return ofRecords(size, func(acc, in []byte) {
		if len(acc) > 0 {
			C.railyard_reduce_wide(number, op, unsafe.Pointer(&acc[0]), unsafe.Pointer(&in[:len(acc)][0]), C.size_t(len(acc)/size))
		}
	})
}
