package pool

import "testing"

type value struct {
	Slot
	prepared int
}

const firstGeneration = 5

func newTable() *Table[value] {
	t := NewTable(firstGeneration, func(v *value) *Slot { return &v.Slot }, func(v *value) { v.prepared++ })
	return &t
}

func take(t *Table[value], n int) (taken []*value) {
	for range n {
		if !t.HasSpare() {
			t.Grow()
		}
		taken = append(taken, t.Take())
	}
	return taken
}

func put(t *Table[value], values []*value) {
	for _, v := range values {
		t.Put(v)
	}
}

// ticksUntilDue returns 0 if the table says that it is not oversized.
func ticksUntilDue(t *Table[value]) int {
	for ticks := 1; ; ticks++ {
		switch oversized, due := t.Tick(); {
		case due:
			return ticks
		case !oversized:
			return 0
		}
	}
}

func TestATableFindsEachValueByItsIndexAndNothingByAnyOther(t *testing.T) {
	table := newTable()
	taken := take(table, 3*blockSize)
	for i, v := range taken {
		if *v != (value{Slot{uint32(i + 1), firstGeneration}, 1}) || table.At(v.Index) != v || table.All()[i] != v {
			t.Fatalf("value %d is %+v", i, v)
		}
	}
	for _, index := range []uint32{0, 3*blockSize + 1, 1<<32 - 1} {
		if v := table.At(index); v != nil {
			t.Errorf("index %d stands for %+v", index, v)
		}
	}
	table.Put(taken[7])
	if table.Peek() != taken[7] || table.Take() != taken[7] || table.HasSpare() {
		t.Error("the value that was put is not the one spare")
	}
}

func TestATableShrinksOnlyWhenABurstHasBeenOverForAWhile(t *testing.T) {
	table := newTable()
	put(table, take(table, Kept))
	if ticksUntilDue(table) != 0 {
		t.Fatal("a small table is oversized")
	}
	put(table, take(table, 4*Kept))
	for range slackTicks - 1 {
		table.Tick()
	}
	burst := take(table, 4*Kept)
	if ticksUntilDue(table) != 0 {
		t.Fatal("a table is oversized during a burst")
	}
	put(table, burst)
	if got := ticksUntilDue(table); got != slackTicks {
		t.Fatalf("it is due %d ticks after the last burst, want %d", got, slackTicks)
	}
	table.Shrink(Kept)
	if len(table.All()) != Kept || ticksUntilDue(table) != 0 {
		t.Errorf("it keeps %d values", len(table.All()))
	}
}

func TestAnIndexThatOutlivesItsBlockNeverComesBackInTheSameGeneration(t *testing.T) {
	table := newTable()
	taken := take(table, 3*blockSize)
	stale, inUse := taken[blockSize], taken[len(taken)-1]
	stale.Generation += 100
	put(table, taken[:len(taken)-1])
	table.Shrink(blockSize)
	if table.At(stale.Index) != nil || table.At(inUse.Index) != inUse || len(table.All()) != 2*blockSize {
		t.Fatalf("it keeps %d values, or the wrong ones", len(table.All()))
	}
	for _, v := range take(table, len(taken)-1) {
		if v == inUse || table.At(v.Index) != v {
			t.Fatalf("it hands out %+v", v)
		}
	}
	if v := table.At(stale.Index); v == nil || v.Generation <= stale.Generation {
		t.Errorf("%+v has taken the place of %+v", v, stale)
	}
}

func TestATableThatCannotShrinkStopsTryingUntilAllIsFree(t *testing.T) {
	table := newTable()
	var inUse []*value
	for i, v := range take(table, 4*Kept) {
		if i%blockSize == 0 {
			inUse = append(inUse, v)
		} else {
			table.Put(v)
		}
	}
	if ticksUntilDue(table) == 0 {
		t.Fatal("it does not try once")
	}
	table.Shrink(Kept)
	if len(table.All()) != 4*Kept || ticksUntilDue(table) != 0 {
		t.Fatalf("with a value of each block in use it keeps %d, or tries again", len(table.All()))
	}
	put(table, inUse)
	if ticksUntilDue(table) == 0 {
		t.Error("it does not try when all are free")
	}
}
