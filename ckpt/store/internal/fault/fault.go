// Package fault holds the store's kinds of error.
package fault

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"syscall"
)

// The kinds of error. Package store documents those that it exports.
var (
	ErrNoCheckpoint = errors.New("there has never been a checkpoint")
	ErrDamaged      = errors.New("damaged")
	ErrNewerFormat  = errors.New("written in a newer format")
	ErrLocked       = errors.New("in use by a live job")
	ErrInvalid      = errors.New("invalid")
	ErrAbandoned    = errors.New("the ranks have lost touch")
	ErrUnavailable  = errors.New("the object store is unavailable")
)

// Damaged returns an ErrDamaged that reads as the formatted text. If that wraps an
// ErrUnavailable it returns only that, since an outage says nothing about the stored bytes.
func Damaged(format string, args ...any) error {
	err := fmt.Errorf(format, args...)
	if errors.Is(err, ErrUnavailable) {
		return err
	}
	return &kinded{err, ErrDamaged}
}

// Invalid returns an ErrInvalid that reads as the formatted text.
func Invalid(format string, args ...any) error {
	return &kinded{fmt.Errorf(format, args...), ErrInvalid}
}

// OutOfSpace reports whether a disk is full, or a quota is used up.
func OutOfSpace(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

type kinded struct {
	error
	kind error
}

func (k *kinded) Unwrap() []error { return []error{k.error, k.kind} }

// ByRank gathers the errors of several ranks, which are added in rising order.
type ByRank struct {
	ranks []int
	errs  []error
}

// Add records err, unless it is nil.
func (b *ByRank) Add(rank int, err error) {
	if err != nil {
		b.ranks, b.errs = append(b.ranks, rank), append(b.errs, err)
	}
}

// Err returns nil, or one error that wraps all, names every rank and quotes a few.
func (b *ByRank) Err() error {
	const quoted = 3
	if len(b.errs) == 0 {
		return nil
	}
	var texts []string
	for i, err := range b.errs[:min(len(b.errs), quoted)] {
		texts = append(texts, fmt.Sprintf("rank %d: %v", b.ranks[i], err))
	}
	if len(b.errs) > quoted {
		texts = append(texts, "also "+Ranks(b.ranks[quoted:]))
	}
	return &gathered{strings.Join(texts, "; "), b.errs}
}

type gathered struct {
	text string
	errs []error
}

func (g *gathered) Error() string   { return g.text }
func (g *gathered) Unwrap() []error { return g.errs }

// Ranks names rising ranks, as in "rank 3" or "ranks 0-4, 7".
func Ranks(ranks []int) string {
	if len(ranks) == 1 {
		return "rank " + strconv.Itoa(ranks[0])
	}
	var runs []string
	for i := 0; i < len(ranks); i++ {
		first := ranks[i]
		for i+1 < len(ranks) && ranks[i+1] == ranks[i]+1 {
			i++
		}
		run := strconv.Itoa(first)
		if ranks[i] != first {
			run += "-" + strconv.Itoa(ranks[i])
		}
		runs = append(runs, run)
	}
	return "ranks " + strings.Join(runs, ", ")
}
