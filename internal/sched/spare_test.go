package sched

import "testing"

func TestASpareProcIsAddedOnlyWhereGoHasChosenOne(t *testing.T) {
	for _, c := range []struct {
		name        string
		cpus, procs int
		variable    string
		want        bool
	}{
		{"one CPU", 1, 1, "", true},
		{"a variable that Go ignores", 1, 1, "0", true},
		{"another", 1, 1, "many", true},
		{"the variable", 1, 1, "1", false},
		{"a call that has lowered it", 4, 1, "", false},
		{"a call that has raised it", 1, 3, "", false},
		{"several CPUs", 4, 4, "", false},
	} {
		if got := lacksSpareProc(c.cpus, c.procs, c.variable); got != c.want {
			t.Errorf("%s: got %v", c.name, got)
		}
	}
}
