package pool

import "slices"

const (
	// blockSize is how many values of a Table are allocated, and let go, together.
	blockSize = 32
	// Kept is how many values a Table, or a list of Spares, keeps after a burst.
	Kept = 4096
	// slackTicks is the number of ticks for which a Table must have been mostly free
	// before it shrinks, so that a program's regular bursts allocate nothing.
	slackTicks = 20
)

// A Slot is a value's identity in a Table.
type Slot struct {
	// Index is never 0.
	Index uint32
	// Generation tells the uses of one index apart. The value's owner raises it after each.
	Generation uint64
}

// A Table allocates values in blocks, and finds them by index. Unlike Names, it can give
// back part of a burst's memory while some values are still in use.
//
// Invariant: all holds the values of the blocks that are not nil, and the first spare
// places of stack those of them that are spare. The two have one length.
type Table[T any] struct {
	stack []*T
	spare uint
	all   []*T

	blocks []*[blockSize]T
	vacant []int // the blocks that are nil
	// generation is the first of a new value. It is above that of any value that has been
	// let go, so a name that outlived one cannot stand for the next to have its index.
	generation uint64
	slack      int // the ticks for which most values have been free
	// stranded is how many values were free, after the last shrinking, in blocks that were not.
	stranded int

	slot    func(*T) *Slot
	prepare func(*T)
}

// NewTable returns an empty table. slot finds a value's Slot, and prepare is called once
// for each value that is allocated.
func NewTable[T any](generation uint64, slot func(*T) *Slot, prepare func(*T)) Table[T] {
	return Table[T]{generation: generation, slot: slot, prepare: prepare}
}

// HasSpare reports whether Peek and Take may be called without Grow.
func (t *Table[T]) HasSpare() bool { return t.spare > 0 }

// Peek returns the value that Take would.
func (t *Table[T]) Peek() *T { return t.stack[t.spare-1] }

// Take returns a spare value, as it was put.
func (t *Table[T]) Take() *T {
	t.spare--
	return t.stack[t.spare]
}

// Put makes a value of the table's spare again.
func (t *Table[T]) Put(v *T) {
	t.spare++
	t.stack[t.spare-1] = v
}

// Grow adds spare values.
func (t *Table[T]) Grow() {
	number, block := len(t.blocks), new([blockSize]T)
	if last := len(t.vacant) - 1; last >= 0 {
		number, t.vacant = t.vacant[last], t.vacant[:last]
		t.blocks[number] = block
	} else {
		t.blocks = append(t.blocks, block)
	}
	for i := range block {
		v := &block[i]
		*t.slot(v) = Slot{Index: uint32(number*blockSize + i + 1), Generation: t.generation}
		t.prepare(v)
		t.all = append(t.all, v)
		t.stack = append(t.stack, nil)
	}
	for i := range block {
		t.Put(&block[blockSize-1-i])
	}
}

// InUse returns the number of values that are not spare.
func (t *Table[T]) InUse() int { return len(t.all) - int(t.spare) }

// All returns every value, spare or not, in an order that repeats.
func (t *Table[T]) All() []*T { return t.all }

// At returns the value that has an index, or nil.
func (t *Table[T]) At(index uint32) *T {
	if i := uint(index - 1); i/blockSize < uint(len(t.blocks)) && t.blocks[i/blockSize] != nil {
		return &t.blocks[i/blockSize][i%blockSize]
	}
	return nil
}

// Tick is called regularly. It reports whether the table is larger than it need be, and
// whether that has lasted long enough for it to shrink.
func (t *Table[T]) Tick() (oversized, due bool) {
	free := int(t.spare)
	mostlyFree := free == len(t.all) || free-t.stranded > max(Kept, (len(t.all)-t.stranded)/4*3)
	if len(t.all) <= Kept || !mostlyFree {
		t.slack = 0
		return false, false
	}
	t.slack = (t.slack + 1) % slackTicks
	return true, t.slack == 0
}

// Shrink lets go of the blocks whose values are all spare, but for those of the first keep values.
func (t *Table[T]) Shrink(keep int) {
	blockOf := func(v *T) uint32 { return (t.slot(v).Index - 1) / blockSize }
	spare := make([]uint8, len(t.blocks))
	for _, v := range t.stack[:t.spare] {
		spare[blockOf(v)]++
	}
	for number := keep / blockSize; number < len(spare); number++ {
		if spare[number] < blockSize {
			continue
		}
		for i := range blockSize {
			t.generation = max(t.generation, t.slot(&t.blocks[number][i]).Generation+1)
		}
		t.blocks[number] = nil
		t.vacant = append(t.vacant, number)
	}
	gone := func(v *T) bool { return t.blocks[blockOf(v)] == nil }
	t.all = slices.Clone(slices.DeleteFunc(t.all, gone))
	free := slices.DeleteFunc(t.stack[:t.spare], gone)
	t.stack = make([]*T, len(t.all))
	t.spare = uint(copy(t.stack, free))
	t.stranded = max(0, len(free)-keep)
}
