#include "textflag.h"

#define SYS_write 1

// The kernel calls this: write(eventFD, &increment, 8).
TEXT handler<>(SB), NOSPLIT|NOFRAME, $0
	MOVQ ·eventFD(SB), DI
	LEAQ ·increment(SB), SI
	MOVL $8, DX
	MOVL $SYS_write, AX
	SYSCALL
	RET

// func handlerAddress() uintptr
TEXT ·handlerAddress(SB), NOSPLIT, $0-8
	LEAQ handler<>(SB), AX
	MOVQ AX, ret+0(FP)
	RET
