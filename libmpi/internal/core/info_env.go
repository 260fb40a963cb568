package core

import (
	"os"
	"runtime"
	"strconv"
	"strings"

	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/info"
)

// The kinds of memory that calls take, under the key by which MPI tells of them.
const (
	memoryKindsKey = "mpi_memory_alloc_kinds"
	memoryKinds    = "mpi,system"
)

// describeProcess returns the part of MPI_INFO_ENV that is known without MPI_Init. With no
// arguments it takes those of the process.
func describeProcess(args []string) (pairs info.Pairs) {
	set := func(key, value string) {
		if value != "" {
			pairs.Set(key, value[:min(len(value), abi.MAX_INFO_VAL-1)])
		}
	}
	if len(args) == 0 {
		args = os.Args
	}
	if len(args) > 0 {
		set("command", args[0])
		set("argv", strings.Join(args[1:], " "))
	}
	// What cannot be found out is left out.
	host, _ := os.Hostname()
	dir, _ := os.Getwd()
	set("host", host)
	set("arch", runtime.GOARCH)
	set("wdir", dir)
	set(memoryKindsKey, memoryKinds)
	return pairs
}

// describeJob adds to MPI_INFO_ENV what MPI_Init has settled.
func (l *Library) describeJob() {
	env := l.infos.env()
	env.set("maxprocs", strconv.Itoa(l.rt.World().Size()))
	env.set("thread_level", map[int]string{
		abi.THREAD_SINGLE:     "MPI_THREAD_SINGLE",
		abi.THREAD_FUNNELED:   "MPI_THREAD_FUNNELED",
		abi.THREAD_SERIALIZED: "MPI_THREAD_SERIALIZED",
		abi.THREAD_MULTIPLE:   "MPI_THREAD_MULTIPLE",
	}[l.threadLevel])
}

// InfoCreateEnv is MPI_Info_create_env. It gives the same before MPI_Init as after.
func (l *Library) InfoCreateEnv(argc int, argv abi.Addr, out *abi.Info) error {
	pointers, err := abi.ArrayAt[abi.Addr](argv, "argv").Slice(argc)
	if err != nil {
		return err
	}
	var args []string
	for _, pointer := range pointers {
		arg, err := abi.TextAt(pointer, "an element of argv").Read()
		if err != nil {
			return err
		}
		args = append(args, arg)
	}
	return l.newInfo(describeProcess(args), out)
}
