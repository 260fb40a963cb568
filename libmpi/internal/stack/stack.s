// The frame is all that there is to this function, on any processor. Stacks grow by doubling.
TEXT ·Grow(SB), 0, $4194304-0
	RET
