package metrics

import "testing"

func TestARailsCountsDoNotFallWhenAPeerIsReplaced(t *testing.T) {
	r := newRails(nil)
	for _, step := range []struct {
		peer      int
		now, want traffic
	}{
		{1, traffic{5, 50}, traffic{5, 50}},
		{2, traffic{1, 10}, traffic{6, 60}},
		{1, traffic{7, 70}, traffic{8, 80}},
		{1, traffic{}, traffic{8, 80}},
		{1, traffic{9, 90}, traffic{17, 170}},
		{1, traffic{2, 100}, traffic{19, 270}},
	} {
		r.count(path{"tcp", step.peer}, step.now)
		if r.sent["tcp"] != step.want {
			t.Fatalf("after %v to rank %d the rail has %v, and not %v", step.now, step.peer, r.sent["tcp"], step.want)
		}
	}
}
