package main

import (
	"fmt"
	"runtime"
	"runtime/debug"
)

// version describes this build in one line.
func version() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		info = new(debug.BuildInfo)
	}
	return fmt.Sprintf("%s %s %s/%s", releaseOf(info), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

// releaseOf returns the module's version, or else the revision of its checkout.
// The go command records neither for `go run`.
func releaseOf(info *debug.BuildInfo) string {
	const unknown = "(devel)"
	module := &info.Main
	if module.Replace != nil {
		module = module.Replace // the version that was asked for says nothing of the code
	}
	if module.Version != "" && module.Version != unknown {
		return module.Version
	}
	release, dirty := unknown, ""
	for _, s := range info.Settings {
		switch {
		case s.Key == "vcs.revision":
			release = s.Value
		case s.Key == "vcs.modified" && s.Value == "true":
			dirty = "+dirty"
		}
	}
	return release + dirty
}
