package core

import (
	"strings"

	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/fault"
	"github.com/railyard-mpi/railyard/libmpi/internal/info"
)

// This file tells of the sizes that the ABI leaves open. Fortran's are fixed as gfortran has them.

// AbiGetInfo is MPI_Abi_get_info.
func (l *Library) AbiGetInfo(out *abi.Info) error {
	var sizes info.Pairs
	for _, name := range []string{"aint", "count", "offset"} {
		sizes.Set("mpi_"+name+"_size", "8")
	}
	return l.newInfo(sizes, out)
}

// AbiGetFortranInfo is MPI_Abi_get_fortran_info.
func (l *Library) AbiGetFortranInfo(out *abi.Info) error {
	var facts info.Pairs
	for _, name := range []string{"logical", "integer", "real"} {
		facts.Set("mpi_"+name+"_size", "4")
	}
	facts.Set("mpi_double_precision_size", "8")
	for name := range strings.FieldsSeq(`logical1 logical2 logical4 logical8 logical16 integer1 integer2 integer4 integer8 integer16
		real2 real4 real8 real16 complex4 complex8 complex16 complex32 double_complex`) {
		facts.Set("mpi_"+name+"_supported", "true")
	}
	return l.newInfo(facts, out)
}

// AbiGetFortranBooleans is MPI_Abi_get_fortran_booleans.
func (l *Library) AbiGetFortranBooleans(size int, yes, no abi.Addr, isSet abi.Int) error {
	switch {
	case size < 1 || size > 16 || size&(size-1) != 0:
		return fault.New(abi.ERR_ARG, "no LOGICAL has %d bytes", size)
	case yes == 0 || no == 0:
		return abi.Null("logical_true or logical_false")
	}
	clear(no.Bytes(size))
	clear(yes.Bytes(size))
	yes.Bytes(size)[0] = 1
	isSet.SetBool(true)
	return nil
}

// AbiSetFortranInfo is MPI_Abi_set_fortran_info.
func (l *Library) AbiSetFortranInfo(*Info) error { return errFortranIsFixed }

// AbiSetFortranBooleans is MPI_Abi_set_fortran_booleans.
func (l *Library) AbiSetFortranBooleans(_ int, _, _ abi.Addr) error { return errFortranIsFixed }

var errFortranIsFixed = fault.New(abi.ERR_ABI, "Fortran's types are set already; MPI_Abi_get_fortran_info tells how")
