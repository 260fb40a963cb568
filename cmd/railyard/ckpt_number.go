package main

import (
	"errors"
	"reflect"
	"strconv"
	"strings"
)

// This file has the flags of railyard ckpt that take numbers. Those of pflag would read 00000010,
// as the name of a checkpoint's folder has it, as octal.

// A decimal is a flag that holds a number in base 10.
type decimal[T int | uint64] struct{ number *T }

func (d decimal[T]) Set(text string) error {
	n, err := strconv.ParseUint(strings.TrimSpace(text), 10, strconv.IntSize-1)
	if err != nil {
		return errors.New("it is not a whole number from 0 up")
	}
	*d.number = T(n)
	return nil
}

func (d decimal[T]) String() string { return strconv.FormatUint(uint64(*d.number), 10) }
func (d decimal[T]) Type() string   { return reflect.TypeFor[T]().String() }

// decimals is a flag that holds such numbers, with commas between. It may be repeated.
type decimals []uint64

func (d *decimals) Set(text string) error {
	for part := range strings.SplitSeq(text, ",") {
		var n uint64
		if err := (decimal[uint64]{&n}).Set(part); err != nil {
			return err
		}
		*d = append(*d, n)
	}
	return nil
}

func (d *decimals) String() string { return "" }
func (d *decimals) Type() string   { return "numbers" }
