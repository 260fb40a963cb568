//go:build !race

#include "textflag.h"

// func hasWideMultiply() bool
TEXT ·hasWideMultiply(SB), NOSPLIT, $0-1
	MOVL  $7, AX
	XORL  CX, CX
	CPUID
	BTL   $10, CX
	SETCS ret+0(FP)
	RET

// FOLD moves the lanes of acc ahead by the distance of k, and adds them to next.
#define FOLD(k, acc, next, sum) \
	VPCLMULQDQ $0x00, k, acc, Y5; \
	VPCLMULQDQ $0x11, k, acc, acc; \
	VPXOR      next, Y5, Y5; \
	VPXOR      Y5, acc, sum

// WORD3 takes one word into each of the three streams, 640 bytes apart.
#define WORD3(at) \
	CRC32Q at(DI), R8; \
	CRC32Q (at+640)(DI), R9; \
	CRC32Q (at+1280)(DI), R10

// SHIFT adds to X0 a sum, times the power of x at offset k of the multipliers.
#define SHIFT(sum, k) \
	VMOVQ      sum, X5; \
	VMOVQ      k(BX), X6; \
	VPCLMULQDQ $0x00, X6, X5, X5; \
	VPXOR      X5, X0, X0

// func blocks(register uint32, data []byte, m *multipliers) uint32
//
// A block is 17 rows of 128 bytes to fold, and then the three streams. Each part
// starts from zero, so one block's work overlaps the summing up of the last.
TEXT ·blocks(SB), NOSPLIT, $0-44
	MOVL           register+0(FP), AX
	MOVQ           data_base+8(FP), SI
	MOVQ           data_len+16(FP), CX
	MOVQ           m+32(FP), BX
	VBROADCASTI128 0(BX), Y8
	VBROADCASTI128 16(BX), Y9
	VBROADCASTI128 32(BX), Y10
	VBROADCASTI128 48(BX), Y11
	VBROADCASTI128 64(BX), Y12

block:
	VMOVDQU 0(SI), Y0
	VMOVDQU 32(SI), Y1
	VMOVDQU 64(SI), Y2
	VMOVDQU 96(SI), Y3
	LEAQ    2176(SI), DI
	XORL    R8, R8
	XORL    R9, R9
	XORL    R10, R10
	MOVL    $16, DX

row:
	ADDQ $128, SI
	FOLD(Y8, Y0, 0(SI), Y0)
	WORD3(0)
	FOLD(Y8, Y1, 32(SI), Y1)
	WORD3(8)
	FOLD(Y8, Y2, 64(SI), Y2)
	WORD3(16)
	FOLD(Y8, Y3, 96(SI), Y3)
	WORD3(24)
	WORD3(32)
	ADDQ $40, DI
	DECL DX
	JNZ  row

	// Bring the rows down to one lane, and that to a sum in R11.
	FOLD(Y9, Y0, Y3, Y3)
	FOLD(Y10, Y1, Y3, Y3)
	FOLD(Y11, Y2, Y3, Y3)
	VEXTRACTI128 $1, Y3, X4
	FOLD(Y12, Y3, Y4, Y3)
	XORL         R11, R11
	VMOVQ        X3, DX
	CRC32Q       DX, R11
	VPEXTRQ      $1, X3, DX
	CRC32Q       DX, R11

	// Move each sum to the end of the block, where the last stream's is already.
	VPXOR  X0, X0, X0
	SHIFT(R9, 80)
	SHIFT(R8, 88)
	SHIFT(R11, 96)
	SHIFT(AX, 104)
	VMOVQ  X0, DX
	XORL   AX, AX
	CRC32Q DX, AX
	XORL   R10, AX

	ADDQ $2048, SI
	SUBQ $4096, CX
	JNZ  block

	VZEROUPPER
	MOVL AX, ret+40(FP)
	RET
