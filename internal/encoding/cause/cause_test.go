package cause

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"syscall"
	"testing"
)

func TestErrorsIsAnswersAlikeAtBothEnds(t *testing.T) {
	own, invalid := errors.New("the program's own"), New(fs.ErrInvalid.Error())
	wrapping := fmt.Errorf("a sentinel that wraps %w", io.EOF)
	targets := []error{
		own, invalid, wrapping, fs.ErrInvalid, io.EOF, fs.ErrNotExist, fs.ErrPermission,
		syscall.ENOENT, syscall.ENOSPC, context.Canceled, context.DeadlineExceeded,
	}
	for _, first := range targets {
		for _, second := range targets[:8] {
			sent := fmt.Errorf("saving: %w", errors.Join(&fs.PathError{Op: "open", Path: "x", Err: first}, second))
			if errno, ok := errors.AsType[syscall.Errno](first); ok && errno != syscall.ENOENT && errors.Is(second, syscall.ENOENT) {
				continue // only the first errno brings what it stands for
			}
			got := Pack(fmt.Errorf("%w", Pack(sent).Unpack())).Unpack() // by way of a third rank
			for _, target := range targets {
				if errors.Is(got, target) != errors.Is(sent, target) || got.Error() != sent.Error() {
					t.Errorf("%q arrived as %q, and is %T %q: %v", sent, got, target, target, errors.Is(got, target))
				}
			}
		}
	}
}

func TestNoErrorArrivesAsNone(t *testing.T) {
	if err := Pack(nil).Unpack(); err != nil {
		t.Error(err)
	}
}

func TestAHugeErrorIsCutAndKeepsItsCause(t *testing.T) {
	var all []error
	for i := range 1000 {
		all = append(all, fmt.Errorf("%s %d: %w", strings.Repeat("é", 50), i, io.EOF))
	}
	p := Pack(errors.Join(append(all, context.Canceled)...))
	if err := p.Unpack(); len(p) > headerSize+8*maxMarks+maxText || !errors.Is(err, io.EOF) || !errors.Is(err, context.Canceled) {
		t.Errorf("%d bytes gave %.100v", len(p), err)
	}
}

func FuzzUnpack(f *testing.F) {
	f.Add([]byte(Pack(fmt.Errorf("x: %w", syscall.EIO))))
	f.Add([]byte{0, 0, 0, 0, 200, 1})
	f.Fuzz(func(t *testing.T, data []byte) {
		if err := Packed(data).Unpack(); (err == nil) != (len(data) == 0) {
			t.Errorf("%x gave %v", data, err)
		}
	})
}
