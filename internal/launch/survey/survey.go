// Package survey finds out which transports work on a machine, and which rails
// the ranks of a job would use. It is `railyard info`.
package survey

import (
	"cmp"
	"slices"
	"strings"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/settings"
	"github.com/railyard-mpi/railyard/pml"
)

// A Report is what a survey has found.
type Report struct {
	// Transports are as rank 0 finds them.
	Transports []Transport `json:"transports"`
	// Routes is empty for a job of one rank.
	Routes []Route `json:"routes,omitempty"`
}

// A Transport says whether a transport works.
type Transport struct {
	Name    string `json:"name"`
	Summary string `json:"summary"`
	// Reason is why it has no rails.
	Reason string `json:"reason,omitempty"`
	Rails  []Rail `json:"rails,omitempty"`
	// Settings are the transport's own.
	Settings []Setting `json:"settings,omitempty"`
}

// A Setting is one of a transport's, with the value that is in force.
type Setting struct {
	Flag     string `json:"flag"`
	Variable string `json:"variable"`
	Value    string `json:"value"`
	Default  string `json:"default"`
	Usage    string `json:"usage"`
}

// A Rail is one of a transport's modules.
type Rail struct {
	Name          string   `json:"name"`
	Priority      int      `json:"priority"`
	Delivery      string   `json:"delivery"`
	Intact        bool     `json:"intact"`
	Confidential  bool     `json:"confidential"`
	EagerLimit    int      `json:"eager_limit"`
	PipelineLimit int      `json:"pipeline_limit"`
	Notes         []string `json:"notes,omitempty"`
}

// A Route is what the rails do for one rank and those peers that are alike.
type Route struct {
	Rank  int    `json:"rank"`
	Node  string `json:"node"`
	Peers []int  `json:"peers"`
	Paths []Path `json:"paths"`
}

// A Path is what one rail does for them.
type Path struct {
	Rail   string `json:"rail"`
	Role   string `json:"role"`
	Reason string `json:"reason,omitempty"`
}

// Transports describes the transports that were available to an engine, in order of name. env
// is where their settings came from.
func Transports(engine *pml.Engine, available []btl.Transport, env settings.Environment) (found []Transport) {
	opened := engine.Transports()
	for _, declared := range available {
		t := Transport{Name: declared.Name, Summary: declared.Summary, Settings: settingsOf(declared, env)}
		chooser := env.Source(settings.Variable(settings.Transports))
		switch i := slices.IndexFunc(opened, func(s bml.TransportState) bool { return s.Name == t.Name }); {
		case i >= 0:
			t.Reason, t.Rails = text(opened[i].Err), railsOf(opened[i])
		case declared.OptIn:
			t.Reason = "it is used only when " + chooser + " names it"
		default:
			t.Reason = chooser + " leaves it out"
		}
		found = append(found, t)
	}
	return found
}

func railsOf(t bml.TransportState) (rails []Rail) {
	for _, r := range t.Rails {
		i := &r.Info
		rails = append(rails, Rail{r.Name, i.Priority, i.Delivery.String(), i.Intact, i.Confidential, i.EagerLimit, i.PipelineLimit, i.Notes})
	}
	return rails
}

func settingsOf(t btl.Transport, env settings.Environment) (found []Setting) {
	for _, s := range t.Settings {
		variable := settings.Variable(t.Name, s.Key)
		value, _ := env.Lookup(variable)
		found = append(found, Setting{
			Flag: "--" + settings.TransportFlag(t.Name, s.Key), Variable: variable,
			Value: cmp.Or(strings.TrimSpace(value), s.Default), Default: s.Default, Usage: s.Usage,
		})
	}
	return found
}

// Routes describes what an engine's rails do for each other rank.
func Routes(engine *pml.Engine) (found []Route) {
	rank, size := engine.World().Rank(), engine.World().Size()
	for peer := range size {
		if peer == rank {
			continue
		}
		var paths []Path
		for _, p := range engine.Paths(peer) {
			if p.Rail != "self" {
				paths = append(paths, Path{p.Rail, p.Role.String(), text(p.Reason)})
			}
		}
		i := slices.IndexFunc(found, func(r Route) bool { return slices.Equal(r.Paths, paths) })
		if i < 0 {
			i, found = len(found), append(found, Route{Rank: rank, Node: engine.Node(rank), Paths: paths})
		}
		found[i].Peers = append(found[i].Peers, peer)
	}
	return found
}

func text(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}
