//go:build !race

#include "textflag.h"

// ADD_SLICES adds the CX bytes at SI to those at DI, 128 in each turn.
#define ADD_SLICES(VADD) \
loop:                        \
	VMOVUPS (DI), Y0         \
	VMOVUPS 32(DI), Y1       \
	VMOVUPS 64(DI), Y2       \
	VMOVUPS 96(DI), Y3       \
	VADD    (SI), Y0, Y0     \
	VADD    32(SI), Y1, Y1   \
	VADD    64(SI), Y2, Y2   \
	VADD    96(SI), Y3, Y3   \
	VMOVUPS Y0, (DI)         \
	VMOVUPS Y1, 32(DI)       \
	VMOVUPS Y2, 64(DI)       \
	VMOVUPS Y3, 96(DI)       \
	ADDQ    $128, DI         \
	ADDQ    $128, SI         \
	SUBQ    $128, CX         \
	JNZ     loop             \
	VZEROUPPER

// func addGroups64(acc, in []float64)
TEXT ·addGroups64(SB), NOSPLIT, $0-48
	MOVQ acc_base+0(FP), DI
	MOVQ acc_len+8(FP), CX
	MOVQ in_base+24(FP), SI
	SHLQ $3, CX
	ADD_SLICES(VADDPD)
	RET

// func addGroups32(acc, in []float32)
TEXT ·addGroups32(SB), NOSPLIT, $0-48
	MOVQ acc_base+0(FP), DI
	MOVQ acc_len+8(FP), CX
	MOVQ in_base+24(FP), SI
	SHLQ $2, CX
	ADD_SLICES(VADDPS)
	RET

// func addIntegers64(acc, in []int64)
TEXT ·addIntegers64(SB), NOSPLIT, $0-48
	MOVQ acc_base+0(FP), DI
	MOVQ acc_len+8(FP), CX
	MOVQ in_base+24(FP), SI
	SHLQ $3, CX
	ADD_SLICES(VPADDQ)
	RET

// func addIntegers32(acc, in []int32)
TEXT ·addIntegers32(SB), NOSPLIT, $0-48
	MOVQ acc_base+0(FP), DI
	MOVQ acc_len+8(FP), CX
	MOVQ in_base+24(FP), SI
	SHLQ $2, CX
	ADD_SLICES(VPADDD)
	RET
