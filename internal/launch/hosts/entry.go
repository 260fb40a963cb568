package hosts

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// An entry is one mention of a host: an item of a list, or a line of a file.
type entry struct {
	Host
	counted  bool // Slots was stated, perhaps as 0
	excluded bool
}

// parseEntry reads [^][USER@]NAME[:SLOTS[:INTERFACE]].
func parseEntry(word string) (entry, error) {
	var e entry
	word, e.excluded = strings.CutPrefix(word, "^")
	if at := strings.LastIndexByte(word, '@'); at > 0 {
		e.User, word = word[:at], word[at+1:]
	}
	name, rest := splitName(word)
	e.Name = name
	if err := e.Check(); err != nil {
		if strings.Index(name, "[") > 0 {
			return e, fmt.Errorf("%.80q looks like a range: name each host, as `scontrol show hostnames` does", name)
		}
		return e, err
	}
	if rest == "" {
		return e, nil
	}
	count, device, hasDevice := strings.Cut(rest[1:], ":")
	if hasDevice && !plainName.MatchString(device) {
		return e, fmt.Errorf("cannot read %.80q: write HOST, HOST:SLOTS or [IPV6]:SLOTS", word)
	}
	return e, e.setSlots(count)
}

// splitName returns the name that a word starts with, and the rest, which is empty or starts with a colon.
func splitName(word string) (name, rest string) {
	if isAddress(word) {
		return word, ""
	}
	if inside, ok := strings.CutPrefix(word, "["); ok {
		name, rest, ok = strings.Cut(inside, "]")
		if ok && isAddress(name) && (rest == "" || rest[0] == ':') {
			return name, rest
		}
		return word, ""
	}
	if colon := strings.IndexByte(word, ':'); colon > 0 {
		return word[:colon], word[colon:]
	}
	return word, ""
}

func (e *entry) setSlots(text string) error {
	if e.counted {
		return errors.New("the slots are stated twice: keep one count")
	}
	slots, err := number("slots", text, 0, maxSlots)
	e.Slots, e.counted = slots, true
	return err
}

func (e *entry) setUser(user string) error {
	if e.User != "" && e.User != user {
		return fmt.Errorf("%s has two users, %s and %.80q: keep one", e.Name, e.User, user)
	}
	e.User = user
	return e.Check()
}

func number(what, text string, least, most int) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < least || n > most {
		return 0, fmt.Errorf("%s must be a whole number from %d to %d, not %.80q", what, least, most, text)
	}
	return n, nil
}
