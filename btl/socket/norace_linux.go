//go:build !race

package socket

func raceRelease() {}
func raceAcquire() {}
