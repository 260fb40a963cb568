package ckpt_test

import (
	"errors"
	"reflect"
	"testing"

	"github.com/railyard-mpi/railyard/ckpt"
	"github.com/railyard-mpi/railyard/mpi"
)

func TestAnErrorNamesItsCall(t *testing.T) {
	expect := func(name string, err error) {
		t.Helper()
		if e, ok := errors.AsType[*mpi.Error](err); !ok || e.Op != name {
			t.Errorf("%s gave %v", name, err)
		}
	}
	_, err := ckpt.Open(t.Context(), nil, ckpt.Config{})
	expect("Open", err)

	// A manager that did not come from Open refuses every call.
	for method, call := range reflect.ValueOf(new(ckpt.Manager)).Methods() {
		var args []reflect.Value
		for in := range call.Type().Ins() {
			args = append(args, reflect.Zero(in))
		}
		if call.Type().IsVariadic() {
			args = args[:len(args)-1]
		}
		if results := call.Call(args); len(results) > 0 {
			err, _ := reflect.TypeAssert[error](results[len(results)-1])
			expect(method.Name, err)
		}
	}
}

func TestASecondCloseDoesNothing(t *testing.T) {
	runJob(t, fresh(t), 2, func(r *rank) {
		must(r.Close(r.ctx))
		if r.me == 0 { // so it cannot be collective
			must(r.Close(r.ctx))
		}
	})
}
