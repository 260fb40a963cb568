package settings

import (
	"fmt"
	"net/netip"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/btl"
)

var someTransports = []btl.Transport{
	{Name: "netpoll", OptIn: true},
	{Name: "self"},
	{Name: "shm", Settings: []btl.Setting{{Key: "cma", Kind: btl.Switch, Default: "on"}}},
	{Name: "tcp"},
}

func load(t *testing.T, env ...string) *Settings {
	t.Helper()
	s, err := Load(NewEnvironment(env, nil), someTransports)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestTheDocsHoldTheTable(t *testing.T) {
	code := func(text string) string {
		if text == "" {
			return ""
		}
		return "`" + text + "`"
	}
	var rows strings.Builder
	for _, e := range Table() {
		flag := e.Flag()
		if flag != "" {
			flag = "--" + flag
		}
		fmt.Fprintf(&rows, "| %s | %s | %s | %s | %s |\n", code(e.Variable()), code(flag), code(e.Option), code(e.Default), e.Usage)
	}
	page, err := os.ReadFile("../../docs/settings.md")
	if err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(string(page), "---|\n"+rows.String()+"\n") {
		t.Errorf("the rows of the table in docs/settings.md must be:\n%s", &rows)
	}
}

func TestValuesForgiveCaseSpacesAndUnits(t *testing.T) {
	s := load(t, "RAILYARD_EAGER_LIMIT= 64 KiB", "RAILYARD_CHECKSUM=Always ", "RAILYARD_PEER_TIMEOUT=1.5", "RAILYARD_LOG=")
	got := fmt.Sprint(s.Int(EagerLimit), " ", s.Text(Checksum), " ", s.Duration(PeerTimeout), " ", s.Text(Log), " ", s.Int(UnexpectedLimit))
	if want := "65536 always 1.5s warn 67108864"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestOptionsBeatTheEnvironment(t *testing.T) {
	env := NewEnvironment([]string{"RAILYARD_PEER_TIMEOUT=soon"}, []Override{
		{"WithPeerTimeout", "RAILYARD_PEER_TIMEOUT", "1s"}, {"WithPeerTimeout", "RAILYARD_PEER_TIMEOUT", "2s"},
	})
	if s, err := Load(env, nil); err != nil || s.Duration(PeerTimeout) != 2*time.Second {
		t.Errorf("got %v, %v", s, err)
	}
}

func TestEveryBadValueIsNamedWithItsSource(t *testing.T) {
	env := NewEnvironment([]string{"RAILYARD_RECOVER=retry", "RAILYARD_SHM_CMA=maybe"}, []Override{
		{"WithEagerLimit", "RAILYARD_EAGER_LIMIT", "-1"}, {"WithTransportSetting", "RAILYARD_SHM_CAM", "on"},
	})
	_, err := Load(env, someTransports)
	for _, want := range []string{
		`RAILYARD_RECOVER: "retry" is not one of none, continue`,
		`RAILYARD_SHM_CMA: "maybe" is not on or off`,
		`WithEagerLimit: "-1" is not a size`,
		"WithTransportSetting: there is no setting RAILYARD_SHM_CAM; the nearest is RAILYARD_SHM_CMA",
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the error lacks %q: %v", want, err)
		}
	}
}

func TestAnUnknownVariableDrawsTheNearestName(t *testing.T) {
	s := load(t, "RAILYARD_TRANSPORT=tcp", "RAILYARD_secert=hush", "RAILYARD_LAUNCHER_PID=1", "RAILYARD_SHM_CMA=off", "PATH=/bin", "junk")
	want := "there is no setting RAILYARD_TRANSPORT; the nearest is RAILYARD_TRANSPORTS\n" +
		"there is no setting RAILYARD_secert; the nearest is RAILYARD_SECRET"
	if got := strings.Join(s.Warnings, "\n"); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func TestChoiceOfTransports(t *testing.T) {
	for text, want := range map[string]string{
		"":              "self shm(off) tcp",
		" TCP, netpoll": "netpoll! self tcp!",
		"self":          "self!",
		"^shm":          "self tcp",
		"^ shm,^self":   "self tcp",
		"^netpoll":      "self shm(off) tcp",
		"tcp,^shm":      `RAILYARD_TRANSPORTS: "tcp,^shm" mixes two forms`,
		"^udp":          `RAILYARD_TRANSPORTS: there is no transport "udp" in this program; it has netpoll, self, shm, tcp`,
	} {
		chosen, _, err := load(t, "RAILYARD_TRANSPORTS="+text, "RAILYARD_SHM_CMA=off").ChooseTransports(someTransports)
		var names []string
		for _, c := range chosen {
			name := c.Transport.Name
			if c.Named {
				name += "!"
			}
			for _, value := range c.Settings {
				name += "(" + value + ")"
			}
			names = append(names, name)
		}
		if got := strings.Join(names, " "); err == nil && got != want || err != nil && !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: got %s, %v; want %s", text, got, err, want)
		}
	}
}

func nic(name string, addrs ...string) btl.Interface {
	made := btl.Interface{Name: name}
	for _, a := range addrs {
		made.Addrs = append(made.Addrs, netip.MustParsePrefix(a))
	}
	return made
}

func TestChoiceOfInterfaces(t *testing.T) {
	lo, veth := nic("lo", "127.0.0.1/8"), nic("veth", "fe80::2/64")
	host := []btl.Interface{lo, nic("eth0", "10.0.0.5/24", "fd00::5/64", "fe80::1/64"), nic("Ib0", "10.1.0.5/16"), veth}
	for _, c := range []struct {
		text       string
		host       []btl.Interface
		oneMachine bool
		want       string
	}{
		{"", host, true, "lo [127.0.0.1/8]"},
		{"^ib0", host, true, "lo [127.0.0.1/8]"},
		{"", host[1:], true, "none"},
		{"^lo,eth0", host, true, "Ib0 [10.1.0.5/16]"},
		{"IB0", host, true, "Ib0 [10.1.0.5/16]"},
		{"", host, false, "eth0 [10.0.0.5/24 fd00::5/64], Ib0 [10.1.0.5/16]"},
		{"", []btl.Interface{lo, veth}, false, "lo [127.0.0.1/8]"},
		{"^10.0.0.0/8", host, false, "eth0 [fd00::5/64]"},
		{"10.0.0.0/16, lo, elsewhere0", host, false, "lo [127.0.0.1/8], eth0 [10.0.0.5/24]"},
		{"fd00::5", host, false, "eth0 [fd00::5/64]"},
		{"veth", host, false, `RAILYARD_INTERFACES: "veth" selects no usable address; the interfaces that are up are: lo`},
		{"10.0.0.0/33", host, false, `RAILYARD_INTERFACES: "10.0.0.0/33" is not an interface name or a CIDR`},
	} {
		chosen, err := load(t, "RAILYARD_INTERFACES="+c.text).ChooseInterfaces(c.host, c.oneMachine)
		if got := describe(chosen); err == nil && got != c.want || err != nil && !strings.HasPrefix(err.Error(), c.want) {
			t.Errorf("%q: got %s, %v; want %s", c.text, got, err, c.want)
		}
	}
}

func TestRailsAreBounded(t *testing.T) {
	var host []btl.Interface
	for i := range btl.MaxRails + 1 {
		host = append(host, nic(fmt.Sprint("eth", i), fmt.Sprintf("10.%d.0.1/16", i)))
	}
	if chosen, err := load(t).ChooseInterfaces(host, false); err != nil || len(chosen) != btl.MaxRails {
		t.Errorf("by default: got %d, %v", len(chosen), err)
	}
	if _, err := load(t, "RAILYARD_INTERFACES=10.0.0.0/8").ChooseInterfaces(host, false); err == nil {
		t.Error("some interfaces that were asked for were dropped in silence")
	}
}

func TestThisMachineHasLoopback(t *testing.T) {
	host, err := HostInterfaces()
	if err != nil {
		t.Fatal(err)
	}
	if chosen, err := load(t).ChooseInterfaces(host, true); err != nil || len(chosen) != 1 || !chosen[0].Addrs[0].Addr().IsLoopback() {
		t.Errorf("got %v, %v", chosen, err)
	}
}

func FuzzSettings(f *testing.F) {
	f.Add("RAILYARD_TRANSPORTS=^shm\nRAILYARD_INTERFACES=10.0.0.0/8,lo\nRAILYARD_CHUNK_SIZE=1.5k\nRAILYARD_X=1")
	f.Fuzz(func(t *testing.T, env string) {
		s, err := Load(NewEnvironment(strings.Split(env, "\n"), nil), someTransports)
		if err != nil {
			return
		}
		if chosen, _, err := s.ChooseTransports(someTransports); err == nil && !strings.Contains(fmt.Sprint(chosen), Self) {
			t.Errorf("%v lacks self", chosen)
		}
		if chosen, _ := s.ChooseInterfaces([]btl.Interface{nic("eth0", "10.0.0.1/8", "fe80::1/64")}, false); strings.Contains(describe(chosen), "fe80") {
			t.Errorf("%v has a link-local address", chosen)
		}
	})
}
