package core

import "github.com/railyard-mpi/railyard/libmpi/internal/abi"

type windows struct{}

func (*windows) init() {}

// windowHandler returns the error handling of a window, or nil if there is no such window.
func (l *Library) windowHandler(abi.Win) *handling { return nil }
