package pml

import (
	"fmt"
	"slices"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/transports/self"
)

// completeTransports adds the transport by which a rank reaches itself. Unless the caller has
// said which transports were left out, it also notes those that the program has and does not list.
func completeTransports(cfg *bml.Config) {
	listed := func(name string) bool {
		return slices.ContainsFunc(cfg.Transports, func(use bml.Use) bool { return use.Transport.Name == name })
	}
	if own := self.Transport(); !listed(own.Name) {
		cfg.Transports = append(slices.Clip(cfg.Transports), bml.Use{Transport: own})
	}
	if cfg.LeftOut != nil {
		return
	}
	cfg.LeftOut = make(map[string]string)
	registered, _ := btl.Registered() // a bad declaration matters only to whoever uses it
	for _, t := range registered {
		if !listed(t.Name) {
			cfg.LeftOut[t.Name] = "it is not in Config.Rails.Transports"
		}
	}
}

// addSelf makes the engine's own rank reachable.
func (e *Engine) addSelf() error {
	if err := e.peers.add([][]byte{e.Card()}); err != nil {
		return err
	}
	if slices.ContainsFunc(e.rails.PathStates(e.rank()), func(s bml.PathState) bool { return s.Role == bml.Active }) {
		return nil
	}
	_, err := e.rails.Route(e.rank())
	return fmt.Errorf("a transport has the name self, and does not do its work: give it another name: %w", err)
}
