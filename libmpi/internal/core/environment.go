package core

import (
	"syscall"

	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
)

// QueryThread is MPI_Query_thread.
func (l *Library) QueryThread(provided abi.Int) error {
	provided.Set(l.threadLevel)
	return nil
}

// IsThreadMain is MPI_Is_thread_main.
func (l *Library) IsThreadMain(flag abi.Int) error {
	flag.SetBool(syscall.Gettid() == l.mainThread)
	return nil
}

// GetProcessorName is MPI_Get_processor_name.
func (l *Library) GetProcessorName(name abi.Text, length abi.Int) error {
	n, err := name.Write(l.rt.Node(l.rt.World().Rank()), abi.MAX_PROCESSOR_NAME)
	length.Set(n)
	return err
}
