package hosts

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func show(hosts []Host) string {
	var all []string
	for _, h := range hosts {
		all = append(all, fmt.Sprintf("%v=%d", h, h.Slots))
	}
	return strings.Join(all, ",")
}

func wantError(t *testing.T, input string, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("%.80q gave %v, want an error with %q", input, err, want)
	}
}

func TestLists(t *testing.T) {
	for list, want := range map[string]string{
		"a, b:4":              "a=0,b=4",
		"me@a:2,me@corp@b":    "me@a=2,me@corp@b=0",
		"[::1]:4,[0::1]":      "::1=5",
		"me@fe80::1%eth0,::2": "me@fe80::1%eth0=0,::2=0",
		"10.0.0.1:3":          "10.0.0.1=3",
		"a,b,A":               "a=2,b=1",
		"a:2,b,me@a:3":        "me@a=5,b=0",
		"a:0,b,c,^C":          "b=0",
	} {
		got, err := Parse(list)
		if err != nil || show(got) != want {
			t.Errorf("%q gave %s, %v, want %s", list, show(got), err, want)
		}
	}
}

func TestBadLists(t *testing.T) {
	for list, want := range map[string]string{
		"":            "empty name",
		"a,,b":        "empty name",
		"a:":          "whole number",
		"a:-1":        "whole number",
		"a:9999999":   "whole number",
		"a:1048576,a": "limit",
		"a:1:":        "cannot read",
		"n[1-4]":      "range",
		"[::1]4":      "not a host name",
		"@a":          "not a host name",
		"x@a,y@a":     "two users",
		"a,^a":        "excluded",
		"-v":          "not a host name",
		"-v@a":        "not a user name",
	} {
		_, err := Parse(list)
		wantError(t, list, err, want)
	}
}

func TestNothingThatAShellReadsIsAccepted(t *testing.T) {
	for _, c := range " \t\n\x00\x1b\x7f`$&|;<>(){}*?!~'\"\\/=é" {
		for _, form := range []string{"a%cb", "a%cb@host", "fe80::1%%a%cb", "[fe80::1%%a%cb]:2"} {
			list := fmt.Sprintf(form, c)
			if got, err := Parse(list); err == nil {
				t.Errorf("%q gave %v", list, got)
			}
		}
	}
}

var goodFiles = map[string]string{
	"a slots=2 max_slots=8\nb max-slots=4\nc":            "a=2,b=4,c=0",
	"a count=1\nb\tCPU = 2\n\n  c Slots= 3  \n":          "a=1,b=2,c=3",
	"me@a\nb username=you port=2222\nb user=us port=23":  "me@a=0,you@b port 2222=0,us@b port 23=0",
	"a:4\nb:2:ib0\nc:1 ifhn=10.0.0.3 binding=user:0,1\n": "a=4,b=2,c=1",
	"# x /*\na # y\n// z\nb// w\n/* c\nd */ e\n":         "a=0,b=0,e=0",
	"^b\na\nb slots=2\nhead slots=0\n":                   "a=0",
	"n1\nn1\nN1\nn2\n":                                   "n1=3,n2=1",
	"a slots=2\na slots=3\na\n":                          "a=6",
	"\ufeffa:1\r\nb:2\rc\u00a0slots=3":                   "a=1,b=2,c=3",
	"::1 slots=2\n":                                      "::1=2",
}

func TestFiles(t *testing.T) {
	for text, want := range goodFiles {
		got, err := parseFile("f", text)
		if err != nil || show(got) != want {
			t.Errorf("%q gave %s, %v, want %s", text, show(got), err, want)
		}
	}
}

func TestBadFiles(t *testing.T) {
	for text, want := range map[string]string{
		"# none\n":                "f: no host",
		"\xff\xfea\x00\n\x00":     "f: this is UTF-16",
		"a\r\nb slot=2":           `f:2: "slot" is not a known key`,
		"/*\n\n*/\na 4":           "f:4: cannot read \"4\": give each host a line, like `a slots=4`",
		"a slots=\nb":             "f:1: cannot read",
		"a slots=2.5":             "f:1: slots must be",
		"a:2 slots=2":             "f:1: the slots are stated twice",
		"a slots=4 max_slots=2":   "f:1: max_slots is less",
		"a port=65536":            "f:1: port must be",
		"a user=-v":               `f:1: "-v" is not a user name`,
		"me@a\na user=you":        "f:2: a has two users",
		"a\n/* never closed\nb\n": "f:2:",
	} {
		_, err := parseFile("f", text)
		wantError(t, text, err, want)
	}
}

func TestReadFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "hosts")
	_, err := ReadFile(path)
	wantError(t, "no file", err, path)
	if err := os.WriteFile(path, []byte("a:2\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if got, err := ReadFile(path); err != nil || show(got) != "a=2" {
		t.Errorf("got %v, %v", got, err)
	}
	_, err = ReadFile("/dev/zero")
	wantError(t, "an endless file", err, "at most 16 MiB")
}

func TestTooManyHosts(t *testing.T) {
	var m merger
	for i := range maxHosts + 1 {
		err := m.add(entry{Host: Host{Name: fmt.Sprint("n", i)}})
		if (err != nil) != (i == maxHosts) {
			t.Fatalf("host %d gave %v", i, err)
		}
	}
}

func TestDeal(t *testing.T) {
	for _, c := range []struct {
		list  string
		ranks int
		want  []int
	}{
		{"a,b,c", 8, []int{3, 3, 2}},
		{"a,b,c", 2, []int{1, 1, 0}},
		{"a:4,b:4,c:4", 6, []int{4, 2, 0}},
		{"a,b:4,c", 9, []int{3, 4, 2}},
		{"a,b:4", 3, []int{0, 3}},
		{"a:2,b:2", 5, nil},
		{"a", 0, nil},
	} {
		hosts, _ := Parse(c.list)
		got, err := Deal(hosts, c.ranks)
		if !slices.Equal(got, c.want) || (err != nil) != (c.want == nil) {
			t.Errorf("%d ranks on %s gave %v, %v, want %v", c.ranks, c.list, got, err, c.want)
		}
	}
}

func FuzzHosts(f *testing.F) {
	for text := range goodFiles {
		f.Add(text, uint8(5))
	}
	f.Add("me@a:2,[fe80::1%lo]:4,^b", uint8(6))
	f.Fuzz(func(t *testing.T, text string, ranks uint8) {
		listed, _ := Parse(text)
		filed, _ := parseFile("f", text)
		for _, hosts := range [][]Host{listed, filed} {
			for _, h := range hosts {
				if h.Check() != nil || h.Name[0] == '-' || strings.ContainsAny(h.Name+h.User, " \n`$;'\"\\") || h.Slots < 0 || h.Slots > maxSlots {
					t.Fatalf("accepted %#v", h)
				}
			}
			shares, err := Deal(hosts, int(ranks))
			left := int(ranks)
			for i, share := range shares {
				left -= share
				if share < 0 || hosts[i].Slots > 0 && share > hosts[i].Slots {
					t.Fatalf("%s got %v", show(hosts), shares)
				}
			}
			if err == nil && left != 0 {
				t.Fatalf("%d ranks were dealt as %v", ranks, shares)
			}
		}
	})
}
