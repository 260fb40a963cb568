package core

import (
	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/datatype"
)

// derive sets out to a new type, if construct succeeds.
func (l *Library) derive(r recipe, out *abi.Datatype, construct func() (*datatype.Type, error)) error {
	layout, err := construct()
	if err != nil {
		return err
	}
	t, err := l.datatypes.add(layout, r)
	if err != nil {
		return err
	}
	*out = t.handle
	return nil
}

// readArrays returns copies of the first n elements of several arrays.
func readArrays(n int, arrays ...abi.Ints) (values [][]int, err error) {
	values = make([][]int, len(arrays))
	for i, array := range arrays {
		if values[i], err = array.Read(n); err != nil {
			return nil, err
		}
	}
	return values, nil
}

// TypeContiguous is MPI_Type_contiguous.
func (l *Library) TypeContiguous(count int, old *Datatype, out *abi.Datatype, large abi.Large) error {
	r := newRecipe(abi.COMBINER_CONTIGUOUS, large, old).withCounts(count)
	return l.derive(r, out, func() (*datatype.Type, error) { return datatype.Contiguous(count, old.Type) })
}

// TypeVector is MPI_Type_vector.
func (l *Library) TypeVector(count, length, stride int, old *Datatype, out *abi.Datatype, large abi.Large) error {
	r := newRecipe(abi.COMBINER_VECTOR, large, old).withCounts(count, length, stride)
	return l.derive(r, out, func() (*datatype.Type, error) {
		return datatype.Vector(count, length, stride, datatype.InExtents, old.Type)
	})
}

// TypeCreateHvector is MPI_Type_create_hvector.
func (l *Library) TypeCreateHvector(count, length, stride int, old *Datatype, out *abi.Datatype, large abi.Large) error {
	r := newRecipe(abi.COMBINER_HVECTOR, large, old).withCounts(count, length).withAddresses(stride)
	return l.derive(r, out, func() (*datatype.Type, error) {
		return datatype.Vector(count, length, stride, datatype.InBytes, old.Type)
	})
}

// TypeIndexed is MPI_Type_indexed.
func (l *Library) TypeIndexed(count int, lengths, displacements abi.Ints, old *Datatype, out *abi.Datatype, large abi.Large) error {
	return l.indexed(newRecipe(abi.COMBINER_INDEXED, large, old), count, lengths, displacements, datatype.InExtents, out)
}

// TypeCreateHindexed is MPI_Type_create_hindexed.
func (l *Library) TypeCreateHindexed(count int, lengths, displacements abi.Ints, old *Datatype, out *abi.Datatype, large abi.Large) error {
	return l.indexed(newRecipe(abi.COMBINER_HINDEXED, large, old), count, lengths, displacements, datatype.InBytes, out)
}

func (l *Library) indexed(r recipe, count int, lengths, displacements abi.Ints, unit datatype.Unit, out *abi.Datatype) error {
	a, err := readArrays(count, lengths, displacements)
	if err != nil {
		return err
	}
	r = r.withCounts(count).withCounts(a[0]...).withDisplacements(unit, a[1])
	return l.derive(r, out, func() (*datatype.Type, error) { return datatype.Indexed(a[0], a[1], unit, r.types[0].Type) })
}

// TypeCreateIndexedBlock is MPI_Type_create_indexed_block.
func (l *Library) TypeCreateIndexedBlock(count, length int, displacements abi.Ints, old *Datatype, out *abi.Datatype, large abi.Large) error {
	return l.indexedBlock(newRecipe(abi.COMBINER_INDEXED_BLOCK, large, old), count, length, displacements, datatype.InExtents, out)
}

// TypeCreateHindexedBlock is MPI_Type_create_hindexed_block.
func (l *Library) TypeCreateHindexedBlock(count, length int, displacements abi.Ints, old *Datatype, out *abi.Datatype, large abi.Large) error {
	return l.indexedBlock(newRecipe(abi.COMBINER_HINDEXED_BLOCK, large, old), count, length, displacements, datatype.InBytes, out)
}

func (l *Library) indexedBlock(r recipe, count, length int, displacements abi.Ints, unit datatype.Unit, out *abi.Datatype) error {
	places, err := displacements.Read(count)
	if err != nil {
		return err
	}
	r = r.withCounts(count, length).withDisplacements(unit, places)
	return l.derive(r, out, func() (*datatype.Type, error) { return datatype.IndexedBlock(length, places, unit, r.types[0].Type) })
}

func (r recipe) withDisplacements(unit datatype.Unit, values []int) recipe {
	if unit == datatype.InBytes {
		return r.withAddresses(values...)
	}
	return r.withCounts(values...)
}

// TypeCreateStruct is MPI_Type_create_struct.
func (l *Library) TypeCreateStruct(count int, lengths, displacements abi.Ints, types abi.Array[abi.Datatype], out *abi.Datatype, large abi.Large) error {
	a, err := readArrays(count, lengths, displacements)
	if err != nil {
		return err
	}
	handles, err := types.Slice(count)
	if err != nil {
		return err
	}
	members, layouts := make([]*Datatype, count), make([]*datatype.Type, count)
	for i, h := range handles {
		if members[i], err = l.lookupDatatype(h); err != nil {
			return err
		}
		layouts[i] = members[i].Type
	}
	r := newRecipe(abi.COMBINER_STRUCT, large, members...).withCounts(count).withCounts(a[0]...).withAddresses(a[1]...)
	return l.derive(r, out, func() (*datatype.Type, error) { return datatype.Struct(a[0], a[1], layouts) })
}

// TypeCreateSubarray is MPI_Type_create_subarray.
func (l *Library) TypeCreateSubarray(dimensions int, sizes, subsizes, starts abi.Ints, order int, old *Datatype, out *abi.Datatype, large abi.Large) error {
	a, err := readArrays(max(dimensions, 0), sizes, subsizes, starts)
	if err != nil {
		return err
	}
	r := newRecipe(abi.COMBINER_SUBARRAY, large, old).withIntegers(dimensions).
		withCounts(a[0]...).withCounts(a[1]...).withCounts(a[2]...).withIntegers(order)
	return l.derive(r, out, func() (*datatype.Type, error) { return datatype.Subarray(a[0], a[1], a[2], order, old.Type) })
}

// TypeCreateDarray is MPI_Type_create_darray.
func (l *Library) TypeCreateDarray(size, rank, dimensions int, sizes, methods, lengths, processes abi.Ints, order int, old *Datatype, out *abi.Datatype, large abi.Large) error {
	a, err := readArrays(max(dimensions, 0), sizes, methods, lengths, processes)
	if err != nil {
		return err
	}
	d := datatype.Distribution{Sizes: a[0], Methods: a[1], Lengths: a[2], Processes: a[3]}
	r := newRecipe(abi.COMBINER_DARRAY, large, old).withIntegers(size, rank, dimensions).withCounts(d.Sizes...).
		withIntegers(d.Methods...).withIntegers(d.Lengths...).withIntegers(d.Processes...).withIntegers(order)
	return l.derive(r, out, func() (*datatype.Type, error) { return datatype.Darray(size, rank, d, order, old.Type) })
}

// TypeCreateResized is MPI_Type_create_resized.
func (l *Library) TypeCreateResized(old *Datatype, lb, extent int, out *abi.Datatype, large abi.Large) error {
	r := newRecipe(abi.COMBINER_RESIZED, large, old).withAddresses(lb, extent)
	return l.derive(r, out, func() (*datatype.Type, error) { return datatype.Resized(lb, extent, old.Type) })
}
