#include "textflag.h"

// func prefetch(word *uint64, lines uint64)
TEXT ·prefetch(SB), NOSPLIT, $0-16
	MOVQ word+0(FP), AX
	MOVQ lines+8(FP), CX

line:
	BYTE $0x0f; BYTE $0x0d; BYTE $0x08 // PREFETCHW (AX), which the assembler lacks
	ADDQ $64, AX
	DECQ CX
	JNZ  line
	RET
