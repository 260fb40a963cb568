package btl_test

import (
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/btl"
)

func parseOne(s btl.Setting, text string) (btl.Values, error) {
	s.Key = "key"
	return btl.ParseSettings([]btl.Setting{s}, map[string]string{s.Key: text})
}

func TestDurationsMayBeSpelledOut(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"30 sec": 30 * time.Second, "30 Seconds": 30 * time.Second, "1 second": time.Second, "30secs": 30 * time.Second,
		"2 min": 2 * time.Minute, "1.5 MINUTES": 90 * time.Second, "1 hour": time.Hour, "2 hrs": 2 * time.Hour,
		"500 msec": 500 * time.Millisecond, "20 usec": 20 * time.Microsecond, "20 µs": 20 * time.Microsecond,
		"1 hour 30 min": 90 * time.Minute, "1 hour, 30 minutes": 90 * time.Minute, "1 minute and 5 s": 65 * time.Second,
		"2 days": 48 * time.Hour, "1d12h": 36 * time.Hour, ".5 day": 12 * time.Hour, "30\u00a0sec\r\n": 30 * time.Second,
	} {
		if v, err := parseOne(btl.Setting{Kind: btl.Duration}, text); err != nil || v.Duration("key") != want {
			t.Errorf("%q gives %v, %v; want %v", text, v.Duration("key"), err, want)
		}
	}
}

func TestDoubtfulDurationsAreRefused(t *testing.T) {
	for _, text := range []string{
		"", "sec", "-30 sec", "1,5 sec", "1 min 30", "1:30", "2 months", "1..5 sec", "1e3 sec", "200000 days", "100000 days 100000 days",
	} {
		if v, err := parseOne(btl.Setting{Kind: btl.Duration}, text); err == nil {
			t.Errorf("%q gives %v", text, v.Duration("key"))
		}
	}
}

func TestASynonymStandsOnlyForAChoiceThatIsOffered(t *testing.T) {
	for want, choices := range map[string][]string{"warn": {"info", "warn"}, "warning": {"warn", "warning"}, "": {"info"}} {
		v, err := parseOne(btl.Setting{Kind: btl.Choice, Choices: choices}, "Warning")
		if v.Text("key") != want || (err != nil) != (want == "") {
			t.Errorf("among %q it gives %q, %v; want %q", choices, v.Text("key"), err, want)
		}
	}
}
