package ckpt_test

import (
	"errors"
	"os"
	"slices"
	"strconv"
	"testing"

	"github.com/railyard-mpi/railyard/ckpt"
	"github.com/railyard-mpi/railyard/ckpt/store"
	"github.com/railyard-mpi/railyard/mpi"
)

func (r *rank) applied(changes ...ckpt.Change) (applied []bool) {
	for _, c := range changes {
		applied = append(applied, get(r.Applied(c)))
	}
	return applied
}

func TestNamesChangeOverSeveralReleases(t *testing.T) {
	releases := []func(r *rank){
		func(r *rank) {
			must(r.Protect("t", new(5+r.me)), r.Protect("scratch", &[]string{"x"}), r.ProtectFile("log", writing(func() {}), ignoring))
		},
		func(r *rank) { must(r.Protect("time", new(5+r.me)), r.ProtectShared("heat", new(2.5))) },
		func(r *rank) { must(r.Protect("clock", new(5+r.me)), r.ProtectShared("energy", new(2.5))) },
	}
	changes := []ckpt.Change{
		ckpt.Renamed("t", "time"), ckpt.Dropped("scratch"), ckpt.Renamed("log", "diary"), ckpt.Dropped("diary"), ckpt.Optional("heat"),
		ckpt.Renamed("time", "clock"), ckpt.Renamed("heat", "energy"),
	}
	for i, want := range [][]bool{{true, true, true, true, true, true, false}, {5: true, 6: true}, {6: false}} {
		t.Run(strconv.Itoa(i), func(t *testing.T) {
			cfg := fresh(t)
			runJob(t, cfg, 2, func(r *rank) {
				releases[i](r)
				r.save()
			})
			runJob(t, cfg, 2, func(r *rank) {
				clock, energy := 0, -1.0
				must(r.Declare(changes...), r.Protect("clock", &clock), r.ProtectShared("energy", &energy))
				r.restore()
				equal("the variables", []any{5 + r.me, []float64{-1, 2.5, 2.5}[i]}, []any{clock, energy})
				equal("the changes that were applied", want, r.applied(changes...))
				r.save()
				r.restore()
				equal("those that a new checkpoint needs", make([]bool, len(changes)), r.applied(changes...))
			})
		})
	}
}

type (
	oldSwarm struct {
		Name   string
		Junk   map[string][]any
		Grains []grain
		ByName map[string]grain
		Best   *grain
		Pair   [2]grain
		Kids   []oldSwarm
	}
	swarm struct {
		Kids   []swarm
		Title  string
		Extra  []int
		Grains []chargedGrain
		ByName map[string]chargedGrain
		Best   *chargedGrain
		Pair   [2]chargedGrain
	}
)

func TestFieldsChangeWhereverTheirStructIs(t *testing.T) {
	cfg := fresh(t)
	g := grainsOf(0, []int{3})
	runJob(t, cfg, 1, func(r *rank) {
		s := oldSwarm{"a", map[string][]any{"j": {1, "x", []float64{1, 2}, nil}}, g, map[string]grain{"k": g[1], "l": g[2]}, &g[1], [2]grain(g), []oldSwarm{{Name: "kid"}}}
		var grown []grain
		s.Grains = nil // so that its length is not steady
		must(r.Protect("swarm", &s), r.Protect("one", &g[1]), r.Protect("array", &[1][2]grain{s.Pair}), r.Protect("roomy", &grown), r.Protect("tight", &grown))
		s.Grains, grown = g, g
		r.save()
	})
	runJob(t, cfg, 1, func(r *rank) {
		given := chargedGrain{Charge: 9, ID: -1}
		one, array, stale := given, [1][2]chargedGrain{{given}}, slices.Repeat([]chargedGrain{given}, 4)
		roomy, tight := stale[:1], []chargedGrain{given}
		s := swarm{Extra: []int{4}, Grains: []chargedGrain{given}, ByName: map[string]chargedGrain{"k": given, "gone": given}, Best: new(given), Pair: array[0]}
		must(r.Protect("swarm", &s), r.Protect("one", &one), r.Protect("array", &array), r.Protect("roomy", &roomy), r.Protect("tight", &tight))
		must(r.Declare(grainChanges()...), r.Declare(ckpt.RenamedField[swarm]("Name", "Title"), ckpt.DroppedField[swarm]("Junk"), ckpt.OptionalField[swarm]("Extra")))
		r.restore()
		want := []chargedGrain{{9, 0, 0}, {0, 1, 0.5}, {0, 2, 1}}
		kept := chargedGrain{9, 1, 0.5}
		equal("the slices, of which one is in place", [][]chargedGrain{want, want, want}, [][]chargedGrain{roomy, tight, stale[:3]})
		equal("the plain values", []any{kept, [2]chargedGrain(want)}, []any{one, array[0]})
		equal("the swarm", swarm{[]swarm{{Title: "kid"}}, "a", []int{4}, want, map[string]chargedGrain{"k": kept, "l": want[2]}, &kept, [2]chargedGrain(want)}, s)
	})
}

func TestAStructGainsItsFirstPointerAndLosesItAgain(t *testing.T) {
	type plain struct{ Step, Seed int }
	type named struct {
		Name       string
		Seed, Step int
	}
	cfg := fresh(t)
	runJob(t, cfg, 1, func(r *rank) {
		must(r.Protect("one", &plain{1, 2}), r.Protect("many", &[]plain{{3, 4}}), r.Protect("deep", &[][]plain{{{5, 6}}}), r.Save(r.ctx))
	})
	runJob(t, cfg, 1, func(r *rank) {
		one, many, deep := named{Name: "given"}, []named(nil), [][]named(nil)
		must(r.Protect("one", &one), r.Protect("many", &many), r.Protect("deep", &deep), r.Declare(ckpt.OptionalField[named]("Name")))
		r.restore()
		equal("with the pointer", []named{{"given", 2, 1}, {"", 4, 3}, {"", 6, 5}}, []named{one, many[0], deep[0][0]})
		r.save()
	})
	runJob(t, cfg, 1, func(r *rank) {
		one, many, deep := plain{}, []plain(nil), [][]plain(nil)
		must(r.Protect("one", &one), r.Protect("many", &many), r.Protect("deep", &deep), r.Declare(ckpt.DroppedField[plain]("Name")))
		r.restore()
		equal("without it", []plain{{1, 2}, {3, 4}, {5, 6}}, []plain{one, many[0], deep[0][0]})
	})
}

func TestSharedMemoryStaysSharedWhenItsTypeChanges(t *testing.T) {
	type matrix[E any] struct {
		Rows [][]E
		Flat []E
		A, B *E
	}
	cfg := fresh(t)
	runJob(t, cfg, 1, func(r *rank) {
		g := grainsOf(0, []int{2})
		must(r.Protect("m", &matrix[grain]{[][]grain{g[:1], g[1:]}, g, &g[1], &g[1]}), r.Protect("a", &g), r.Protect("b", &g), r.Save(r.ctx))
	})
	runJob(t, cfg, 1, func(r *rank) {
		g, a, p := []chargedGrain{{Charge: 1}, {Charge: 2}}, []chargedGrain{{Charge: 1}, {Charge: 2}}, &chargedGrain{Charge: 2}
		m, b := matrix[chargedGrain]{[][]chargedGrain{g[:1], g[1:]}, g, p, p}, a
		must(r.Protect("m", &m), r.Protect("a", &a), r.Protect("b", &b), r.Declare(grainChanges()...))
		r.restore()
		want := []chargedGrain{{1, 0, 0}, {2, 1, 0.5}}
		equal("the contents", []any{want, want, want[1]}, []any{m.Flat, b, *m.B})
		equal("the sharing", []bool{true, true, true}, []bool{&m.Rows[1][0] == &m.Flat[1], &a[0] == &b[0], m.A == m.B})
	})
}

func TestASteadyLengthFollowsItsRenamedField(t *testing.T) {
	type now struct{ Cells []int }
	cfg := fresh(t)
	runJob(t, cfg, 1, func(r *rank) { must(r.Protect("s", &struct{ Grid []int }{make([]int, 3)}), r.Save(r.ctx)) })
	for range 2 { // the second time from a checkpoint of the new program
		runJob(t, cfg, 1, func(r *rank) {
			s := now{make([]int, 4)}
			must(r.Protect("s", &s), r.Declare(ckpt.RenamedField[now]("Grid", "Cells")))
			r.cannotRestore(ckpt.ErrMismatch, "at .Cells had 3 elements")
			s.Cells = nil
			r.restore()
			r.save()
		})
	}
}

func TestARefusalNamesTheChangeThatWouldAllowIt(t *testing.T) {
	type twoInOne struct {
		ID   int32
		X    float64
		Note float64
	}
	type key struct{ ID int32 }
	cfg := fresh(t)
	runJob(t, cfg, 1, func(r *rank) {
		must(r.Protect("first", new(1)), r.Protect("v", &map[grain][]grain{{}: {{}}}), r.Save(r.ctx))
	})
	for _, c := range []struct {
		name    string
		pointer any
		changes []ckpt.Change
		texts   []string
	}{
		{"w", new(int), nil, []string{`ckpt.Dropped("v")`, `ckpt.Renamed("v", ...)`}},
		{"w", new(int), []ckpt.Change{ckpt.Dropped("v")}, []string{`ckpt.Optional("w")`}},
		{"w", new(int), []ckpt.Change{ckpt.Renamed("v", "first"), ckpt.Optional("w")}, []string{`both "first" and "v"`}},
		{"v", new(map[grain][]chargedGrain), nil, []string{
			"at [][], ", `ckpt.OptionalField[ckpt_test.chargedGrain]("Charge")`, `ckpt.DroppedField[ckpt_test.chargedGrain]("Note")`, "ckpt.RenamedField",
		}},
		{"v", new(map[grain][]chargedGrain), grainChanges()[1:], []string{"the field Charge is new"}},
		{"v", new(map[grain][]twoInOne), nil, []string{"at [][].Note, it was int8, and is now float64", `ckpt.Convert("v", func(old map[struct{ID int32;`}},
		{"v", new(int), []ckpt.Change{ckpt.Convert("v", strconv.Atoi)}, []string{"no conversion starts from the saved type, map[struct{ID int32;"}},
		{"v", new(map[grain][]key), []ckpt.Change{ckpt.RenamedField[key]("X", "ID"), ckpt.DroppedField[key]("Note")}, []string{`both the fields "ID" and "X"`}},
		{"v", new(map[key][]grain), []ckpt.Change{ckpt.DroppedField[key]("X"), ckpt.DroppedField[key]("Note")}, []string{"two of them may have become one"}},
	} {
		runJob(t, cfg, 1, func(r *rank) {
			first := 0
			must(r.Protect("first", &first), r.Protect(c.name, c.pointer), r.Declare(c.changes...))
			r.cannotRestore(ckpt.ErrMismatch, c.texts...)
			equal("a variable after the refusal", 0, first)
		})
	}
}

func keep[T any](v T) (T, error) { return v, nil }

func TestChangesThatCannotBeTrueAreErrors(t *testing.T) {
	cfg := fresh(t)
	narrow := func(x float64) (float32, error) { return float32(x), nil }
	widen := func(x float32) (float64, error) { return float64(x), nil }
	runJob(t, cfg, 1, func(r *rank) {
		must(r.Protect("n", new(1)))
		for text, changes := range map[string][]ckpt.Change{
			"must come from a function":   {{}},
			"both optional and dropped":   {ckpt.Optional("a"), ckpt.Renamed("a", "b"), ckpt.Dropped("b")},
			"both dropped and renamed":    {ckpt.Dropped("a"), ckpt.Renamed("a", "b")},
			`to "b" and renamed to "c"`:   {ckpt.Renamed("a", "b"), ckpt.Renamed("a", "c")},
			"in a circle":                 {ckpt.Renamed("a", "b"), ckpt.Renamed("b", "a")},
			`contradicts ckpt.Dropped("n`: {ckpt.Dropped("n")},
			`["ID" "Note" "X"]`:           {ckpt.OptionalField[grain]("Id")},
			`"Y", which is not among`:     {ckpt.RenamedField[grain]("Z", "Y")},
			"still is a field":            {ckpt.DroppedField[grain]("X")},
			"is not a struct":             {ckpt.OptionalField[*grain]("X")},
			"needs a function":            {ckpt.Convert[int, int]("n", nil)},
			"declared twice":              {ckpt.Convert("n", widen), ckpt.Convert("n", widen)},
			"no checkpoint holds":         {ckpt.SavedAs[chan int]("n")},
		} {
			fails(r.Declare(changes...), mpi.ErrInvalid, text)
		}
		_, err := r.Applied(ckpt.Optional("a"))
		fails(err, mpi.ErrInvalid, "has not been declared")
		must(r.Declare(ckpt.Renamed("m", "n"), ckpt.Renamed("m", "n")))
		fails(r.Protect("m", new(1)), mpi.ErrInvalid, `ckpt.Renamed("m", "n")`)
	})
	// These are found even when there is no checkpoint, and on a rank that has declared nothing.
	for text, changes := range map[string][]ckpt.Change{
		`"lsit" is declared optional`:  {ckpt.Optional("lsit")},
		`"lsit", which is not`:         {ckpt.Renamed("old", "lsit")},
		"no slice or value of that":    {ckpt.Convert("lsit", widen)},
		"has a ckpt_test.grain in it":  {ckpt.OptionalField[grain]("X")},
		"could not tell []float64":     {ckpt.Convert("list", keep[float64])},
		"no further conversion":        {ckpt.Convert("list", narrow)},
		"it leads to int8":             {ckpt.Convert("list", keep[int8])},
		"converted element by element": {ckpt.Convert("list", func(int) ([]float64, error) { return nil, nil })},
	} {
		runJob(t, cfg, 2, func(r *rank) {
			must(ckpt.ProtectList(r.Manager, "list", new([]float64), nil), r.Declare(changes[:r.me]...))
			r.cannotRestore(mpi.ErrInvalid, text)
		})
	}
}

func TestConversionsAreChosenByTheSavedTypeAndChained(t *testing.T) {
	type third struct {
		Text string
		Via  *int
	}
	changes := []ckpt.Change{
		ckpt.Convert("v", func(old []int32) (map[string]int, error) { return map[string]int{"n": int(old[1])}, nil }),
		ckpt.Convert("v", func(old map[string]int) (third, error) { return third{"converted", new(old["n"])}, nil }),
		ckpt.Convert("each", func(old grain) (string, error) { return strconv.Itoa(int(old.ID)), nil }),
		ckpt.Convert("each", strconv.Atoi),
		ckpt.OptionalField[grain]("Note"),
	}
	type firstGrain struct {
		ID int32
		X  float64
	}
	for i, c := range []struct {
		v, each any
		text    string
		applied []bool
	}{
		{&[]int32{0, 7}, &[]firstGrain{{4, 0}, {5, 0}}, "converted", []bool{true, true, true, true, true}},
		{&map[string]int{"n": 7}, &[]string{"4", "5"}, "converted", []bool{false, true, false, true, false}},
		{&third{"new", new(7)}, &[]int{4, 5}, "new", make([]bool, 5)},
	} {
		t.Run(strconv.Itoa(i), func(t *testing.T) {
			cfg := fresh(t)
			runJob(t, cfg, 1, func(r *rank) { must(r.ProtectShared("v", c.v), r.ProtectShared("each", c.each), r.Save(r.ctx)) })
			runJob(t, cfg, 2, func(r *rank) {
				n, each := 0, []int(nil)
				v := third{Via: &n}
				must(r.ProtectShared("v", &v), r.ProtectShared("each", &each), r.Declare(changes...))
				r.restore()
				equal("the values, one of them through the pointer", []any{c.text, 7, []int{4, 5}}, []any{v.Text, n, each})
				equal("the changes that were applied", c.applied, r.applied(changes...))
				r.save()
			})
		})
	}
}

func TestBlocksChangeWhileTheyAreRedistributed(t *testing.T) {
	type cell struct{ Place int }
	type hotCell struct{ Heat, Place int }
	cfg := fresh(t)
	global, place := []int{6, 4}, func(place int, _ bool) int { return place }
	runJob(t, cfg, 2, func(r *rank) {
		b := blockOf(r.me, global, []int{2, 1}, 1)
		var cells []cell
		for _, p := range cellsOf(b, place) {
			cells = append(cells, cell{p})
		}
		must(r.ProtectBlock("a", &cells, b), r.ProtectBlock("b", &cells, b), r.Protect("tied", new(1)), r.Save(r.ctx))
	})
	errOwn := errors.New("own")
	for _, grid := range [][]int{{2, 1}, {1, 2}, {2, 2}} {
		runJob(t, cfg, product(grid), func(r *rank) {
			b := blockOf(r.me, global, grid, 1)
			want := cellsOf(b, place)
			hot, numbers, fail := slices.Repeat([]hotCell{{Heat: 3}}, len(want)), []int(nil), r.me == 1
			must(r.ProtectBlock("hot", &hot, b), r.ProtectBlock("b", &numbers, b))
			must(r.Declare(ckpt.Renamed("a", "hot"), ckpt.Dropped("tied"), ckpt.OptionalField[hotCell]("Heat"), ckpt.Convert("b", func(c cell) (int, error) {
				return c.Place, map[bool]error{true: errOwn}[fail]
			})))
			r.cannotRestore(errOwn, "on rank 1", `"b"`, "converting element")
			fail = false
			r.restore()
			equal("the converted cells", want, numbers)
			for i, c := range hot {
				equal("a cell", hotCell{3, want[i]}, c)
			}
		})
	}
}

// It is not parallel, since it counts what the whole process allocates.
func TestElementsAreConvertedInLittleMemory(t *testing.T) {
	cfg := ckpt.Config{Dir: t.TempDir()}
	old := grainsOf(0, []int{bulkSize / 16})
	runJob(t, cfg, 1, func(r *rank) { must(r.Protect("a", &old), r.Protect("b", &bulky[[]grain]{Data: old}), r.Save(r.ctx)) })
	runJob(t, cfg, 1, func(r *rank) {
		places, b := make([]float64, len(old)), bulky[[]chargedGrain]{Data: make([]chargedGrain, len(old))}
		must(r.Protect("a", &places), r.Protect("b", &b), r.Declare(grainChanges()...))
		must(r.Declare(ckpt.Convert("a", func(g grain) (float64, error) { return g.X, nil })))
		if n := allocated(r.restore); n > bulkSize*3/4 {
			t.Errorf("Restore allocated %d bytes to convert %d elements twice", n, len(old))
		}
		for i, g := range old {
			if places[i] != g.X || b.Data[i].Place != g.X {
				t.Errorf("element %d is %v and %v", i, places[i], b.Data[i])
				break
			}
		}
	})
}

func TestObjectsFollowTheirNames(t *testing.T) {
	cfg := fresh(t)
	runJob(t, cfg, 2, func(r *rank) {
		cells, side, idle := series(r.me, 4), get(r.world.Dup(r.ctx)), get(r.world.Dup(r.ctx))
		inside, apart := get(mpi.NewWindow(r.ctx, r.world, cells[1:])), get(mpi.NewWindow(r.ctx, r.world, series(r.me, 2)))
		must(r.Protect("a", &cells), r.Protect("inside", &inside), r.Protect("b", &apart), r.Protect("side", &side), r.Protect("idle", &idle))
		must(mpi.Send(r.ctx, side, series(r.me, 1), r.next, 3), r.Save(r.ctx))
		r.interrupt()
	})
	run := func(body func(r *rank, windows *[2]*mpi.Window[int32])) {
		runJob(t, cfg, 2, func(r *rank) {
			windows := new([2]*mpi.Window[int32])
			must(r.Protect("inside", &windows[0]), r.Protect("apart", &windows[1]))
			must(r.Declare(ckpt.Renamed("a", "cells"), ckpt.Renamed("b", "apart"), ckpt.Dropped("idle")))
			body(r, windows)
		})
	}
	run(func(r *rank, _ *[2]*mpi.Window[int32]) {
		must(r.Protect("cells", new([]int32)), r.Declare(ckpt.Dropped("side")))
		r.cannotRestore(ckpt.ErrMismatch, `"side" cannot be dropped`)
		must(r.Unprotect("cells"), r.Protect("cells", new([]int64)), r.Declare(ckpt.Convert("cells", func(n int32) (int64, error) { return int64(n), nil })))
		r.cannotRestore(ckpt.ErrMismatch, `its memory lay in "a"`, `ckpt.Dropped("inside")`)
	})
	run(func(r *rank, windows *[2]*mpi.Window[int32]) {
		var side *mpi.Comm
		must(r.Protect("cells", new([]int32)), r.Protect("side", &side))
		r.restore()
		r.expect(side, r.next, 3, series(r.next, 1))
		for i, w := range windows {
			got := make([]int32, 1)
			must(mpi.Get(r.ctx, w, got, w.Region(r.next), i))
			equal("the window's element", series(r.next, 2)[1], got[0])
		}
		must(r.Save(r.ctx), windows[0].Free(r.ctx), windows[1].Free(r.ctx))
	})
}

func TestAMessageThatMayHaveAChangedTypeIsRefused(t *testing.T) {
	type flat struct{ X, Y float64 }
	type solid struct{ X, Y, Z float64 }
	type renamed struct{ X, Height float64 }
	added := ckpt.OptionalField[solid]("Z")
	converted := ckpt.Convert("p", func(bulky[[]flat]) (bulky[[]solid], error) { return bulky[[]solid]{}, nil })
	for name, c := range map[string]struct {
		pointer any
		changes []ckpt.Change
		numbers int
		refused bool
	}{
		"a new field":           {new(bulky[[]solid]), []ckpt.Change{added}, 6, true},
		"a conversion":          {new(bulky[[]solid]), []ckpt.Change{converted}, 6, true},
		"a message of no point": {new(bulky[[]solid]), []ckpt.Change{added}, 3, false},
		"a new name":            {new(bulky[[]renamed]), []ckpt.Change{ckpt.RenamedField[renamed]("Y", "Height")}, 6, false},
	} {
		t.Run(name, func(t *testing.T) {
			cfg := fresh(t)
			runJob(t, cfg, 1, func(r *rank) {
				must(r.Protect("p", new(bulky[[]flat])), mpi.Bsend(r.ctx, r.world, make([]float64, c.numbers), 0, 4), r.Save(r.ctx))
				r.interrupt()
			})
			runJob(t, cfg, 1, func(r *rank) {
				must(r.Protect("p", c.pointer), r.Declare(c.changes...))
				if c.refused {
					r.cannotRestore(ckpt.ErrMismatch, "with tag 4 may hold a struct{X float64; Y float64}", "ckpt.OldMessages()")
					must(r.Declare(ckpt.OldMessages()))
				}
				r.restore()
				equal("the message's length", c.numbers, get(mpi.Recv(r.ctx, r.world, make([]float64, 6), 0, 4)).Count)
			})
		})
	}
}

func TestAValueInAMessageIsRefusedWhenAnyTypeHasChanged(t *testing.T) {
	cfg := fresh(t)
	sent := bulky[[]grain]{Data: grainsOf(0, []int{2})}
	runJob(t, cfg, 1, func(r *rank) {
		must(r.Protect("p", new(grain)), mpi.SendValue(r.ctx, r.world, sent, 0, 4), r.Save(r.ctx))
		r.interrupt()
	})
	runJob(t, cfg, 1, func(r *rank) {
		must(r.Protect("p", new(chargedGrain)), r.Declare(grainChanges()...))
		r.cannotRestore(ckpt.ErrMismatch, "ckpt.OldMessages()")
		must(r.Declare(ckpt.OldMessages()))
		r.restore()
		got, _, err := mpi.RecvValue[bulky[[]grain]](r.ctx, r.world, 0, 4)
		must(err)
		equal("the message", sent, got)
	})
}

func TestASaveOfAChangedStateRepeatsNothing(t *testing.T) {
	for name, want := range map[string][]uint64{"n": {3, 1}, "renamed": {3, 2}} {
		t.Run(name, func(t *testing.T) {
			cfg := fresh(t)
			cfg.Keep = 2
			runJob(t, cfg, 1, func(r *rank) {
				n := 1
				must(r.Protect("n", &n), r.Save(r.ctx))
				n++
				r.save()
			})
			runJob(t, cfg, 1, func(r *rank) {
				must(r.Protect(name, new(0)))
				if name != "n" {
					must(r.Declare(ckpt.Renamed("n", name)))
				}
				r.restore()
				r.save()
			})
			var kept []uint64
			for _, c := range get(store.Archive{Dir: cfg.Dir}.List(t.Context())) {
				kept = append(kept, c.ID)
			}
			equal("the checkpoints that are kept", want, kept)
		})
	}
}

// These checkpoints record only a hash of the type, and version 1 not even the names of the fields in a sample.
func TestStatingTheOldTypeIsEnoughForTheFixtures(t *testing.T) {
	type reading struct {
		Unit int32
		Time float64
	}
	type later struct {
		Name    string
		Samples []reading
	}
	changes := []ckpt.Change{ckpt.OptionalField[reading]("Unit"), ckpt.DroppedField[reading]("Kind")}
	for _, field := range []string{"Weights", "Rows", "Counts", "Masks", "Extra", "Blob", "Bias", "Empty", "None"} {
		changes = append(changes, ckpt.DroppedField[later](field))
	}
	for _, version := range []string{"version1-values", "version2-values"} {
		t.Run(version, func(t *testing.T) {
			cfg := fresh(t)
			must(os.CopyFS(cfg.Dir, os.DirFS("testdata/"+version)))
			runJob(t, cfg, 1, func(r *rank) {
				var got later
				must(r.Protect("net", &got), r.Declare(changes...))
				r.cannotRestore(ckpt.ErrMismatch, `ckpt.SavedAs[T]("net")`)
				must(r.Declare(ckpt.SavedAs[network]("net"), ckpt.OldMessages()))
				r.restore()
				equal("the value", later{"net", []reading{{0, 2}, {0, 4}}}, got)
				r.interrupt()
			})
			runJob(t, cfg, 1, func(r *rank) {
				var weights []float32
				must(r.Protect("net", &weights), r.Declare(ckpt.OldMessages()))
				must(r.Declare(ckpt.Convert("net", func(old network) ([]float32, error) { return old.Weights, nil })))
				r.restore()
				equal("the converted value", savedNetwork().Weights, weights)
				r.interrupt()
			})
		})
	}
}

// Version 1 cannot tell a struct of one number from another, nor from the number.
func TestAStatedTypeComesBeforeOneThatOnlyLooksLikeIt(t *testing.T) {
	type counted struct{ Count int }
	type timed struct{ Time int }
	replaced := []ckpt.Change{ckpt.DroppedField[timed]("Count"), ckpt.OptionalField[timed]("Time")}
	double := ckpt.Convert("step", func(old counted) (timed, error) { return timed{2 * old.Count}, nil })
	triple := ckpt.Convert("step", func(old int) (timed, error) { return timed{3 * old}, nil })
	type lapsed struct{ Lapse int }
	replacedEarlier := []ckpt.Change{
		ckpt.DroppedField[lapsed]("Count"), ckpt.OptionalField[lapsed]("Lapse"),
		ckpt.Convert("step", func(old lapsed) (timed, error) { return timed{old.Lapse + 5}, nil }),
	}
	for name, c := range map[string]struct {
		changes []ckpt.Change
		want    int
		refusal string
		version int // 1 unless given
	}{
		"nothing":               {want: 12},
		"a conversion":          {changes: []ckpt.Change{double}, want: 24},
		"a field":               {changes: replaced, refusal: "in the place of a dropped one"},
		"a field, stated":       {changes: append(replaced[:2:2], ckpt.SavedAs[counted]("step")), want: -1},
		"an old type's field":   {changes: replacedEarlier, refusal: "in the place of a dropped one"},
		"an old type's, stated": {changes: append(replacedEarlier[:3:3], ckpt.SavedAs[counted]("step")), want: 5},
		"two conversions":       {changes: []ckpt.Change{double, triple}, refusal: "it may be"},
		"two, in version 2":     {changes: []ckpt.Change{double, triple}, version: 2, want: 36},
	} {
		t.Run(name, func(t *testing.T) {
			cfg := fresh(t)
			must(os.CopyFS(cfg.Dir, os.DirFS("testdata/version"+strconv.Itoa(max(c.version, 1)))))
			runJob(t, cfg, 2, func(r *rank) {
				step, f := timed{-1}, new(fixture)
				f.protect(r)
				must(r.Unprotect("step"), r.ProtectShared("step", &step), r.Declare(c.changes...), r.Declare(ckpt.OldMessages()))
				if c.refusal != "" {
					r.cannotRestore(ckpt.ErrMismatch, c.refusal)
					return
				}
				r.restore()
				equal("the step", c.want, step.Time)
				r.interrupt()
			})
		})
	}
}
