#include "textflag.h"

#define SYS_write 64

// The kernel calls this: write(eventFD, &increment, 8). A load straight from a variable would
// change R27, which a C function must keep.
TEXT handler<>(SB), NOSPLIT|NOFRAME, $0
	MOVD $·eventFD(SB), R0
	MOVD (R0), R0
	MOVD $·increment(SB), R1
	MOVD $8, R2
	MOVD $SYS_write, R8
	SVC
	RET

// func handlerAddress() uintptr
TEXT ·handlerAddress(SB), NOSPLIT, $0-8
	MOVD $handler<>(SB), R0
	MOVD R0, ret+0(FP)
	RET
