package preload

import (
	"debug/elf"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// marker is a symbol that Railyard's library exports, and no other MPI.
const marker = "railyard_libmpi"

// A binary is what the loader reads in an executable or a shared library.
type binary struct {
	machine elf.Machine
	// name is a library's own, and needs has those of the libraries that it is linked to.
	name  string
	needs []string
	// dynamic is true of an executable that the loader starts.
	dynamic bool
	// railyards is true of Railyard's library.
	railyards bool
}

func readBinary(path string) (*binary, error) {
	f, err := elf.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	// A table that is missing or damaged counts as empty.
	needs, _ := f.ImportedLibraries()
	names, _ := f.DynString(elf.DT_SONAME)
	b := &binary{machine: f.Machine, needs: needs}
	b.dynamic = slices.ContainsFunc(f.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP })
	if len(names) > 0 {
		symbols, _ := f.DynamicSymbols()
		b.name = names[0]
		b.railyards = slices.ContainsFunc(symbols, func(s elf.Symbol) bool { return s.Name == marker })
	}
	return b, nil
}

// accepts returns why an executable cannot run on a library, as the rest of a sentence about it.
// What the executable loads in its turn is checked by the library, in MPI_Init.
func (b *binary) accepts(library *binary) error {
	const rebuild = "build it with the mpicc that is installed with the library, or take a build for MPICH"
	switch {
	case b.machine != library.machine:
		return fmt.Errorf("is for the processor %v, and the library is for %v", b.machine, library.machine)
	case !b.dynamic:
		return errors.New("is linked statically, and so loads no library: " + rebuild + ". A Go program needs no --libmpi")
	}
	for _, name := range b.needs {
		switch abi := abiOf(name); abi {
		case "", library.name:
		case mpichName, standardName:
			return fmt.Errorf("needs %s, which has another ABI than %s: give the prefix, and not the file", name, library.name)
		default:
			return fmt.Errorf("is built for %s (%s), whose ABI the library does not have: %s", abi, name, rebuild)
		}
	}
	return nil
}

// abiOf returns the name of our library that can stand for another, or the kind of MPI if neither
// can. It returns "" for a library that is no MPI.
func abiOf(name string) string {
	stem, version, _ := strings.Cut(name, ".so.")
	switch {
	case name == standardName:
		return standardName
	case version == "12" && slices.Contains([]string{"libmpi", "libmpich", "libmpifort", "libmpichfort"}, stem):
		return mpichName
	case stem == "libmpi" && (version == "20" || version == "40"), stem == "libmpi_mpifh":
		return "Open MPI"
	case stem == "libmpi", stem == "libmpich", stem == "libmpi_abi":
		return "another MPI"
	}
	return ""
}
