package logqueue

import (
	"log/slog"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/railyard-mpi/railyard/internal/sched"
)

// A page is a log without times, whose writer waits at gate.
type page struct {
	gate  chan struct{}
	level slog.LevelVar

	mu   sync.Mutex
	text strings.Builder
}

func (p *page) Write(b []byte) (int, error) {
	<-p.gate
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.text.Write(b)
}

func (p *page) String() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.text.String()
}

func newPage() (*page, *Queue, *slog.Logger) {
	p := &page{gate: make(chan struct{})}
	timeless := func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey {
			return slog.Attr{}
		}
		return a
	}
	q, l := New(sched.Host(), slog.New(slog.NewTextHandler(p, &slog.HandlerOptions{Level: &p.level, ReplaceAttr: timeless})))
	return p, q, l
}

func TestRecordsKeepTheirOrderAndAttributes(t *testing.T) {
	p, q, l := newPage()
	l.With("rank", 1).WithGroup("path").Warn("down", "peer", 2)
	l.Debug("unwanted")
	l.Info("up")
	close(p.gate)
	q.Flush()
	if want := "level=WARN msg=down rank=1 path.peer=2\nlevel=INFO msg=up\n"; p.String() != want {
		t.Errorf("the log is %q, want %q", p, want)
	}
}

func TestAHandlerThatIsStuckHoldsNobodyUpAndLearnsWhatItMissed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, q, l := newPage()
		l.Info("first")
		synctest.Wait()
		for range maxQueued + 7 {
			l.Info("more")
		}
		q.Flush()
		close(p.gate)
		q.Flush()
		if n := strings.Count(p.String(), "msg=more"); n != maxQueued || !strings.HasSuffix(p.String(), "fell behind\" dropped=7\n") {
			t.Errorf("%d records were kept, and the log ends in %q", n, p.String()[len(p.String())-60:])
		}
	})
}

func TestALevelThatIsLoweredTakesEffect(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, q, l := newPage()
		close(p.gate)
		p.level.Set(slog.LevelDebug)
		time.Sleep(2 * levelCacheTime)
		l.Debug("wanted")
		q.Flush()
		if !strings.Contains(p.String(), "wanted") {
			t.Errorf("the log is %q", p)
		}
	})
}
