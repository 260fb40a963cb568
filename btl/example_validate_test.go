package btl_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/railyard-mpi/railyard/btl"
)

// A declaration can be checked before it is given to Register.
func ExampleValidate() {
	carrier := btl.Transport{
		Name:     "pigeon",
		Summary:  "frames by homing pigeon",
		OptIn:    true,
		Settings: []btl.Setting{{Key: "flock", Kind: btl.Count, Min: 1, Default: "12", Usage: "birds for each peer"}},
		Open:     func(context.Context, *btl.Config) ([]btl.Module, error) { return nil, errors.New("there is no loft") },
	}
	fmt.Println(btl.Validate(carrier))
	fmt.Println(btl.Validate(carrier, carrier))
	// Output:
	// <nil>
	// transport "pigeon": two transports have this name
}
