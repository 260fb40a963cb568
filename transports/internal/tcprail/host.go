package tcprail

// Host identifies this process's network stack. Two processes with the same one
// reach each other over loopback.
func Host() [16]byte { return thisHost() }
