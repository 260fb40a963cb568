package mutated

import (
	"fmt"
	"os"
	"strconv"
	"sync/atomic"
)

// This file is added to each package that is mutated.

var (
	mutantNumber, _ = strconv.Atoi(os.Getenv("MUTANT"))
	// mutantLog, if MUTANT_LOG names it, gets the number of each mutant that would make a difference.
	mutantLog, _ = os.OpenFile(os.Getenv("MUTANT_LOG"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	mutantLogged [1 << 14]atomic.Bool
)

func mutantOn(number int) bool {
	if mutantLog != nil && !mutantLogged[number].Swap(true) {
		fmt.Fprintln(mutantLog, number)
	}
	return number == mutantNumber
}

func mutantPick[T comparable](number int, changed, original T) T {
	if changed != original && mutantOn(number) {
		return changed
	}
	return original
}

func mutantForce(number int, to, original bool) bool { return mutantPick(number, to, original) }

func mutantFlip(number int, original bool) bool { return mutantPick(number, !original, original) }
