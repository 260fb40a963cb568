package ofi

import (
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"slices"
	"strings"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/transports/ofi/internal/fabric"
)

// hardwareProviders lists the providers that drive a NIC of their own. psm3 is
// not among them, since it also runs over sockets.
var hardwareProviders = []string{"cxi", "efa", "gni", "opx", "psm2", "verbs"}

func isHardware(o *fabric.Offer) bool { return slices.Contains(hardwareProviders, o.Core()) }

// isLocal reports whether a provider stays within one machine.
func isLocal(provider string) bool { return provider == "shm" }

// A wish is what the user's settings ask of the transport.
type wish struct {
	named     bool
	provider  string
	domains   []string
	addresses []netip.Addr // where it may listen
}

func wishOf(cfg *btl.Config) wish {
	w := wish{named: cfg.Named, provider: cfg.Settings.Text(providerSetting)}
	w.domains = strings.FieldsFunc(cfg.Settings.Text(domainsSetting), func(r rune) bool { return r == ',' || r == ' ' })
	for _, i := range cfg.Interfaces {
		for _, prefix := range i.Addrs {
			w.addresses = append(w.addresses, prefix.Addr())
		}
	}
	return w
}

// spansMachines reports whether the rank may listen to anything but loopback.
func (w *wish) spansMachines() bool {
	return slices.ContainsFunc(w.addresses, func(a netip.Addr) bool { return !a.IsLoopback() })
}

// worthLoading saves a job the time that it takes to load the library, where
// nothing could come of it. classes is /sys/class.
func (w *wish) worthLoading(classes fs.FS) error {
	const hint = "; name ofi in RAILYARD_TRANSPORTS to use it anyway"
	if w.named {
		return nil
	}
	if !w.spansMachines() && len(w.domains) == 0 {
		return errors.New("the job is on one machine" + hint)
	}
	// An emulated NIC, such as Soft-RoCE, has no device.
	for _, pattern := range []string{"infiniband/*/device", "cxi/*", "gni/*"} {
		if found, _ := fs.Glob(classes, pattern); len(found) > 0 {
			return nil
		}
	}
	return errors.New("this machine has no RDMA hardware" + hint)
}

// allows reports whether the rank may listen where an offer would.
func (w *wish) allows(o *fabric.Offer) bool {
	switch {
	case len(w.domains) > 0:
		return slices.Contains(w.domains, o.Domain) && !o.IP.IsLinkLocalUnicast()
	case o.IsIP():
		return slices.Contains(w.addresses, o.IP) && !o.IP.IsLinkLocalUnicast()
	}
	return isLocal(o.Provider) || w.spansMachines()
}

// choose returns one offer for each domain of one provider: the first that
// drives hardware, or else, if the transport was named, the first of all.
func (w *wish) choose(offers []fabric.Offer) ([]fabric.Offer, error) {
	usable := slices.DeleteFunc(slices.Clone(offers), func(o fabric.Offer) bool { return !w.allows(&o) })
	best := slices.IndexFunc(usable, func(o fabric.Offer) bool { return isHardware(&o) })
	switch {
	case len(usable) == 0 && len(w.domains) == 0:
		return nil, fmt.Errorf("no domain is on an interface that the job may use; set RAILYARD_INTERFACES, or RAILYARD_OFI_DOMAINS, for one of %s", listDomains(offers))
	case best < 0 && !w.named:
		return nil, fmt.Errorf("no hardware provider can be used, among %s; name ofi in RAILYARD_TRANSPORTS to use another", listDomains(offers))
	}
	var chosen []fabric.Offer
	has := func(domain string) bool {
		return slices.ContainsFunc(chosen, func(o fabric.Offer) bool { return o.Domain == domain })
	}
	for _, o := range usable {
		if o.Provider == usable[max(best, 0)].Provider && !has(o.Domain) {
			chosen = append(chosen, o)
		}
	}
	for _, domain := range w.domains {
		if !has(domain) {
			return nil, fmt.Errorf("there is no domain %q to use; there are %s", domain, listDomains(offers))
		}
	}
	return chosen[:min(len(chosen), btl.MaxRails)], nil
}

func listDomains(offers []fabric.Offer) string {
	return list(offers, func(o *fabric.Offer) string { return o.Domain + " (" + o.Core() + ")" })
}

func list(offers []fabric.Offer, name func(*fabric.Offer) string) string {
	var names []string
	for i := range offers {
		names = append(names, name(&offers[i]))
	}
	slices.Sort(names)
	return strings.Join(slices.Compact(names), ", ")
}

// noProvider explains an empty list of offers.
func noProvider(library *fabric.Library, provider string, settings btl.Values) error {
	text := "libfabric " + library.Version() + " has no provider"
	if provider != "" {
		text += fmt.Sprintf(" %q", provider)
	}
	text += " with reliable datagrams and RMA here"
	if filter, _ := settings.LookupEnv("FI_PROVIDER"); filter != "" {
		text += fmt.Sprintf(", under FI_PROVIDER=%q", filter)
	}
	if others, release, err := library.Offers(""); err == nil {
		defer release()
		if len(others) > 0 {
			text += "; it has " + list(others, (*fabric.Offer).Core)
		}
	}
	return errors.New(text)
}
