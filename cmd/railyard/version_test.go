package main

import (
	"runtime/debug"
	"testing"
)

func TestTheReleaseIsTheVersionOrElseTheRevision(t *testing.T) {
	checkout := func(modified string) []debug.BuildSetting {
		return []debug.BuildSetting{{Key: "vcs.modified", Value: modified}, {Key: "vcs.revision", Value: "0d1041e"}}
	}
	for want, info := range map[string]debug.BuildInfo{
		"v1.2.3":        {Main: debug.Module{Version: "v1.2.3"}, Settings: checkout("false")},
		"0d1041e":       {Main: debug.Module{Version: "(devel)"}, Settings: checkout("false")},
		"0d1041e+dirty": {Settings: checkout("true")},
		"(devel)":       {Main: debug.Module{Version: "v0.0.0", Replace: &debug.Module{Path: "../railyard"}}},
	} {
		if got := releaseOf(&info); got != want {
			t.Errorf("got %s, and not %s", got, want)
		}
	}
}
