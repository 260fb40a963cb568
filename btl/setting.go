package btl

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A Kind is the form of a setting's value.
type Kind uint8

// The kinds of setting. All but Text forgive letter case and spaces.
const (
	Text     Kind = iota // any text, trimmed
	Choice               // one of Setting.Choices; "warning" stands for "warn", "err" for "error", and a Switch's words for "on" and "off"
	Switch               // on or off, true or false, yes or no, 1 or 0
	Count                // a whole number, not negative
	Size                 // bytes: 65536, 64k, 64 KiB, 1.5M; every unit is a power of 1024
	Duration             // 250ms, 1m30s, 30 sec, 2 hours, or a number of seconds; not negative
)

// MaxSettingLength is the longest text of a setting's value.
const MaxSettingLength = 4096

// A Setting declares something that a user can set.
type Setting struct {
	// Key is in lower case, with words joined by underscores.
	Key string
	// Usage is one line for the user.
	Usage string
	Kind  Kind
	// Default is the value, as a user would write it, when none is given.
	Default string
	// Choices lists the values of a Choice, in lower case.
	Choices []string
	// Min and Max bound a Count, a Size or, in nanoseconds, a Duration. A Max
	// of 0 sets no bound.
	Min, Max int64
}

// Values holds parsed settings. Asking for a key that was not declared, or as
// the wrong kind, gives a zero.
type Values struct {
	byKey map[string]value
	env   func(string) (string, bool) // nil stands for the process's environment
}

type value struct {
	text   string
	number int64
}

// Text returns the value of a Text or a Choice.
func (v Values) Text(key string) string { return v.byKey[key].text }

// Bool returns the value of a Switch.
func (v Values) Bool(key string) bool { return v.byKey[key].number != 0 }

// Int returns the value of a Count or a Size.
func (v Values) Int(key string) int { return int(v.byKey[key].number) }

// Duration returns the value of a Duration.
func (v Values) Duration(key string) time.Duration { return time.Duration(v.byKey[key].number) }

// LookupEnv is [os.LookupEnv] for the environment that the settings came from,
// which a program may have put in place of the process's. A transport uses it
// for variables that are not its own settings.
func (v Values) LookupEnv(name string) (string, bool) {
	if v.env == nil {
		return os.LookupEnv(name)
	}
	return v.env(name)
}

// WithEnv returns the same values, with lookup as their [Values.LookupEnv].
func (v Values) WithEnv(lookup func(name string) (string, bool)) Values {
	v.env = lookup
	return v
}

var validKey = regexp.MustCompile(`^[a-z][a-z0-9]*(_[a-z0-9]+)*$`)

// ParseSettings returns a value for each declared setting: the one given under
// its key, or its default where that is missing or blank. An error for a bad
// value shows the accepted forms.
func ParseSettings(declared []Setting, given map[string]string) (Values, error) {
	values := Values{byKey: make(map[string]value, len(declared))}
	for _, s := range declared {
		if _, repeated := values.byKey[s.Key]; repeated || !validKey.MatchString(s.Key) {
			return Values{}, fmt.Errorf("setting %q: a key must be unique, in lower-case words joined by underscores", s.Key)
		}
		text := given[s.Key]
		if strings.TrimSpace(text) == "" {
			text = s.Default
		}
		v, err := s.parse(text)
		if err != nil {
			return Values{}, fmt.Errorf("setting %s: %w", s.Key, err)
		}
		values.byKey[s.Key] = v
	}
	for _, key := range slices.Sorted(maps.Keys(given)) {
		if _, ok := values.byKey[key]; !ok {
			return Values{}, fmt.Errorf("there is no setting %q", key)
		}
	}
	return values, nil
}

// Check returns an error that shows the accepted forms if text is not a value
// of the setting.
func (s *Setting) Check(text string) error {
	_, err := s.parse(text)
	return err
}

func (s *Setting) parse(text string) (value, error) {
	if len(text) > MaxSettingLength {
		return value{}, fmt.Errorf("the value has %d bytes; the limit is %d", len(text), MaxSettingLength)
	}
	word := strings.ToLower(strings.Join(strings.Fields(text), ""))
	var (
		n     int64
		ok    bool
		forms string
	)
	switch s.Kind {
	case Text:
		return value{text: strings.TrimSpace(text)}, nil
	case Choice:
		if usual, ok := synonyms[word]; ok && !slices.Contains(s.Choices, word) {
			word = usual
		}
		if !slices.Contains(s.Choices, word) {
			return value{}, fmt.Errorf("%q is not one of %s", text, strings.Join(s.Choices, ", "))
		}
		return value{text: word}, nil
	case Switch:
		n, ok = switchWords[word]
		forms = "on or off"
	case Count:
		n, ok = parseCount(word)
		forms = "a whole number"
	case Size:
		n, ok = parseSize(word)
		forms = "a size such as 4096, 64k or 1.5 MiB"
	case Duration:
		n, ok = parseDuration(word)
		forms = "a duration such as 500ms, 30s, 1m30s or 2 hours"
	default:
		return value{}, errors.New("unknown kind of setting")
	}
	if !ok || n < s.Min || (s.Max > 0 && n > s.Max) {
		return value{}, fmt.Errorf("%q is not %s%s", text, forms, s.bounds())
	}
	return value{number: n}, nil
}

func (s *Setting) bounds() string {
	show := func(n int64) string {
		if s.Kind == Duration {
			return time.Duration(n).String()
		}
		return strconv.FormatInt(n, 10)
	}
	switch {
	case s.Max > 0:
		return fmt.Sprintf(", from %s to %s", show(s.Min), show(s.Max))
	case s.Min > 0:
		return ", at least " + show(s.Min)
	}
	return ""
}

// synonyms gives the usual names of choices for the others that people type.
var synonyms = map[string]string{
	"warning": "warn", "warnings": "warn", "err": "error", "errors": "error",
	"true": "on", "yes": "on", "1": "on", "false": "off", "no": "off", "0": "off",
}

var switchWords = map[string]int64{"on": 1, "true": 1, "yes": 1, "1": 1, "off": 0, "false": 0, "no": 0, "0": 0}

func parseCount(word string) (int64, bool) {
	n, err := strconv.ParseUint(word, 10, 63)
	return int64(n), err == nil
}

var sizeForm = regexp.MustCompile(`^([0-9]+(?:\.[0-9]+)?)(?:([kmgt])i?)?b?$`)

func parseSize(word string) (int64, bool) {
	m := sizeForm.FindStringSubmatch(word)
	if m == nil {
		return 0, false
	}
	n, err := strconv.ParseFloat(m[1], 64)
	if m[2] != "" {
		n = math.Ldexp(n, 10*(1+strings.Index("kmgt", m[2])))
	} else if n != math.Trunc(n) {
		return 0, false
	}
	return int64(n), err == nil && n < 1<<53
}

// timeUnits lists the names of each unit. The first is the one that time.ParseDuration
// knows, and times is how many of those the unit is.
var timeUnits = []struct {
	names []string
	times int64
}{
	{[]string{"ns", "nsec", "nsecs", "nanosecond", "nanoseconds"}, 1},
	{[]string{"us", "µs", "μs", "usec", "usecs", "µsec", "μsec", "microsecond", "microseconds"}, 1},
	{[]string{"ms", "msec", "msecs", "millis", "millisec", "millisecs", "millisecond", "milliseconds"}, 1},
	{[]string{"s", "sec", "secs", "second", "seconds"}, 1},
	{[]string{"m", "min", "mins", "minute", "minutes"}, 1},
	{[]string{"h", "hr", "hrs", "hour", "hours"}, 1},
	{[]string{"h", "d", "day", "days"}, 24},
}

// durationTerm matches the first number and unit of a duration, and what joins them to the next.
var durationTerm = regexp.MustCompile(`^([0-9.]+)(\pL+?)(?:,|,?and)?([0-9.].*)?$`)

func parseDuration(word string) (int64, bool) {
	if strings.Trim(word, "0123456789.") == "" {
		word += "s"
	}
	if d, err := time.ParseDuration(word); err == nil {
		return int64(d), d >= 0
	}
	var total int64
	for word != "" {
		m := durationTerm.FindStringSubmatch(word)
		if m == nil {
			return 0, false
		}
		n, ok := parseTerm(m[1], m[2])
		if !ok || n > math.MaxInt64-total {
			return 0, false
		}
		total, word = total+n, m[3]
	}
	return total, true
}

func parseTerm(number, name string) (int64, bool) {
	for _, unit := range timeUnits {
		if slices.Contains(unit.names, name) {
			d, err := time.ParseDuration(number + unit.names[0])
			return int64(d) * unit.times, err == nil && int64(d) <= math.MaxInt64/unit.times
		}
	}
	return 0, false
}
