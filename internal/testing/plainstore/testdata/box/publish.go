package box

func publish(word *uint64) { *word = 1 }
