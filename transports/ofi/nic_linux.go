package ofi

import (
	"io/fs"
	"math/big"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/railyard-mpi/railyard/transports/ofi/internal/fabric"
)

// A machine is what the kernel says of the NICs, and of where this rank runs.
type machine struct {
	classes fs.FS // /sys/class
	// addressed reports whether a network interface is up, and has a routable address.
	addressed func(name string) bool
	cpus      unix.CPUSet
}

func thisMachine() *machine {
	m := &machine{classes: os.DirFS("/sys/class"), addressed: addressed}
	_ = unix.SchedGetaffinity(0, &m.cpus) // without it no NIC is nearer than another
	return m
}

func addressed(name string) bool {
	nic, err := net.InterfaceByName(name)
	if err != nil || nic.Flags&net.FlagUp == 0 {
		return false
	}
	addrs, _ := nic.Addrs()
	return slices.ContainsFunc(addrs, func(a net.Addr) bool {
		prefix, err := netip.ParsePrefix(a.String())
		return err == nil && prefix.Addr().IsGlobalUnicast()
	})
}

func (m *machine) find(pattern string) []string {
	found, _ := fs.Glob(m.classes, pattern)
	return found
}

func (m *machine) hasCXI() bool { return len(m.find("cxi/*")) > 0 }

// hasRDMA does not count an emulated NIC, such as Soft-RoCE, which has no device.
func (m *machine) hasRDMA() bool {
	return m.hasCXI() || len(m.find("infiniband/*/device")) > 0 || len(m.find("gni/*")) > 0
}

// deviceOf returns the kernel's name for a domain's NIC.
func deviceOf(o *fabric.Offer) string { return strings.TrimSuffix(o.Domain, "-rdm") }

// interfacesOf returns the network interfaces that are on a domain's NIC.
func (m *machine) interfacesOf(o *fabric.Offer) (names []string) {
	for _, class := range []string{"infiniband", "cxi"} {
		for _, path := range m.find(class + "/" + deviceOf(o) + "/device/net/*") {
			names = append(names, filepath.Base(path))
		}
	}
	return names
}

// isNear reports whether a domain's NIC is attached to a processor on which this rank may run.
func (m *machine) isNear(o *fabric.Offer) bool {
	for _, path := range m.find("*/" + deviceOf(o) + "/device/local_cpus") {
		text, _ := fs.ReadFile(m.classes, path)
		mask, ok := new(big.Int).SetString(strings.NewReplacer(",", "", "\n", "").Replace(string(text)), 16)
		for cpu := 0; ok && cpu < mask.BitLen(); cpu++ {
			if mask.Bit(cpu) == 1 && m.cpus.IsSet(cpu) {
				return true
			}
		}
	}
	return false
}

// distances ranks the NICs for a rank: 0 for the one to start on, 1 for the others that are as
// near, and 2 for the rest. Ranks that have the same NICs near them start on different ones.
func (m *machine) distances(offers []fabric.Offer, rank int) []int {
	var near, all []int
	for i := range offers {
		all = append(all, i)
		if m.isNear(&offers[i]) {
			near = append(near, i)
		}
	}
	if near == nil {
		near = all
	}
	distances := slices.Repeat([]int{2}, len(offers))
	for _, i := range near {
		distances[i] = 1
	}
	// The sum of the digits spreads a machine's ranks whether they were dealt in blocks or in turn.
	sum, n := 0, len(near)
	for ; rank > 0 && n > 1; rank /= n {
		sum += rank % n
	}
	distances[near[sum%n]] = 0
	return distances
}
