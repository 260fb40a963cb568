package core

import (
	"cmp"

	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/fault"
)

// A recipe has the arguments with which a type was made, as MPI_Type_get_contents returns them.
type recipe struct {
	combiner int
	// large is set for a large-count constructor, whose counts and addresses are all largeCounts.
	large                            abi.Large
	integers, addresses, largeCounts []int
	types                            []*Datatype
}

func newRecipe(combiner int, large abi.Large, types ...*Datatype) recipe {
	return recipe{combiner: combiner, large: large, types: types}
}

// withIntegers adds arguments that are ints in both forms of the constructor.
func (r recipe) withIntegers(values ...int) recipe {
	r.integers = append(r.integers, values...)
	return r
}

// withCounts adds arguments that are ints in the plain form of the constructor.
func (r recipe) withCounts(values ...int) recipe {
	if !r.large {
		return r.withIntegers(values...)
	}
	r.largeCounts = append(r.largeCounts, values...)
	return r
}

// withAddresses adds arguments that are MPI_Aints in the plain form of the constructor.
func (r recipe) withAddresses(values ...int) recipe {
	if r.large {
		return r.withCounts(values...)
	}
	r.addresses = append(r.addresses, values...)
	return r
}

// checkPlain returns an error if only the large-count calls can tell of the recipe.
func (r *recipe) checkPlain() error {
	if r.large {
		return fault.New(abi.ERR_TYPE, "the datatype was made by a large-count call: use the _c form of this one")
	}
	return nil
}

// TypeGetEnvelope is MPI_Type_get_envelope.
func (l *Library) TypeGetEnvelope(t *Datatype, integers, addresses, types, combiner abi.Int) error {
	if err := t.recipe.checkPlain(); err != nil {
		return err
	}
	t.recipe.envelope(integers, addresses, types, combiner)
	return nil
}

// TypeGetEnvelopeC is MPI_Type_get_envelope_c.
func (l *Library) TypeGetEnvelopeC(t *Datatype, integers, addresses, largeCounts, types, combiner abi.Int) error {
	t.recipe.envelope(integers, addresses, types, combiner)
	largeCounts.Set(len(t.recipe.largeCounts))
	return nil
}

func (r *recipe) envelope(integers, addresses, types, combiner abi.Int) {
	integers.Set(len(r.integers))
	addresses.Set(len(r.addresses))
	types.Set(len(r.types))
	combiner.Set(r.combiner)
}

// TypeGetContents is MPI_Type_get_contents.
func (l *Library) TypeGetContents(t *Datatype, maxIntegers, maxAddresses, maxTypes int, integers, addresses abi.Ints, types abi.Array[abi.Datatype]) error {
	if err := t.recipe.checkPlain(); err != nil {
		return err
	}
	return l.TypeGetContentsC(t, maxIntegers, maxAddresses, 0, maxTypes, integers, addresses, abi.Ints{}, types)
}

// TypeGetContentsC is MPI_Type_get_contents_c.
func (l *Library) TypeGetContentsC(t *Datatype, maxIntegers, maxAddresses, maxLargeCounts, maxTypes int, integers, addresses, largeCounts abi.Ints, types abi.Array[abi.Datatype]) error {
	r := &t.recipe
	if r.combiner == abi.COMBINER_NAMED {
		return fault.New(abi.ERR_TYPE, "a named datatype has no contents")
	}
	if maxIntegers < len(r.integers) || maxAddresses < len(r.addresses) || maxLargeCounts < len(r.largeCounts) || maxTypes < len(r.types) {
		return fault.New(abi.ERR_ARG, "the arrays need room for %d integers, %d addresses, %d large counts and %d datatypes, as the envelope says",
			len(r.integers), len(r.addresses), len(r.largeCounts), len(r.types))
	}
	handles, err := types.Slice(len(r.types))
	err = cmp.Or(err, integers.Write(r.integers), addresses.Write(r.addresses), largeCounts.Write(r.largeCounts))
	if err != nil {
		return err
	}
	return l.datatypes.export(r.types, handles)
}

// export gives the program handles for types. Each derived one gets a new handle, for the
// program to free, since its first may be gone.
func (d *datatypes) export(types []*Datatype, handles []abi.Datatype) (err error) {
	made := make([]*Datatype, 0, len(types))
	for i, t := range types {
		if !t.predefined() {
			if t, err = d.addCopy(t, t.recipe); err != nil {
				for _, t := range made {
					t.release()
				}
				return err
			}
			made = append(made, t)
		}
		handles[i] = t.handle
	}
	return nil
}
