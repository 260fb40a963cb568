package pml_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/pml"
	"github.com/railyard-mpi/railyard/transports/tcp"
)

func TestAnEngineReachesItsOwnRankWhateverItsTransports(t *testing.T) {
	choices := map[string][]bml.Use{"none": nil}
	for name, transport := range transports() {
		// The spare room shows whether New writes into the caller's slice.
		choices[name] = append(make([]bml.Use, 0, 2), bml.Use{Transport: transport})
	}
	for name, uses := range choices {
		t.Run(name, func(t *testing.T) {
			world := newJob(t, 2, func(c *pml.Config) { c.Rails.Transports = uses })[1].World()
			got := make([]byte, 2)
			_, err := world.Sendrecv(bounded(t), []byte("me"), pml.Layout{}, 1, 0, got, pml.Layout{}, 1, 0)
			if err != nil || string(got) != "me" {
				t.Errorf("got %q, and %v", got, err)
			}
			if uses != nil && uses[:2][1].Transport.Name != "" {
				t.Error("the caller's slice was written to")
			}
		})
	}
}

func TestATransportThatTakesTheNameSelfMustReachItsRank(t *testing.T) {
	impostor := tcp.Transport()
	impostor.Name = "self"
	_, err := pml.New(t.Context(), pml.Config{Rails: bml.Config{
		Size: 1, Secret: []byte("secret"), Interfaces: loopback, Transports: []bml.Use{{Transport: impostor}},
	}})
	if err == nil || !strings.Contains(err.Error(), "give it another name") {
		t.Errorf("got %v", err)
	}
}

func TestAnUnreachablePeersErrorNamesTheTransportsThatWereNotListed(t *testing.T) {
	e := newJob(t, 2, func(c *pml.Config) { c.Rails.Transports = nil })[0]
	err := e.World().Send(bounded(t), nil, pml.Layout{}, 1, 0, pml.Standard)
	if !errors.Is(err, pml.ErrUnreachable) || !strings.Contains(err.Error(), "tcp was left out: it is not in Config.Rails.Transports") {
		t.Errorf("got %v", err)
	}
}
