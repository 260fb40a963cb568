package faulty

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/railyard-mpi/railyard/btl"
)

// A Plan says which faults to inject. Each chance is from 0 to 1, and is drawn
// anew for every frame. The zero Plan injects nothing.
type Plan struct {
	// Drop is the chance that a frame is lost.
	Drop float64
	// Dup is the chance that a frame is sent twice.
	Dup float64
	// Reorder is the chance that a frame is overtaken by the next on its path.
	Reorder float64
	// Corrupt is the chance that one bit of the header or the payload flips.
	Corrupt float64
	// Delay is the chance that a frame is held back for a random time.
	Delay float64
	// Silence is the chance that a frame starts an outage, during which its
	// path loses everything in that direction.
	Silence float64
	// Error is the chance that the path fails and is reset.
	Error float64

	// Lag is the longest that a frame is held back. The default is 10 ms.
	Lag time.Duration
	// Outage is how long a silence lasts. The default is 200 ms.
	Outage time.Duration
	// Seed picks the faults. Each rank and rail draws its own series from it.
	Seed uint64
}

const (
	defaultLag    = 10 * time.Millisecond
	defaultOutage = 200 * time.Millisecond
	maxDuration   = time.Hour
	maxText       = 1024
)

const acceptedForms = "want a list such as drop=0.01,dup=1%,seed=7, where " +
	"drop, dup, reorder, corrupt, delay, silence and error are chances from 0 to 1, " +
	"lag and outage are the lengths of a delay and a silence, such as 20ms, " +
	"and seed is a whole number"

// A field is one named value of a plan.
type field[T any] struct {
	key   string
	value *T
}

func (p *Plan) chances() []field[float64] {
	return []field[float64]{
		{"drop", &p.Drop}, {"dup", &p.Dup}, {"reorder", &p.Reorder}, {"corrupt", &p.Corrupt},
		{"delay", &p.Delay}, {"silence", &p.Silence}, {"error", &p.Error},
	}
}

func (p *Plan) durations() []field[time.Duration] {
	return []field[time.Duration]{{"lag", &p.Lag}, {"outage", &p.Outage}}
}

// Parse reads a plan in the form of RAILYARD_FAULTS: up to 1,024 bytes of
// key=value pairs, separated by commas, whose keys are the names of Plan's
// fields. Letter case and spaces do not matter, and a chance may be given as a
// percentage. An empty text is the zero Plan.
func Parse(text string) (Plan, error) {
	if len(text) > maxText {
		return Plan{}, fmt.Errorf("the list of faults is longer than %d bytes; %s", maxText, acceptedForms)
	}
	text = strings.ToLower(strings.Join(strings.FieldsFunc(text, unicode.IsSpace), ""))
	var p Plan
	seen := make(map[string]bool)
	for pair := range strings.SplitSeq(text, ",") {
		if pair == "" {
			continue
		}
		key, value, _ := strings.Cut(pair, "=")
		err := p.set(key, value)
		if seen[key] {
			err = errors.New("given twice")
		}
		if err = cmp.Or(err, p.validate()); err != nil {
			return Plan{}, fmt.Errorf("bad fault %q: %w; %s", pair, err, acceptedForms)
		}
		seen[key] = true
	}
	return p, nil
}

func (p *Plan) set(key, value string) (err error) {
	for _, f := range p.chances() {
		if f.key == key {
			number, percent := strings.CutSuffix(value, "%")
			if *f.value, err = strconv.ParseFloat(number, 64); err != nil {
				return errors.New("not a chance")
			}
			if percent {
				*f.value /= 100
			}
			return nil
		}
	}
	for _, f := range p.durations() {
		if f.key == key {
			*f.value, err = parseDuration(value)
			return err
		}
	}
	if key != "seed" {
		return errors.New("unknown name")
	}
	if p.Seed, err = strconv.ParseUint(value, 10, 64); err != nil {
		return errors.New("not a whole number")
	}
	return nil
}

// parseDuration takes the forms of a setting, except for a bare number: that would be
// seconds, where a fault more often lasts milliseconds.
func parseDuration(text string) (time.Duration, error) {
	const key = "time"
	values, err := btl.ParseSettings([]btl.Setting{{Key: key, Kind: btl.Duration}}, map[string]string{key: text})
	if err != nil || text != "0" && !strings.ContainsFunc(text, unicode.IsLetter) {
		return 0, errors.New("not a length of time")
	}
	return values.Duration(key), nil
}

func (p *Plan) validate() error {
	for _, f := range p.chances() {
		if inRange := *f.value >= 0 && *f.value <= 1; !inRange { // NaN is not
			return fmt.Errorf("%s is not from 0 to 1", f.key)
		}
	}
	for _, f := range p.durations() {
		if *f.value < 0 || *f.value > maxDuration {
			return fmt.Errorf("%s is not from 0 to 1h", f.key)
		}
	}
	return nil
}

// String returns the plan in the form that Parse reads.
func (p Plan) String() string {
	var b strings.Builder
	for _, f := range p.chances() {
		if *f.value != 0 {
			fmt.Fprintf(&b, "%s=%g,", f.key, *f.value)
		}
	}
	for _, f := range p.durations() {
		if *f.value != 0 {
			fmt.Fprintf(&b, "%s=%v,", f.key, *f.value)
		}
	}
	fmt.Fprintf(&b, "seed=%d", p.Seed)
	return b.String()
}
