package netlab

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"
)

// Rails names the interfaces, which are the same on both hosts.
var Rails = [2]string{"rail0", "rail1"}

// A Lab is two hosts.
type Lab [2]*Host

// New returns a lab whose rails are up. If this machine cannot make one, it ends
// the test with testenv.Unavailable.
func New(t testing.TB) Lab {
	t.Helper()
	lab := Lab{NewHost(t), NewHost(t)}
	for rail, name := range Rails {
		lab[0].Connect(name, lab[1], name)
		for host, h := range lab {
			h.IP("address add %s/24 dev %s\nlink set dev %[2]s up", Address(host, rail), name)
		}
	}
	return lab
}

// Address returns a host's address on a rail.
func Address(host, rail int) string { return fmt.Sprintf("10.77.%d.%d", rail, host+1) }

// SetDown takes the host's end of a rail down.
func (h *Host) SetDown(rail string) { h.IP("link set dev %s down", rail) }

// SetUp undoes SetDown.
func (h *Host) SetUp(rail string) { h.IP("link set dev %s up", rail) }

// AddDockerBridge gives the host a running docker0, with the address that it
// has on every host, and that leads to no other.
func (h *Host) AddDockerBridge() {
	h.IP(`link add name docker0 type bridge
link add name port type veth peer name container
link set dev port master docker0
address add 172.17.0.1/16 dev docker0
link set dev container up
link set dev port up
link set dev docker0 up`)
}

// Limit holds what the host sends on a rail to a rate.
func (h *Host) Limit(rail string, megabits int) {
	h.Run("", "tc", "qdisc", "replace", "dev", rail, "root", "tbf",
		"rate", fmt.Sprintf("%dmbit", megabits), "burst", "256k", "latency", "20ms")
}

// AwaitRunning waits until the kernel shows the interfaces as running, which may be a second after
// they work. libfabric passes over one that it does not.
func (h *Host) AwaitRunning(names ...string) {
	for _, name := range names {
		for tries := 0; tries < 500 && !strings.Contains(string(h.Run("", "ip", "link", "show", name)), "state UP"); tries++ {
			time.Sleep(10 * time.Millisecond)
		}
	}
}

// ResetConnections resets the host's connections, and returns how many it had.
func (h *Host) ResetConnections() int { return h.connections("--kill") }

// Connections returns how many the host has.
func (h *Host) Connections() int { return h.connections() }

func (h *Host) connections(flags ...string) int {
	return bytes.Count(h.Run("", "ss", append(flags, "--tcp", "--numeric", "--no-header", "state", "established")...), []byte("\n"))
}

// Drop silently drops all that the host receives on a rail, until Heal.
func (h *Host) Drop(rail string) { h.filter(fmt.Sprintf("iifname %q counter drop", rail)) }

// Corrupt overwrites a byte in one of every few TCP segments that the host
// receives and that are long enough, until Heal. TCP does not notice. The offset
// counts from the start of TCP's header, which usually has 32 bytes.
func (h *Host) Corrupt(offset, oneIn int) {
	const ipHeader = 20
	h.filter(fmt.Sprintf("meta l4proto tcp meta length > %d numgen inc mod %d 0 counter @th,%d,8 set 0x3a",
		ipHeader+max(offset, 60), oneIn, 8*offset))
}

// DropLong silently drops the packets of more than some length that the host receives on a
// rail, until Heal, as a link does whose MTU is smaller than its ends believe.
func (h *Host) DropLong(rail string, length int) {
	h.filter(fmt.Sprintf("iifname %q meta length > %d counter drop", rail, length))
}

func (h *Host) filter(rule string) {
	h.Run(fmt.Sprintf("table ip faults {\nchain input {\ntype filter hook input priority 0;\n%s\n}\n}\n", rule), "nft", "-f", "-")
}

// Struck returns how many packets Drop and Corrupt have struck since Heal.
func (h *Host) Struck() (packets int) {
	var listing struct {
		Nftables []struct {
			Rule struct {
				Expr []struct{ Counter struct{ Packets int } }
			}
		}
	}
	if err := json.Unmarshal(h.Run("", "nft", "--json", "list", "ruleset"), &listing); err != nil {
		h.t.Fatalf("reading nftables' counters: %v", err)
	}
	for _, object := range listing.Nftables {
		for _, e := range object.Rule.Expr {
			packets += e.Counter.Packets
		}
	}
	return packets
}

// Heal ends Drop and Corrupt.
func (h *Host) Heal() { h.Run("", "nft", "flush", "ruleset") }
