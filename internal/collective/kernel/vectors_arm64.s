//go:build !race

#include "textflag.h"

// Go's assembler lacks many vector instructions. Those are given as words, with their text in the
// architecture's own syntax. THREE fills in the registers of one that has them all as v0.
#define THREE(word, d, n, m) WORD $((word) | (m)<<16 | (n)<<5 | (d))

#define ARGUMENTS MOVD dst+0(FP), R0; MOVD a+8(FP), R1; MOVD b+16(FP), R2; MOVD n+24(FP), R3
#define AGAIN(length) SUBS $(length), R3; BNE loop; RET

// BEGIN and END go round the bytes, with the next 64 of a in V0 to V3, and those of b in V4 to V7.
#define BEGIN \
	ARGUMENTS \
loop: \
	VLD1.P 64(R1), [V0.B16, V1.B16, V2.B16, V3.B16] \
	VLD1.P 64(R2), [V4.B16, V5.B16, V6.B16, V7.B16]

#define END VST1.P [V0.B16, V1.B16, V2.B16, V3.B16], 64(R0); AGAIN(64)

#define SIMPLE(word) BEGIN; THREE(word, 0, 0, 4); THREE(word, 1, 1, 5); THREE(word, 2, 2, 6); THREE(word, 3, 3, 7); END

// SELECT compares a with b. It then takes b where that holds, by BIT, or where it does not, by BIF.
#define BIT 0x6ea01c00
#define BIF 0x6ee01c00
#define TAKE(compare, insert, a, b) THREE(compare, 8, a, b); THREE(insert, a, b, 8)
#define SELECT(compare, insert) BEGIN; TAKE(compare, insert, 0, 4); TAKE(compare, insert, 1, 5); TAKE(compare, insert, 2, 6); TAKE(compare, insert, 3, 7); END

// PRODUCT multiplies complex numbers whose two parts are in V0 and V1 by those in V2 and V3.
#define PRODUCT \
	WORD $0x6e62dc04 /* fmul v4.2d, v0.2d, v2.2d */ \
	WORD $0x6e63dc25 /* fmul v5.2d, v1.2d, v3.2d */ \
	WORD $0x6e63dc06 /* fmul v6.2d, v0.2d, v3.2d */ \
	WORD $0x6e62dc27 /* fmul v7.2d, v1.2d, v2.2d */ \
	WORD $0x4ee5d480 /* fsub v0.2d, v4.2d, v5.2d */ \
	WORD $0x4e67d4c1 /* fadd v1.2d, v6.2d, v7.2d */

// PAIRS loads two pairs of words from each side: the first of each into V0 and V2, and the second
// into V1 and V3.
#define PAIRS VLD2.P 32(R1), [V0.D2, V1.D2]; VLD2.P 32(R2), [V2.D2, V3.D2]
#define END_PAIRS VST2.P [V0.D2, V1.D2], 32(R0); AGAIN(32)

// A located element is a value in 8 bytes and then an index. KEEP takes those of b where V6 is set,
// or where V7 is and the index is lower.
#define KEEP \
	WORD $0x4ee33428 /* cmgt v8.2d, v1.2d, v3.2d */ \
	VAND V8.B16, V7.B16, V7.B16 \
	VORR V7.B16, V6.B16, V6.B16 \
	THREE(BIT, 0, 2, 6) \
	THREE(BIT, 1, 3, 6)

// RANK sets V6 where the float in V5 comes before that in V4, and V7 where neither comes first.
#define RANK \
	WORD $0x6ee5e486 /* fcmgt v6.2d, v4.2d, v5.2d */ \
	WORD $0x4e65e487 /* fcmeq v7.2d, v4.2d, v5.2d */ \
	WORD $0x4e64e484 /* fcmeq v4.2d, v4.2d, v4.2d */ \
	WORD $0x4e65e4a5 /* fcmeq v5.2d, v5.2d, v5.2d */ \
	WORD $0x4e651c88 /* bic v8.16b, v4.16b, v5.16b */ \
	VORR V8.B16, V6.B16, V6.B16 \
	VORR V5.B16, V4.B16, V8.B16 \
	WORD $0x4ee81ce7 /* orn v7.16b, v7.16b, v8.16b */

#define FLIP MOVD flip+32(FP), R4; VDUP R4, V15.D2
#define FLIPPED(a, b) VEOR V15.B16, a, V4.B16; VEOR V15.B16, b, V5.B16

// These go round the elements, 4 at a time.
#define CONVERT MOVD dst+0(FP), R0; MOVD src+8(FP), R1; MOVD n+16(FP), R3

TEXT ·add8(SB), NOSPLIT, $0-32
	SIMPLE(0x4e208400) // add .16b

TEXT ·multiply8(SB), NOSPLIT, $0-32
	SIMPLE(0x4e209c00) // mul .16b

TEXT ·minInt8(SB), NOSPLIT, $0-32
	SIMPLE(0x4e206c00) // smin .16b

TEXT ·maxInt8(SB), NOSPLIT, $0-32
	SIMPLE(0x4e206400) // smax .16b

TEXT ·minUint8(SB), NOSPLIT, $0-32
	SIMPLE(0x6e206c00) // umin .16b

TEXT ·maxUint8(SB), NOSPLIT, $0-32
	SIMPLE(0x6e206400) // umax .16b

TEXT ·add16(SB), NOSPLIT, $0-32
	SIMPLE(0x4e608400) // add .8h

TEXT ·multiply16(SB), NOSPLIT, $0-32
	SIMPLE(0x4e609c00) // mul .8h

TEXT ·minInt16(SB), NOSPLIT, $0-32
	SIMPLE(0x4e606c00) // smin .8h

TEXT ·maxInt16(SB), NOSPLIT, $0-32
	SIMPLE(0x4e606400) // smax .8h

TEXT ·minUint16(SB), NOSPLIT, $0-32
	SIMPLE(0x6e606c00) // umin .8h

TEXT ·maxUint16(SB), NOSPLIT, $0-32
	SIMPLE(0x6e606400) // umax .8h

TEXT ·add32(SB), NOSPLIT, $0-32
	SIMPLE(0x4ea08400) // add .4s

TEXT ·multiply32(SB), NOSPLIT, $0-32
	SIMPLE(0x4ea09c00) // mul .4s

TEXT ·minInt32(SB), NOSPLIT, $0-32
	SIMPLE(0x4ea06c00) // smin .4s

TEXT ·maxInt32(SB), NOSPLIT, $0-32
	SIMPLE(0x4ea06400) // smax .4s

TEXT ·minUint32(SB), NOSPLIT, $0-32
	SIMPLE(0x6ea06c00) // umin .4s

TEXT ·maxUint32(SB), NOSPLIT, $0-32
	SIMPLE(0x6ea06400) // umax .4s

TEXT ·add64(SB), NOSPLIT, $0-32
	SIMPLE(0x4ee08400) // add .2d

TEXT ·multiply64(SB), NOSPLIT, $0-32
	ARGUMENTS // there is no vector instruction for this
loop:
	LDP.P 16(R1), (R4, R5)
	LDP.P 16(R2), (R6, R7)
	MUL R6, R4
	MUL R7, R5
	STP.P (R4, R5), 16(R0)
	AGAIN(16)

TEXT ·minInt64(SB), NOSPLIT, $0-32
	SELECT(0x4ee03400, BIT) // cmgt .2d

TEXT ·maxInt64(SB), NOSPLIT, $0-32
	SELECT(0x4ee03400, BIF) // cmgt .2d

TEXT ·minUint64(SB), NOSPLIT, $0-32
	SELECT(0x6ee03400, BIT) // cmhi .2d

TEXT ·maxUint64(SB), NOSPLIT, $0-32
	SELECT(0x6ee03400, BIF) // cmhi .2d

TEXT ·addFloat32(SB), NOSPLIT, $0-32
	SIMPLE(0x4e20d400) // fadd .4s

TEXT ·multiplyFloat32(SB), NOSPLIT, $0-32
	SIMPLE(0x6e20dc00) // fmul .4s

TEXT ·minFloat32(SB), NOSPLIT, $0-32
	SIMPLE(0x4ea0f400) // fmin .4s

TEXT ·maxFloat32(SB), NOSPLIT, $0-32
	SIMPLE(0x4e20f400) // fmax .4s

TEXT ·multiplyComplex64(SB), NOSPLIT, $0-32
	ARGUMENTS
loop:
	VLD2.P 16(R1), [V0.S2, V1.S2]
	VLD2.P 16(R2), [V2.S2, V3.S2]
	WORD $0x0e617800 // fcvtl v0.2d, v0.2s
	WORD $0x0e617821 // fcvtl v1.2d, v1.2s
	WORD $0x0e617842 // fcvtl v2.2d, v2.2s
	WORD $0x0e617863 // fcvtl v3.2d, v3.2s
	PRODUCT
	WORD $0x0e616800 // fcvtn v0.2s, v0.2d
	WORD $0x0e616821 // fcvtn v1.2s, v1.2d
	VST2.P [V0.S2, V1.S2], 16(R0)
	AGAIN(16)

TEXT ·addFloat64(SB), NOSPLIT, $0-32
	SIMPLE(0x4e60d400) // fadd .2d

TEXT ·multiplyFloat64(SB), NOSPLIT, $0-32
	SIMPLE(0x6e60dc00) // fmul .2d

TEXT ·minFloat64(SB), NOSPLIT, $0-32
	SIMPLE(0x4ee0f400) // fmin .2d

TEXT ·maxFloat64(SB), NOSPLIT, $0-32
	SIMPLE(0x4e60f400) // fmax .2d

TEXT ·multiplyComplex128(SB), NOSPLIT, $0-32
	ARGUMENTS
loop:
	PAIRS
	PRODUCT
	END_PAIRS

TEXT ·andBits(SB), NOSPLIT, $0-32
	SIMPLE(0x4e201c00) // and .16b

TEXT ·orBits(SB), NOSPLIT, $0-32
	SIMPLE(0x4ea01c00) // orr .16b

TEXT ·xorBits(SB), NOSPLIT, $0-32
	SIMPLE(0x6e201c00) // eor .16b

TEXT ·locateIntegers(SB), NOSPLIT, $0-48
	FLIP
	MOVD shift+40(FP), R4
	VDUP R4, V14.D2
	ARGUMENTS
loop:
	PAIRS
	WORD $0x6eee4404 // ushl v4.2d, v0.2d, v14.2d
	WORD $0x6eee4445 // ushl v5.2d, v2.2d, v14.2d
	FLIPPED(V4.B16, V5.B16)
	WORD $0x4ee53486 // cmgt v6.2d, v4.2d, v5.2d
	VCMEQ V5.D2, V4.D2, V7.D2
	KEEP
	END_PAIRS

TEXT ·locateFloat32(SB), NOSPLIT, $0-40
	FLIP
	ARGUMENTS
loop:
	PAIRS
	FLIPPED(V0.B16, V2.B16)
	WORD $0x0ea12884 // xtn v4.2s, v4.2d
	WORD $0x0ea128a5 // xtn v5.2s, v5.2d
	WORD $0x0e617884 // fcvtl v4.2d, v4.2s
	WORD $0x0e6178a5 // fcvtl v5.2d, v5.2s
	RANK
	KEEP
	END_PAIRS

TEXT ·locateFloat64(SB), NOSPLIT, $0-40
	FLIP
	ARGUMENTS
loop:
	PAIRS
	FLIPPED(V0.B16, V2.B16)
	RANK
	KEEP
	END_PAIRS

TEXT ·widenFloat16(SB), NOSPLIT, $0-24
	CONVERT
loop:
	VLD1.P 8(R1), [V0.H4]
	WORD $0x0e217800 // fcvtl v0.4s, v0.4h
	VST1.P [V0.S4], 16(R0)
	AGAIN(4)

TEXT ·widenBFloat16(SB), NOSPLIT, $0-24
	CONVERT
loop:
	VLD1.P 8(R1), [V0.H4]
	WORD $0x2e613800 // shll v0.4s, v0.4h, #16
	VST1.P [V0.S4], 16(R0)
	AGAIN(4)

TEXT ·narrowFloat16(SB), NOSPLIT, $0-24
	CONVERT
loop:
	VLD1.P 16(R1), [V0.S4]
	WORD $0x0e216800 // fcvtn v0.4h, v0.4s
	VST1.P [V0.H4], 8(R0)
	AGAIN(4)

// This is roundToBFloat16.
TEXT ·narrowBFloat16(SB), NOSPLIT, $0-24
	MOVD $1, R4
	VDUP R4, V13.S4
	MOVD $0x7fff, R4
	VDUP R4, V14.S4
	MOVD $0x400000, R4
	VDUP R4, V15.S4
	CONVERT
loop:
	VLD1.P 16(R1), [V0.S4]
	VUSHR $16, V0.S4, V1.S4
	VAND V13.B16, V1.B16, V1.B16
	VADD V14.S4, V1.S4, V1.S4
	VADD V0.S4, V1.S4, V1.S4
	WORD $0x4e20e402 // fcmeq v2.4s, v0.4s, v0.4s
	VORR V15.B16, V0.B16, V0.B16
	THREE(BIT, 0, 1, 2)
	WORD $0x0f108400 // shrn v0.4h, v0.4s, #16
	VST1.P [V0.H4], 8(R0)
	AGAIN(4)
