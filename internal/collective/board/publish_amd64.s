//go:build !race

#include "textflag.h"

// func publish(word *uint64, value uint64)
TEXT ·publish(SB), NOSPLIT, $0-16
	MOVQ word+0(FP), AX
	MOVQ value+8(FP), BX
	MOVQ BX, (AX)
	RET

// func claim(c *cell)
TEXT ·claim(SB), NOSPLIT, $0-8
	MOVQ c+0(FP), AX
	BYTE $0x0f; BYTE $0x0d; BYTE $0x08 // PREFETCHW (AX)
	RET
