package ofi

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/transports/ofi/internal/fabric"
)

// A wish is what the user's settings ask of the transport.
type wish struct {
	named    bool
	provider string
	// filter is FI_PROVIDER, which libfabric applies itself.
	filter     string
	domains    []string
	interfaces []btl.Interface // where it may listen
	excluded   []string
	machine    *machine
}

func wishOf(cfg *btl.Config, m *machine) wish {
	w := wish{named: cfg.Named, provider: cfg.Settings.Text(providerSetting), interfaces: cfg.Interfaces, excluded: cfg.Excluded, machine: m}
	w.domains = split(cfg.Settings.Text(domainsSetting))
	w.filter, _ = cfg.Settings.LookupEnv("FI_PROVIDER")
	return w
}

func split(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' })
}

// asksFor reports whether the user has named a provider.
func (w *wish) asksFor(provider string) bool {
	names := func(item string) bool {
		core, _, _ := strings.Cut(item, ";")
		return strings.EqualFold(core, provider)
	}
	return names(w.provider) || !strings.HasPrefix(w.filter, "^") && slices.ContainsFunc(split(w.filter), names)
}

// keepsCache reports whether the provider will be cxi. That maps the buffer of every message
// itself, and would do so anew each time without its cache.
func (w *wish) keepsCache() bool {
	return w.asksFor("cxi") || w.provider == "" && (w.filter == "" || strings.HasPrefix(w.filter, "^")) && w.machine.hasCXI()
}

// listens reports whether the rank may listen at an address of which match is true.
func (w *wish) listens(match func(netip.Addr) bool) bool {
	return slices.ContainsFunc(w.interfaces, func(i btl.Interface) bool {
		return slices.ContainsFunc(i.Addrs, func(p netip.Prefix) bool { return match(p.Addr()) })
	})
}

// spansMachines reports whether the rank may listen to anything but loopback.
func (w *wish) spansMachines() bool {
	return w.listens(func(a netip.Addr) bool { return !a.IsLoopback() })
}

// worthLoading saves a job the time that it takes to load the library, where
// nothing could come of it.
func (w *wish) worthLoading() error {
	const hint = "; name ofi in RAILYARD_TRANSPORTS to use it anyway"
	if w.named {
		return nil
	}
	if !w.spansMachines() && len(w.domains) == 0 {
		return errors.New("the job is on one machine" + hint)
	}
	if !w.machine.hasRDMA() {
		return errors.New("this machine has no RDMA hardware" + hint)
	}
	return nil
}

// allows reports whether the rank may listen where an offer would.
func (w *wish) allows(o *fabric.Offer) bool {
	switch {
	case o.IP.IsLinkLocalUnicast():
		return false
	case len(w.domains) > 0:
		return slices.Contains(w.domains, o.Domain)
	case isLocal(o.Provider):
		return true
	}
	interfaces := w.machine.interfacesOf(o)
	isExcluded := func(name string) bool { return slices.Contains(w.excluded, strings.ToLower(name)) }
	isChosen := func(i btl.Interface) bool { return slices.Contains(interfaces, i.Name) }
	switch {
	case isExcluded(o.Domain) || isExcluded(deviceOf(o)):
		return false
	case o.IsIP():
		return w.listens(func(a netip.Addr) bool { return a == o.IP })
	case slices.ContainsFunc(interfaces, w.machine.addressed):
		return slices.ContainsFunc(w.interfaces, isChosen)
	}
	return w.spansMachines() && !slices.ContainsFunc(interfaces, isExcluded)
}

// unfit reports whether an offer is not to be used, wherever it listens.
func (w *wish) unfit(o *fabric.Offer) bool {
	// verbs offers each NIC again for XRC and for datagrams.
	again := strings.HasSuffix(o.Domain, "-xrc") || strings.HasSuffix(o.Domain, "-dgram")
	return again || traitsOf(o).aborts && !w.asksFor(o.Core())
}

// choose returns one offer for each domain of one provider: the first in the table that drives a
// NIC, or else, if the transport was named, the first that libfabric offers.
func (w *wish) choose(all []fabric.Offer) ([]fabric.Offer, error) {
	offers := slices.DeleteFunc(slices.Clone(all), func(o fabric.Offer) bool { return w.unfit(&o) })
	if len(offers) == 0 {
		return nil, fmt.Errorf("there are only %s, which are XRC or can abort the process; name a provider in RAILYARD_OFI_PROVIDER to use it all the same", listDomains(all))
	}
	usable := slices.DeleteFunc(slices.Clone(offers), func(o fabric.Offer) bool { return !w.allows(&o) })
	best := -1
	for i := range usable {
		if traitsOf(&usable[i]).nic && (best < 0 || placeOf(&usable[i]) < placeOf(&usable[best])) {
			best = i
		}
	}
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
func (w *wish) noProvider(library *fabric.Library) error {
	text := "libfabric " + library.Version().String() + " has no provider"
	if w.provider != "" {
		text += fmt.Sprintf(" %q", w.provider)
	}
	text += " with reliable datagrams and RMA here"
	if w.filter != "" {
		text += fmt.Sprintf(", under FI_PROVIDER=%q", w.filter)
	}
	if others, release, err := library.Offers(""); err == nil {
		defer release()
		if len(others) > 0 {
			text += "; it has " + list(others, (*fabric.Offer).Core)
		}
	}
	return errors.New(text)
}
