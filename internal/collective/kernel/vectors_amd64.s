//go:build !race

#include "textflag.h"

// An operation OP(b, a) leaves a∘b in a. It may use Y4 to Y6, and constants from Y14 on.

// BEGIN and END go round the bytes, with the next 64 of a in Y0 and Y1, and those of b in Y2 and Y3.
#define BEGIN \
	MOVQ dst+0(FP), DI \
	MOVQ a+8(FP), SI \
	MOVQ b+16(FP), DX \
	MOVQ n+24(FP), CX \
	XORQ AX, AX \
loop: \
	VMOVDQU (SI)(AX*1), Y0 \
	VMOVDQU 32(SI)(AX*1), Y1 \
	VMOVDQU (DX)(AX*1), Y2 \
	VMOVDQU 32(DX)(AX*1), Y3

#define END \
	VMOVDQU Y0, (DI)(AX*1) \
	VMOVDQU Y1, 32(DI)(AX*1) \
	ADDQ $64, AX \
	CMPQ AX, CX \
	JB loop \
	VZEROUPPER \
	RET

#define SIMPLE(INSTRUCTION) BEGIN; INSTRUCTION Y2, Y0, Y0; INSTRUCTION Y3, Y1, Y1; END
#define EACH(OP) BEGIN; OP(Y2, Y0); OP(Y3, Y1); END

#define CONSTANT(value, x, y) MOVQ value, BX; VMOVQ BX, x; VPBROADCASTQ x, y
#define SIGNS32 CONSTANT($0x8000000080000000, X15, Y15)
#define SIGNS64 CONSTANT($0x8000000000000000, X15, Y15)

// The even and the odd bytes are multiplied apart. Y15 has the even ones set.
#define MULTIPLY8(b, a) \
	VPSRLW $8, a, Y4 \
	VPSRLW $8, b, Y5 \
	VPMULLW Y5, Y4, Y4 \
	VPSLLW $8, Y4, Y4 \
	VPMULLW b, a, a \
	VPAND Y15, a, a \
	VPOR Y4, a, a

#define MULTIPLY64(b, a) \
	VPSRLQ $32, a, Y4 \
	VPSRLQ $32, b, Y5 \
	VPMULUDQ b, Y4, Y4 \
	VPMULUDQ a, Y5, Y5 \
	VPADDQ Y5, Y4, Y4 \
	VPSLLQ $32, Y4, Y4 \
	VPMULUDQ b, a, a \
	VPADDQ Y4, a, a

#define MIN_INT64(b, a) VPCMPGTQ b, a, Y4; VBLENDVPD Y4, b, a, a
#define MAX_INT64(b, a) VPCMPGTQ a, b, Y4; VBLENDVPD Y4, b, a, a
#define MIN_UINT64(b, a) VPXOR Y15, a, Y4; VPXOR Y15, b, Y5; VPCMPGTQ Y5, Y4, Y4; VBLENDVPD Y4, b, a, a
#define MAX_UINT64(b, a) VPXOR Y15, a, Y4; VPXOR Y15, b, Y5; VPCMPGTQ Y4, Y5, Y4; VBLENDVPD Y4, b, a, a

// The processor's minimum gives its second operand for a NaN or for two zeros. The bits of both
// orders together give Go's. A maximum is the minimum of the opposites.
#define MIN_FLOAT32(b, a) VMINPS b, a, Y4; VMINPS a, b, a; VPOR Y4, a, a
#define MIN_FLOAT64(b, a) VMINPD b, a, Y4; VMINPD a, b, a; VPOR Y4, a, a
#define MAX_FLOAT32(b, a) VPXOR Y15, a, a; VPXOR Y15, b, b; MIN_FLOAT32(b, a); VPXOR Y15, a, a
#define MAX_FLOAT64(b, a) VPXOR Y15, a, a; VPXOR Y15, b, b; MIN_FLOAT64(b, a); VPXOR Y15, a, a

#define MULTIPLY_COMPLEX128(b, a) \
	VPERMILPD $15, a, Y4 \
	VPERMILPD $5, b, Y5 \
	VMULPD Y5, Y4, Y4 \
	VMOVDDUP a, a \
	VMULPD b, a, a \
	VADDSUBPD Y4, a, a

// WIDE_PRODUCT leaves in x the product of the 16 bytes at an offset, done in float64.
#define WIDE_PRODUCT(offset, x) \
	VCVTPS2PD offset(SI)(AX*1), Y7 \
	VCVTPS2PD offset(DX)(AX*1), Y8 \
	MULTIPLY_COMPLEX128(Y8, Y7) \
	VCVTPD2PSY Y7, x

// A located element is a value in 8 bytes and then an index. VALUES leaves those of a in Y4 and those
// of b in Y5. KEEP takes the elements of b where Y6 is set, or where Y7 is and the index is lower.
#define VALUES VPUNPCKLQDQ Y1, Y0, Y4; VPUNPCKLQDQ Y3, Y2, Y5

#define KEEP \
	VPUNPCKHQDQ Y1, Y0, Y4 \
	VPUNPCKHQDQ Y3, Y2, Y5 \
	VPCMPGTQ Y5, Y4, Y4 \
	VPAND Y4, Y7, Y7 \
	VPOR Y7, Y6, Y6 \
	VPUNPCKLQDQ Y6, Y6, Y4 \
	VPUNPCKHQDQ Y6, Y6, Y5 \
	VBLENDVPD Y4, Y2, Y0, Y0 \
	VBLENDVPD Y5, Y3, Y1, Y1

#define EQUAL $0
#define UNORDERED $3
#define LESS $17

// RANK sets Y6 where the float of b comes first, and Y7 where neither does.
#define RANK(COMPARE) \
	VPXOR Y15, Y4, Y4 \
	VPXOR Y15, Y5, Y5 \
	COMPARE LESS, Y4, Y5, Y6 \
	COMPARE EQUAL, Y4, Y5, Y7 \
	COMPARE UNORDERED, Y4, Y4, Y4 \
	COMPARE UNORDERED, Y5, Y5, Y5 \
	VPANDN Y5, Y4, Y8 \
	VPOR Y8, Y6, Y6 \
	VPAND Y5, Y4, Y8 \
	VPOR Y8, Y7, Y7

// CONVERT and CONVERTED go round the elements, with the next 8 from number AX on.
#define CONVERT \
	MOVQ dst+0(FP), DI \
	MOVQ src+8(FP), SI \
	MOVQ n+16(FP), CX \
	XORQ AX, AX \
loop:

#define CONVERTED ADDQ $8, AX; CMPQ AX, CX; JB loop; VZEROUPPER; RET

TEXT ·add8(SB), NOSPLIT, $0-32
	SIMPLE(VPADDB)

TEXT ·multiply8(SB), NOSPLIT, $0-32
	CONSTANT($0x00ff00ff00ff00ff, X15, Y15)
	EACH(MULTIPLY8)

TEXT ·minInt8(SB), NOSPLIT, $0-32
	SIMPLE(VPMINSB)

TEXT ·maxInt8(SB), NOSPLIT, $0-32
	SIMPLE(VPMAXSB)

TEXT ·minUint8(SB), NOSPLIT, $0-32
	SIMPLE(VPMINUB)

TEXT ·maxUint8(SB), NOSPLIT, $0-32
	SIMPLE(VPMAXUB)

TEXT ·add16(SB), NOSPLIT, $0-32
	SIMPLE(VPADDW)

TEXT ·multiply16(SB), NOSPLIT, $0-32
	SIMPLE(VPMULLW)

TEXT ·minInt16(SB), NOSPLIT, $0-32
	SIMPLE(VPMINSW)

TEXT ·maxInt16(SB), NOSPLIT, $0-32
	SIMPLE(VPMAXSW)

TEXT ·minUint16(SB), NOSPLIT, $0-32
	SIMPLE(VPMINUW)

TEXT ·maxUint16(SB), NOSPLIT, $0-32
	SIMPLE(VPMAXUW)

TEXT ·add32(SB), NOSPLIT, $0-32
	SIMPLE(VPADDD)

TEXT ·multiply32(SB), NOSPLIT, $0-32
	SIMPLE(VPMULLD)

TEXT ·minInt32(SB), NOSPLIT, $0-32
	SIMPLE(VPMINSD)

TEXT ·maxInt32(SB), NOSPLIT, $0-32
	SIMPLE(VPMAXSD)

TEXT ·minUint32(SB), NOSPLIT, $0-32
	SIMPLE(VPMINUD)

TEXT ·maxUint32(SB), NOSPLIT, $0-32
	SIMPLE(VPMAXUD)

TEXT ·add64(SB), NOSPLIT, $0-32
	SIMPLE(VPADDQ)

TEXT ·multiply64(SB), NOSPLIT, $0-32
	EACH(MULTIPLY64)

TEXT ·minInt64(SB), NOSPLIT, $0-32
	EACH(MIN_INT64)

TEXT ·maxInt64(SB), NOSPLIT, $0-32
	EACH(MAX_INT64)

TEXT ·minUint64(SB), NOSPLIT, $0-32
	SIGNS64
	EACH(MIN_UINT64)

TEXT ·maxUint64(SB), NOSPLIT, $0-32
	SIGNS64
	EACH(MAX_UINT64)

TEXT ·addFloat32(SB), NOSPLIT, $0-32
	SIMPLE(VADDPS)

TEXT ·multiplyFloat32(SB), NOSPLIT, $0-32
	SIMPLE(VMULPS)

TEXT ·minFloat32(SB), NOSPLIT, $0-32
	EACH(MIN_FLOAT32)

TEXT ·maxFloat32(SB), NOSPLIT, $0-32
	SIGNS32
	EACH(MAX_FLOAT32)

TEXT ·multiplyComplex64(SB), NOSPLIT, $0-32
	BEGIN
	WIDE_PRODUCT(0, X0)
	WIDE_PRODUCT(16, X2)
	WIDE_PRODUCT(32, X1)
	WIDE_PRODUCT(48, X3)
	VINSERTF128 $1, X2, Y0, Y0
	VINSERTF128 $1, X3, Y1, Y1
	END

TEXT ·addFloat64(SB), NOSPLIT, $0-32
	SIMPLE(VADDPD)

TEXT ·multiplyFloat64(SB), NOSPLIT, $0-32
	SIMPLE(VMULPD)

TEXT ·minFloat64(SB), NOSPLIT, $0-32
	EACH(MIN_FLOAT64)

TEXT ·maxFloat64(SB), NOSPLIT, $0-32
	SIGNS64
	EACH(MAX_FLOAT64)

TEXT ·multiplyComplex128(SB), NOSPLIT, $0-32
	EACH(MULTIPLY_COMPLEX128)

TEXT ·andBits(SB), NOSPLIT, $0-32
	SIMPLE(VPAND)

TEXT ·orBits(SB), NOSPLIT, $0-32
	SIMPLE(VPOR)

TEXT ·xorBits(SB), NOSPLIT, $0-32
	SIMPLE(VPXOR)

TEXT ·locateIntegers(SB), NOSPLIT, $0-48
	VPBROADCASTQ flip+32(FP), Y15
	VMOVQ shift+40(FP), X14
	BEGIN
	VALUES
	VPSLLQ X14, Y4, Y4
	VPSLLQ X14, Y5, Y5
	VPXOR Y15, Y4, Y4
	VPXOR Y15, Y5, Y5
	VPCMPGTQ Y5, Y4, Y6
	VPCMPEQQ Y5, Y4, Y7
	KEEP
	END

TEXT ·locateFloat32(SB), NOSPLIT, $0-40
	VPBROADCASTQ flip+32(FP), Y15
	BEGIN
	VALUES
	RANK(VCMPPS)
	VPSHUFD $0xa0, Y6, Y6
	VPSHUFD $0xa0, Y7, Y7
	KEEP
	END

TEXT ·locateFloat64(SB), NOSPLIT, $0-40
	VPBROADCASTQ flip+32(FP), Y15
	BEGIN
	VALUES
	RANK(VCMPPD)
	KEEP
	END

TEXT ·widenFloat16(SB), NOSPLIT, $0-24
	CONVERT
	VCVTPH2PS (SI)(AX*2), Y0
	VMOVDQU Y0, (DI)(AX*4)
	CONVERTED

TEXT ·narrowFloat16(SB), NOSPLIT, $0-24
	CONVERT
	VMOVDQU (SI)(AX*4), Y0
	VCVTPS2PH $0, Y0, X0
	VMOVDQU X0, (DI)(AX*2)
	CONVERTED

TEXT ·widenBFloat16(SB), NOSPLIT, $0-24
	CONVERT
	VPMOVZXWD (SI)(AX*2), Y0
	VPSLLD $16, Y0, Y0
	VMOVDQU Y0, (DI)(AX*4)
	CONVERTED

// This is roundToBFloat16.
TEXT ·narrowBFloat16(SB), NOSPLIT, $0-24
	CONSTANT($0x0000000100000001, X13, Y13)
	CONSTANT($0x00007fff00007fff, X14, Y14)
	CONSTANT($0x0040000000400000, X15, Y15)
	CONVERT
	VMOVDQU (SI)(AX*4), Y0
	VPSRLD $16, Y0, Y1
	VPAND Y13, Y1, Y1
	VPADDD Y14, Y1, Y1
	VPADDD Y0, Y1, Y1
	VCMPPS UNORDERED, Y0, Y0, Y2
	VPOR Y15, Y0, Y0
	VBLENDVPS Y2, Y0, Y1, Y0
	VPSRLD $16, Y0, Y0
	VEXTRACTI128 $1, Y0, X1
	VPACKUSDW X1, X0, X0
	VMOVDQU X0, (DI)(AX*2)
	CONVERTED
