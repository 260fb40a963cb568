package cluster

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/railyard-mpi/railyard/internal/testing/netlab"
)

// A site is four hosts, each on a subnet of its own behind a router, and each
// with a docker0 at 172.17.0.1.
//
//	a   IPv4 and IPv6; two more NICs lead straight to b
//	b   IPv4 and IPv6; drops all that comes by the first of those NICs, and lets
//	    connections in only at ports 40000-40003
//	c   IPv4 and IPv6, but IPv4 between it and a or b vanishes in the router; a
//	    bridge that leads nowhere comes before its uplink
//	d   IPv4 behind NAT, which sends ports 31000-31001 of 10.9.9.9 to its 40000-40001
type site struct{ a, b, c, d, router *host }

func newSite(t *testing.T) site {
	s := site{c: newHost(t), d: newHost(t), router: newHost(t)}
	s.a, s.b = newHosts(t)
	s.c.sh("ip link add cni0 type veth peer name pod; ip address add 10.244.3.1/24 dev cni0; ip link set cni0 up; ip link set pod up")
	for i, h := range []*host{s.a, s.b, s.c, s.d} {
		h.AddDockerBridge()
		h.Connect("uplink", s.router.Host, fmt.Sprint("port", i+1))
		h.sh("ip link set uplink up; ip address add 10.%d.0.2/24 dev uplink; ip route add default via 10.%[1]d.0.1", i+1)
		s.router.sh("ip link set port%d up; ip address add 10.%[1]d.0.1/24 dev port%[1]d", i+1)
		if h != s.d {
			// The link-local address lets the router find its neighbours at once.
			s.router.sh("ip address add fd0%d::1/64 dev port%[1]d nodad; ip address add fe80::1/64 dev port%[1]d nodad", i+1)
			h.sh("ip address add fd0%d::2/64 dev uplink nodad; ip -6 route add default via fd0%[1]d::1", i+1)
		}
	}
	s.b.Drop(netlab.Rails[0])
	s.b.firewall("40000-40003", "drop")
	s.router.sh(`echo 1 >/proc/sys/net/ipv4/ip_forward; echo 1 >/proc/sys/net/ipv6/conf/all/forwarding
		ip address add 10.9.9.9/32 dev lo
		nft -f - <<END
		table ip site {
			chain inward {
				type nat hook prerouting priority -100
				ip daddr 10.9.9.9 tcp dport 31000 dnat to 10.4.0.2:40000
				ip daddr 10.9.9.9 tcp dport 31001 dnat to 10.4.0.2:40001
			}
			chain outward {
				type nat hook postrouting priority 100
				iifname port4 snat to 10.9.9.9
			}
			chain forward {
				type filter hook forward priority 0
				oifname port4 ct state new ct status & dnat == 0 drop
				iifname { port1, port2 } oifname port3 counter drop
				iifname port3 oifname { port1, port2 } counter drop
			}
		}
END`)
	return s
}

// firewall lets connections in only at some ports.
func (h *host) firewall(ports, otherwise string) {
	h.Run(fmt.Sprintf(`table inet firewall {
		chain input {
			type filter hook input priority 0
			tcp flags & (syn | ack) == syn tcp dport != %s %s
		}
	}
	`, ports, otherwise), "nft", "-f", "-")
}

func (s site) members() []member {
	behindNAT := []string{"RAILYARD_NODE=d", "RAILYARD_TCP_PORTS=40000-40001", "RAILYARD_TCP_ADVERTISE=10.9.9.9:31000"}
	return []member{
		{host: s.a, env: []string{"RAILYARD_NODE=a"}},
		{host: s.b, env: []string{"RAILYARD_NODE=b", "RAILYARD_TCP_PORTS=40000-40003"}},
		{host: s.c, env: []string{"RAILYARD_NODE=c", "RAILYARD_ROOT=[fd01::2]:7400"}},
		{host: s.d, env: behindNAT},
		{host: s.d, env: behindNAT},
	}
}

func TestAJobCrossesAnAwkwardNetwork(t *testing.T) {
	for _, tls := range []string{"off", "on", ""} {
		t.Run("TLS "+tls, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			captures := []func() (int, int){startCapture(t, s.router), startCapture(t, s.a)}
			members := s.members()
			members[0].role, members[1].role = "stripe:2", "stripe:2"
			outputs := finish(t, startJob(t, "10.1.0.2:7400", members, "RAILYARD_TLS="+tls))

			wantAll(t, outputs[0], "to 1 by tcp rail1", "to 1 by tcp uplink", "to 2 by tcp uplink", "to 3 by tcp uplink")
			wantAll(t, outputs[3], "to 2 by tcp uplink", "to 4 by shm")
			if dead := regexp.MustCompile("by tcp (rail0|docker0|cni0)"); dead.MatchString(outputs[0] + outputs[1] + outputs[2]) {
				t.Errorf("a rail that leads nowhere took frames:\n%s", outputs)
			}
			if rules := s.router.sh("nft list ruleset"); !regexp.MustCompile("packets [1-9]").MatchString(rules) {
				t.Errorf("nobody tried the address that drops:\n%s", rules)
			}
			for _, end := range captures {
				if seen, markers := end(); seen < 1<<20 || (markers == 0) != (tls != "off") {
					t.Errorf("a capture of %d bytes has %d markers", seen, markers)
				}
			}
		})
	}
}

// Either end of a connection may dial it, so only ranks that must be dialled show
// that the port range and the advertised address work.
func TestARankBehindAFirewallOrNATCanBeCalled(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.a.firewall("7400", "drop")
	members := s.members()
	finish(t, startJob(t, "10.1.0.2:7400", []member{members[0], members[1], members[3], members[4]}))
}

func TestAPeerThatNothingReachesIsNamedWithWhatWasTried(t *testing.T) {
	t.Parallel()
	a, b := newHosts(t)
	for _, h := range []*host{a, b} {
		h.firewall("7400", "reject with tcp reset")
	}
	members := []member{{host: a, env: []string{"RAILYARD_NODE=a"}}, {host: b, env: []string{"RAILYARD_NODE=b"}}}
	for rank, p := range startJob(t, netlab.Address(0, 0)+":7400", members, "RAILYARD_PEER_TIMEOUT=1s", "RAILYARD_LOG=off") {
		peer := 1 - rank
		p.fail(fmt.Sprintf("rank %d: ", rank), fmt.Sprintf("no path to rank %d (node %c)", peer, 'a'+peer), "shm: on another node",
			"tcp rail0: ", netlab.Address(peer, 0), "tcp rail1: ", netlab.Address(peer, 1), "connection refused")
	}
}

func TestContainersOfOneHostShareMemoryWhereTheyCan(t *testing.T) {
	t.Parallel()
	need(t, "util-linux", "unshare")
	a, b := newHosts(t)
	// Each has its own processes, mounts and /dev/shm, and all have one host name.
	container := []string{"unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "--ipc", "--uts",
		"sh", "-ec", `mount -t tmpfs -o size=4k tmpfs /dev/shm; exec "$0"`}
	outputs := finish(t, startJob(t, netlab.Address(0, 0)+":7400", []member{
		{host: a, wrapper: container},
		{host: a, wrapper: container},
		{host: b, wrapper: container},                         // another network
		{host: a, wrapper: container, role: "exchange:65534"}, // another user
	}))
	for rank, output := range outputs {
		for peer := range outputs {
			shm, tcp := strings.Contains(output, fmt.Sprintf("to %d by shm", peer)), strings.Contains(output, fmt.Sprintf("to %d by tcp", peer))
			if shares := rank+peer == 1; peer != rank && (shm != shares || !shares && !tcp) {
				t.Errorf("rank %d went the wrong way to rank %d:\n%s", rank, peer, output)
			}
		}
	}
}
