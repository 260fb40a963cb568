package fabric

import (
	"errors"
	"fmt"
	"syscall"
	"testing"
)

func TestAnErrorIsItsErrno(t *testing.T) {
	err := fmt.Errorf("opening a path: %w", &Error{Code: syscall.EMFILE, text: "fi_send: Too many open files"})
	if !errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENOMEM) {
		t.Errorf("%v is not EMFILE alone", err)
	}
}
