package hosts

import (
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
)

// ReadFile reads a host file of Open MPI, MPICH or PBS.
func ReadFile(path string) ([]Host, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("host file: %w", err)
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, maxFileBytes+1))
	if err != nil {
		return nil, fmt.Errorf("host file: %w", err)
	}
	if len(text) > maxFileBytes {
		return nil, fmt.Errorf("%s: a host file may have at most %d MiB", path, maxFileBytes>>20)
	}
	return parseFile(path, string(text))
}

var (
	// A byte order mark is in mid-file where two files were joined.
	plainText = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\ufeff", "")
	comment   = regexp.MustCompile(`#.*|//.*|(?s:/\*.*?\*/)`)
	separator = regexp.MustCompile(`\s*=\s*`)
)

func parseFile(path, text string) ([]Host, error) {
	if strings.Contains(text, "\x00") {
		return nil, fmt.Errorf("%s: this is UTF-16, or not text at all: save it as UTF-8", path)
	}
	text = comment.ReplaceAllStringFunc(plainText.Replace(text), func(c string) string {
		return " " + strings.Repeat("\n", strings.Count(c, "\n"))
	})
	var m merger
	number := 0
	for line := range strings.Lines(text) {
		number++
		words := strings.Fields(separator.ReplaceAllString(line, "="))
		if len(words) == 0 {
			continue
		}
		e, err := parseLine(words)
		if err == nil {
			err = m.add(e)
		}
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, number, err)
		}
	}
	hosts, err := m.hosts()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return hosts, nil
}

// parseLine reads a host and the KEY=VALUE words after it.
func parseLine(words []string) (entry, error) {
	e, err := parseEntry(words[0])
	if err != nil {
		return e, err
	}
	most := -1
	for _, word := range words[1:] {
		key, value, _ := strings.Cut(word, "=")
		if value == "" {
			return e, fmt.Errorf("cannot read %.80q: give each host a line, like `%s slots=4` or `%[2]s:4`", word, e.Name)
		}
		switch strings.ReplaceAll(strings.ToLower(key), "-", "_") {
		case "slots", "count", "cpu":
			err = e.setSlots(value)
		case "max_slots", "slots_max", "max_count", "count_max", "max_cpu", "cpu_max":
			most, err = number(key, value, 0, maxSlots)
		case "user", "username", "user_name":
			err = e.setUser(value)
		case "port":
			e.Port, err = number(key, value, 1, maxPort)
		case "ifhn", "binding", "boards", "sockets", "sockets_per_board", "cores", "cores_per_socket":
			// Railyard finds interfaces and cores by itself.
		default:
			err = fmt.Errorf("%.80q is not a known key: use slots, max_slots, user or port", key)
		}
		if err != nil {
			return e, err
		}
	}
	switch {
	case most >= 0 && !e.counted:
		e.Slots, e.counted = most, true
	case most >= 0 && most < e.Slots:
		return e, errors.New("max_slots is less than slots: raise it or leave it out")
	}
	return e, nil
}
