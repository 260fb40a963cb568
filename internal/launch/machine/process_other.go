//go:build !linux

package machine

import "syscall"

func rankAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

// exiting reports whether a child has been waited for.
func exiting(pid int) bool { return syscall.Kill(pid, 0) != nil }

// hangUps records nothing here, so failures count in the order in which the
// launcher sees them.
type hangUps struct{}

func recordHangUps() hangUps    { return hangUps{} }
func (hangUps) watch(int, int)  {}
func (hangUps) order(int) []int { return nil }
func (hangUps) close()          {}
