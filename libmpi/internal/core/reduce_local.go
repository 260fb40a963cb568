package core

import (
	"cmp"
	"math"

	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/fault"
	"github.com/railyard-mpi/railyard/libmpi/internal/reduce"
)

// ReduceLocal is MPI_Reduce_local.
func (l *Library) ReduceLocal(inbuf, inoutbuf abi.Addr, count int, t *Datatype, op *Op) error {
	size, inErr := checkBuffer(inbuf, count, t)
	_, inoutErr := checkBuffer(inoutbuf, count, t)
	switch err := cmp.Or(inErr, inoutErr); {
	case err != nil:
		return err
	case size > 0 && inbuf == inoutbuf:
		return fault.New(abi.ERR_BUFFER, "inbuf and inoutbuf are the same")
	case op.code != reduce.User:
		return reduceLocalPredefined(inbuf, inoutbuf, count, t, op)
	}
	f := userFunction{op: op, t: t}
	for done := 0; done < count && size > 0; done += math.MaxInt32 {
		f.Apply(inbuf.Add(done*t.Extent()), inoutbuf.Add(done*t.Extent()), min(count-done, math.MaxInt32))
	}
	return nil
}

func reduceLocalPredefined(inbuf, inoutbuf abi.Addr, count int, t *Datatype, op *Op) error {
	operation, err := op.reducing(t)
	if err != nil {
		return err
	}
	in, err := sendBuffer(inbuf, count, t)
	if err != nil {
		return err
	}
	defer in.Release()
	inout, err := sendBuffer(inoutbuf, count, t)
	if err != nil {
		return err
	}
	defer inout.Release()
	operation.Combine(inout.Bytes, in.Bytes) // Every predefined operation commutes.
	inout.Unpack(len(inout.Bytes))
	return nil
}
