// Package preload puts Railyard's C library under a program that was built for another MPI.
//
// The library goes into LD_PRELOAD by its full path. The loader then takes it for any later request
// for its name, whether that comes through an RPATH or from a module that Python loads. Its folder
// goes into LD_LIBRARY_PATH, where the loader finds it under Debian's name for MPICH too.
//
// The loader only warns of a library that it cannot preload, and the program would run on the MPI
// that it was built with. So whatever would end that way is refused here.
package preload

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// The names of the library for each ABI.
const (
	mpichName    = "libmpi.so.12"
	standardName = "libmpi_abi.so.1"
)

// Env returns env with the library added for an executable. The place is a prefix at which the
// library is installed, or one of its two files.
func Env(env []string, place, executable string) ([]string, error) {
	place, err := filepath.Abs(place)
	if err != nil {
		return nil, err
	}
	// A file that cannot be read as a binary is a script, or is the kernel's to refuse.
	program, _ := readBinary(executable)
	path, err := find(place, program)
	if err != nil {
		return nil, err
	}
	library, err := readBinary(path)
	if err != nil || !library.railyards {
		return nil, fmt.Errorf("%s is not Railyard's library: %s", path, howToInstall)
	}
	if program != nil {
		if err := program.accepts(library); err != nil {
			return nil, fmt.Errorf("%s %w", executable, err)
		}
	}
	return add(env, path), nil
}

const howToInstall = `give the DIR of "make -C libmpi install PREFIX=DIR"`

// find returns the path of the library that a program needs. The program is nil if it is no binary.
func find(place string, program *binary) (string, error) {
	path := place
	if info, err := os.Stat(place); err != nil || info.IsDir() {
		path = filepath.Join(place, "lib", mpichName)
		if program != nil && slices.Contains(program.needs, standardName) {
			path = filepath.Join(place, "lib", standardName)
		}
	}
	if _, err := os.Stat(path); err != nil {
		return "", fmt.Errorf("there is no library in %s (%w): %s", place, err, howToInstall)
	}
	// The loader splits its variables at the first three, and expands what follows the last.
	if at := strings.IndexAny(path, " :;$"); at >= 0 {
		return "", fmt.Errorf("the system's loader cannot take the %q in %s: give a symbolic link to it whose path has none", path[at], place)
	}
	return path, nil
}

// add puts the library after whatever else is preloaded, so that a profiler still sees each call
// first. It takes the place of any other MPI there.
func add(env []string, library string) []string {
	preloaded := strings.FieldsFunc(lookup(env, "LD_PRELOAD"), func(r rune) bool { return r == ' ' || r == ':' })
	preloaded = slices.DeleteFunc(preloaded, func(path string) bool {
		stem, _, _ := strings.Cut(filepath.Base(path), ".so")
		return slices.Contains([]string{"libmpi", "libmpich", "libmpi_abi"}, stem)
	})
	folders := filepath.Dir(library)
	// An empty entry would stand for the working directory.
	if others := lookup(env, "LD_LIBRARY_PATH"); others != "" {
		folders += ":" + others
	}
	return append(slices.Clip(env), "LD_PRELOAD="+strings.Join(append(preloaded, library), ":"), "LD_LIBRARY_PATH="+folders)
}

// lookup returns the last value of a variable, which is the one that the ranks get.
func lookup(env []string, name string) string {
	for _, line := range slices.Backward(env) {
		if value, ok := strings.CutPrefix(line, name+"="); ok {
			return value
		}
	}
	return ""
}
