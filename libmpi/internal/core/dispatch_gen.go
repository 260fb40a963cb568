// Code generated from libmpi/internal/table. DO NOT EDIT.

package core

import "github.com/railyard-mpi/railyard/libmpi/internal/abi"

var calls = [...]call{
	0: {name: "MPIX_GPU_query_support"},
	1: {name: "MPIX_Query_cuda_support"},
	2: {name: "MPIX_Query_hip_support"},
	3: {name: "MPIX_Query_ze_support"},
	4: {name: "MPI_Abi_get_fortran_booleans", anytime: true, serve: func(l *Library, a *abi.Args) error {
		if a[3] == 0 {
			return abi.Null("is_set")
		}
		return l.AbiGetFortranBooleans(int(a[0]), a[1], a[2], abi.IntAt(a[3], false))
	}},
	5: {name: "MPI_Abi_get_fortran_info", anytime: true, serve: func(l *Library, a *abi.Args) error {
		if a[0] == 0 {
			return abi.Null("info")
		}
		return l.AbiGetFortranInfo(abi.At[abi.Info](a[0]))
	}},
	6: {name: "MPI_Abi_get_info", anytime: true, serve: func(l *Library, a *abi.Args) error {
		if a[0] == 0 {
			return abi.Null("info")
		}
		return l.AbiGetInfo(abi.At[abi.Info](a[0]))
	}},
	7: {name: "MPI_Abi_get_version"},
	8: {name: "MPI_Abi_set_fortran_booleans", anytime: true, serve: func(l *Library, a *abi.Args) error {
		return l.AbiSetFortranBooleans(int(a[0]), a[1], a[2])
	}},
	9: {name: "MPI_Abi_set_fortran_info", anytime: true, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupInfo(abi.Info(a[0]))
		if err != nil {
			return err
		}
		return l.AbiSetFortranInfo(p0)
	}},
	10: {name: "MPI_Abort", on: onComm, object: 0, anytime: true, serve: func(l *Library, a *abi.Args) error {
		return l.Abort(abi.Comm(a[0]), int(a[1]))
	}},
	11: {name: "MPI_Finalize", serve: func(l *Library, a *abi.Args) error {
		return l.Finalize()
	}},
	12: {name: "MPI_Finalized"},
	13: {name: "MPI_Get_hw_resource_info", serve: func(l *Library, a *abi.Args) error {
		if a[0] == 0 {
			return abi.Null("hw_info")
		}
		return l.GetHwResourceInfo(abi.At[abi.Info](a[0]))
	}},
	14: {name: "MPI_Get_library_version"},
	15: {name: "MPI_Get_processor_name", serve: func(l *Library, a *abi.Args) error {
		if a[1] == 0 {
			return abi.Null("resultlen")
		}
		return l.GetProcessorName(abi.TextAt(a[0], "name"), abi.IntAt(a[1], false))
	}},
	16: {name: "MPI_Get_version"},
	17: {name: "MPI_Init", anytime: true, serve: func(l *Library, a *abi.Args) error {
		return l.Init(a[0], a[1])
	}},
	18: {name: "MPI_Init_thread", anytime: true, serve: func(l *Library, a *abi.Args) error {
		if a[3] == 0 {
			return abi.Null("provided")
		}
		return l.InitThread(a[0], a[1], int(a[2]), abi.IntAt(a[3], false))
	}},
	19: {name: "MPI_Initialized"},
	20: {name: "MPI_Is_thread_main", serve: func(l *Library, a *abi.Args) error {
		if a[0] == 0 {
			return abi.Null("flag")
		}
		return l.IsThreadMain(abi.IntAt(a[0], false))
	}},
	21: {name: "MPI_Pcontrol"},
	22: {name: "MPI_Query_thread", serve: func(l *Library, a *abi.Args) error {
		if a[0] == 0 {
			return abi.Null("provided")
		}
		return l.QueryThread(abi.IntAt(a[0], false))
	}},
	23: {name: "MPI_Wtick"},
	24: {name: "MPI_Wtime"},
	25: {name: "MPI_Bsend", on: onComm, object: 5, serve: func(l *Library, a *abi.Args) error {
		p5, err := l.lookupComm(abi.Comm(a[5]))
		if err != nil {
			return err
		}
		p2, err := l.lookupBufferType(abi.Datatype(a[2]), int(a[1]))
		if err != nil {
			return err
		}
		return l.Bsend(a[0], int(a[1]), p2, int(a[3]), int(a[4]), p5, Form{})
	}},
	26: {name: "MPI_Bsend_c", on: onComm, object: 5, serve: func(l *Library, a *abi.Args) error {
		p5, err := l.lookupComm(abi.Comm(a[5]))
		if err != nil {
			return err
		}
		p2, err := l.lookupBufferType(abi.Datatype(a[2]), int(a[1]))
		if err != nil {
			return err
		}
		return l.Bsend(a[0], int(a[1]), p2, int(a[3]), int(a[4]), p5, Form{})
	}},
	27: {name: "MPI_Bsend_init", on: onComm, object: 5, serve: func(l *Library, a *abi.Args) error {
		p5, err := l.lookupComm(abi.Comm(a[5]))
		if err != nil {
			return err
		}
		p2, err := l.lookupBufferType(abi.Datatype(a[2]), int(a[1]))
		if err != nil {
			return err
		}
		if a[6] == 0 {
			return abi.Null("request")
		}
		return l.Bsend(a[0], int(a[1]), p2, int(a[3]), int(a[4]), p5, Form{request: abi.At[abi.Request](a[6]), persists: true})
	}},
	28: {name: "MPI_Bsend_init_c", on: onComm, object: 5, serve: func(l *Library, a *abi.Args) error {
		p5, err := l.lookupComm(abi.Comm(a[5]))
		if err != nil {
			return err
		}
		p2, err := l.lookupBufferType(abi.Datatype(a[2]), int(a[1]))
		if err != nil {
			return err
		}
		if a[6] == 0 {
			return abi.Null("request")
		}
		return l.Bsend(a[0], int(a[1]), p2, int(a[3]), int(a[4]), p5, Form{request: abi.At[abi.Request](a[6]), persists: true})
	}},
	29: {name: "MPI_Buffer_attach", serve: func(l *Library, a *abi.Args) error {
		return l.BufferAttach(a[0], int(a[1]))
	}},
	30: {name: "MPI_Buffer_attach_c", serve: func(l *Library, a *abi.Args) error {
		return l.BufferAttach(a[0], int(a[1]))
	}},
	31: {name: "MPI_Buffer_detach", serve: func(l *Library, a *abi.Args) error {
		if a[1] == 0 {
			return abi.Null("size")
		}
		return l.BufferDetach(a[0], abi.IntAt(a[1], false))
	}},
	32: {name: "MPI_Buffer_detach_c", serve: func(l *Library, a *abi.Args) error {
		if a[1] == 0 {
			return abi.Null("size")
		}
		return l.BufferDetach(a[0], abi.IntAt(a[1], true))
	}},
	33: {name: "MPI_Buffer_flush", serve: func(l *Library, a *abi.Args) error {
		return l.BufferFlush()
	}},
	34: {name: "MPI_Buffer_iflush", serve: func(l *Library, a *abi.Args) error {
		if a[0] == 0 {
			return abi.Null("request")
		}
		return l.BufferIflush(abi.At[abi.Request](a[0]))
	}},
	35: {name: "MPI_Cancel", serve: func(l *Library, a *abi.Args) error {
		if a[0] == 0 {
			return abi.Null("request")
		}
		return l.Cancel(abi.At[abi.Request](a[0]))
	}},
	36: {name: "MPI_Comm_attach_buffer", on: onComm, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupComm(abi.Comm(a[0]))
		if err != nil {
			return err
		}
		return l.CommAttachBuffer(p0, a[1], int(a[2]))
	}},
	37: {name: "MPI_Comm_attach_buffer_c", on: onComm, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupComm(abi.Comm(a[0]))
		if err != nil {
			return err
		}
		return l.CommAttachBuffer(p0, a[1], int(a[2]))
	}},
	38: {name: "MPI_Comm_detach_buffer", on: onComm, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupComm(abi.Comm(a[0]))
		if err != nil {
			return err
		}
		if a[2] == 0 {
			return abi.Null("size")
		}
		return l.CommDetachBuffer(p0, a[1], abi.IntAt(a[2], false))
	}},
	39: {name: "MPI_Comm_detach_buffer_c", on: onComm, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupComm(abi.Comm(a[0]))
		if err != nil {
			return err
		}
		if a[2] == 0 {
			return abi.Null("size")
		}
		return l.CommDetachBuffer(p0, a[1], abi.IntAt(a[2], true))
	}},
	40: {name: "MPI_Comm_flush_buffer", on: onComm, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupComm(abi.Comm(a[0]))
		if err != nil {
			return err
		}
		return l.CommFlushBuffer(p0)
	}},
	41: {name: "MPI_Comm_iflush_buffer", on: onComm, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupComm(abi.Comm(a[0]))
		if err != nil {
			return err
		}
		if a[1] == 0 {
			return abi.Null("request")
		}
		return l.CommIflushBuffer(p0, abi.At[abi.Request](a[1]))
	}},
	42: {name: "MPI_Grequest_complete", serve: func(l *Library, a *abi.Args) error {
		return l.GrequestComplete(abi.Request(a[0]))
	}},
	43: {name: "MPI_Grequest_start", serve: func(l *Library, a *abi.Args) error {
		if a[4] == 0 {
			return abi.Null("request")
		}
		return l.GrequestStart(abi.Func{Addr: a[0], Large: false}, abi.Func{Addr: a[1], Large: false}, abi.Func{Addr: a[2], Large: false}, a[3], abi.At[abi.Request](a[4]))
	}},
	44: {name: "MPI_Ibsend", on: onComm, object: 5, serve: func(l *Library, a *abi.Args) error {
		p5, err := l.lookupComm(abi.Comm(a[5]))
		if err != nil {
			return err
		}
		p2, err := l.lookupBufferType(abi.Datatype(a[2]), int(a[1]))
		if err != nil {
			return err
		}
		if a[6] == 0 {
			return abi.Null("request")
		}
		return l.Bsend(a[0], int(a[1]), p2, int(a[3]), int(a[4]), p5, Form{request: abi.At[abi.Request](a[6]), persists: false})
	}},
	45: {name: "MPI_Ibsend_c", on: onComm, object: 5, serve: func(l *Library, a *abi.Args) error {
		p5, err := l.lookupComm(abi.Comm(a[5]))
		if err != nil {
			return err
		}
		p2, err := l.lookupBufferType(abi.Datatype(a[2]), int(a[1]))
		if err != nil {
			return err
		}
		if a[6] == 0 {
			return abi.Null("request")
		}
		return l.Bsend(a[0], int(a[1]), p2, int(a[3]), int(a[4]), p5, Form{request: abi.At[abi.Request](a[6]), persists: false})
	}},
	46: {name: "MPI_Improbe", on: onComm, object: 2, serve: func(l *Library, a *abi.Args) error {
		p2, err := l.lookupComm(abi.Comm(a[2]))
		if err != nil {
			return err
		}
		if a[3] == 0 {
			return abi.Null("flag")
		}
		if a[4] == 0 {
			return abi.Null("message")
		}
		if a[5] == 0 && abi.STATUS_IGNORE != 0 {
			return abi.Null("status")
		}
		return l.Improbe(int(a[0]), int(a[1]), p2, abi.IntAt(a[3], false), abi.At[abi.Message](a[4]), abi.StatusAt(a[5]))
	}},
	47: {name: "MPI_Imrecv", serve: func(l *Library, a *abi.Args) error {
		p2, err := l.lookupBufferType(abi.Datatype(a[2]), int(a[1]))
		if err != nil {
			return err
		}
		if a[3] == 0 {
			return abi.Null("message")
		}
		if a[4] == 0 {
			return abi.Null("request")
		}
		return l.Imrecv(a[0], int(a[1]), p2, abi.At[abi.Message](a[3]), Form{request: abi.At[abi.Request](a[4]), persists: false})
	}},
	48: {name: "MPI_Imrecv_c", serve: func(l *Library, a *abi.Args) error {
		p2, err := l.lookupBufferType(abi.Datatype(a[2]), int(a[1]))
		if err != nil {
			return err
		}
		if a[3] == 0 {
			return abi.Null("message")
		}
		if a[4] == 0 {
			return abi.Null("request")
		}
		return l.Imrecv(a[0], int(a[1]), p2, abi.At[abi.Message](a[3]), Form{request: abi.At[abi.Request](a[4]), persists: false})
	}},
	49: {name: "MPI_Iprobe", on: onComm, object: 2, serve: func(l *Library, a *abi.Args) error {
		p2, err := l.lookupComm(abi.Comm(a[2]))
		if err != nil {
			return err
		}
		if a[3] == 0 {
			return abi.Null("flag")
		}
		if a[4] == 0 && abi.STATUS_IGNORE != 0 {
			return abi.Null("status")
		}
		return l.Iprobe(int(a[0]), int(a[1]), p2, abi.IntAt(a[3], false), abi.StatusAt(a[4]))
	}},
	50: {name: "MPI_Irecv", on: onComm, object: 5, serve: func(l *Library, a *abi.Args) error {
		p5, err := l.lookupComm(abi.Comm(a[5]))
		if err != nil {
			return err
		}
		p2, err := l.lookupBufferType(abi.Datatype(a[2]), int(a[1]))
		if err != nil {
			return err
		}
		if a[6] == 0 {
			return abi.Null("request")
		}
		return l.Irecv(a[0], int(a[1]), p2, int(a[3]), int(a[4]), p5, Form{request: abi.At[abi.Request](a[6]), persists: false})
	}},
	51: {name: "MPI_Irecv_c", on: onComm, object: 5, serve: func(l *Library, a *abi.Args) error {
		p5, err := l.lookupComm(abi.Comm(a[5]))
		if err != nil {
			return err
		}
		p2, err := l.lookupBufferType(abi.Datatype(a[2]), int(a[1]))
		if err != nil {
			return err
		}
		if a[6] == 0 {
			return abi.Null("request")
		}
		return l.Irecv(a[0], int(a[1]), p2, int(a[3]), int(a[4]), p5, Form{request: abi.At[abi.Request](a[6]), persists: false})
	}},
	52: {name: "MPI_Irsend", on: onComm, object: 5, serve: func(l *Library, a *abi.Args) error {
		p5, err := l.lookupComm(abi.Comm(a[5]))
		if err != nil {
			return err
		}
		p2, err := l.lookupBufferType(abi.Datatype(a[2]), int(a[1]))
		if err != nil {
			return err
		}
		if a[6] == 0 {
			return abi.Null("request")
		}
		return l.Send(a[0], int(a[1]), p2, int(a[3]), int(a[4]), p5, Form{request: abi.At[abi.Request](a[6]), persists: false})
	}},
	53: {name: "MPI_Irsend_c", on: onComm, object: 5, serve: func(l *Library, a *abi.Args) error {
		p5, err := l.lookupComm(abi.Comm(a[5]))
		if err != nil {
			return err
		}
		p2, err := l.lookupBufferType(abi.Datatype(a[2]), int(a[1]))
		if err != nil {
			return err
		}
		if a[6] == 0 {
			return abi.Null("request")
		}
		return l.Send(a[0], int(a[1]), p2, int(a[3]), int(a[4]), p5, Form{request: abi.At[abi.Request](a[6]), persists: false})
	}},
	54: {name: "MPI_Isend", on: onComm, object: 5, serve: func(l *Library, a *abi.Args) error {
		p5, err := l.lookupComm(abi.Comm(a[5]))
		if err != nil {
			return err
		}
		p2, err := l.lookupBufferType(abi.Datatype(a[2]), int(a[1]))
		if err != nil {
			return err
		}
		if a[6] == 0 {
			return abi.Null("request")
		}
		return l.Send(a[0], int(a[1]), p2, int(a[3]), int(a[4]), p5, Form{request: abi.At[abi.Request](a[6]), persists: false})
	}},
	55: {name: "MPI_Isend_c", on: onComm, object: 5, serve: func(l *Library, a *abi.Args) error {
		p5, err := l.lookupComm(abi.Comm(a[5]))
		if err != nil {
			return err
		}
		p2, err := l.lookupBufferType(abi.Datatype(a[2]), int(a[1]))
		if err != nil {
			return err
		}
		if a[6] == 0 {
			return abi.Null("request")
		}
		return l.Send(a[0], int(a[1]), p2, int(a[3]), int(a[4]), p5, Form{request: abi.At[abi.Request](a[6]), persists: false})
	}},
	56: {name: "MPI_Isendrecv", on: onComm, object: 10, serve: func(l *Library, a *abi.Args) error {
		p10, err := l.lookupComm(abi.Comm(a[10]))
		if err != nil {
			return err
		}
		p2, err := l.lookupBufferType(abi.Datatype(a[2]), int(a[1]))
		if err != nil {
			return err
		}
		p7, err := l.lookupBufferType(abi.Datatype(a[7]), int(a[6]))
		if err != nil {
			return err
		}
		if a[11] == 0 {
			return abi.Null("request")
		}
		return l.Isendrecv(a[0], int(a[1]), p2, int(a[3]), int(a[4]), a[5], int(a[6]), p7, int(a[8]), int(a[9]), p10, Form{request: abi.At[abi.Request](a[11]), persists: false})
	}},
	57: {name: "MPI_Isendrecv_c", on: onComm, object: 10, serve: func(l *Library, a *abi.Args) error {
		p10, err := l.lookupComm(abi.Comm(a[10]))
		if err != nil {
			return err
		}
		p2, err := l.lookupBufferType(abi.Datatype(a[2]), int(a[1]))
		if err != nil {
			return err
		}
		p7, err := l.lookupBufferType(abi.Datatype(a[7]), int(a[6]))
		if err != nil {
			return err
		}
		if a[11] == 0 {
			return abi.Null("request")
		}
		return l.Isendrecv(a[0], int(a[1]), p2, int(a[3]), int(a[4]), a[5], int(a[6]), p7, int(a[8]), int(a[9]), p10, Form{request: abi.At[abi.Request](a[11]), persists: false})
	}},
	58: {name: "MPI_Isendrecv_replace", on: onComm, object: 7, serve: func(l *Library, a *abi.Args) error {
		p7, err := l.lookupComm(abi.Comm(a[7]))
		if err != nil {
			return err
		}
		p2, err := l.lookupBufferType(abi.Datatype(a[2]), int(a[1]))
		if err != nil {
			return err
		}
		if a[8] == 0 {
			return abi.Null("request")
		}
		return l.IsendrecvReplace(a[0], int(a[1]), p2, int(a[3]), int(a[4]), int(a[5]), int(a[6]), p7, Form{request: abi.At[abi.Request](a[8]), persists: false})
	}},
	59: {name: "MPI_Isendrecv_replace_c", on: onComm, object: 7, serve: func(l *Library, a *abi.Args) error {
		p7, err := l.lookupComm(abi.Comm(a[7]))
		if err != nil {
			return err
		}
		p2, err := l.lookupBufferType(abi.Datatype(a[2]), int(a[1]))
		if err != nil {
			return err
		}
		if a[8] == 0 {
			return abi.Null("request")
		}
		return l.IsendrecvReplace(a[0], int(a[1]), p2, int(a[3]), int(a[4]), int(a[5]), int(a[6]), p7, Form{request: abi.At[abi.Request](a[8]), persists: false})
	}},
	60: {name: "MPI_Issend", on: onComm, object: 5, serve: func(l *Library, a *abi.Args) error {
		p5, err := l.lookupComm(abi.Comm(a[5]))
		if err != nil {
			return err
		}
		p2, err := l.lookupBufferType(abi.Datatype(a[2]), int(a[1]))
		if err != nil {
			return err
		}
		if a[6] == 0 {
			return abi.Null("request")
		}
		return l.Ssend(a[0], int(a[1]), p2, int(a[3]), int(a[4]), p5, Form{request: abi.At[abi.Request](a[6]), persists: false})
	}},
	61: {name: "MPI_Issend_c", on: onComm, object: 5, serve: func(l *Library, a *abi.Args) error {
		p5, err := l.lookupComm(abi.Comm(a[5]))
		if err != nil {
			return err
		}
		p2, err := l.lookupBufferType(abi.Datatype(a[2]), int(a[1]))
		if err != nil {
			return err
		}
		if a[6] == 0 {
			return abi.Null("request")
		}
		return l.Ssend(a[0], int(a[1]), p2, int(a[3]), int(a[4]), p5, Form{request: abi.At[abi.Request](a[6]), persists: false})
	}},
	62: {name: "MPI_Mprobe", on: onComm, object: 2, serve: func(l *Library, a *abi.Args) error {
		p2, err := l.lookupComm(abi.Comm(a[2]))
		if err != nil {
			return err
		}
		if a[3] == 0 {
			return abi.Null("message")
		}
		if a[4] == 0 && abi.STATUS_IGNORE != 0 {
			return abi.Null("status")
		}
		return l.Mprobe(int(a[0]), int(a[1]), p2, abi.At[abi.Message](a[3]), abi.StatusAt(a[4]))
	}},
	63: {name: "MPI_Mrecv", serve: func(l *Library, a *abi.Args) error {
		p2, err := l.lookupBufferType(abi.Datatype(a[2]), int(a[1]))
		if err != nil {
			return err
		}
		if a[3] == 0 {
			return abi.Null("message")
		}
		if a[4] == 0 && abi.STATUS_IGNORE != 0 {
			return abi.Null("status")
		}
		return l.Mrecv(a[0], int(a[1]), p2, abi.At[abi.Message](a[3]), abi.StatusAt(a[4]))
	}},
	64: {name: "MPI_Mrecv_c", serve: func(l *Library, a *abi.Args) error {
		p2, err := l.lookupBufferType(abi.Datatype(a[2]), int(a[1]))
		if err != nil {
			return err
		}
		if a[3] == 0 {
			return abi.Null("message")
		}
		if a[4] == 0 && abi.STATUS_IGNORE != 0 {
			return abi.Null("status")
		}
		return l.Mrecv(a[0], int(a[1]), p2, abi.At[abi.Message](a[3]), abi.StatusAt(a[4]))
	}},
	65: {name: "MPI_Parrived", serve: func(l *Library, a *abi.Args) error {
		if a[2] == 0 {
			return abi.Null("flag")
		}
		return l.Parrived(abi.Request(a[0]), int(a[1]), abi.IntAt(a[2], false))
	}},
	66: {name: "MPI_Pready", serve: func(l *Library, a *abi.Args) error {
		return l.Pready(int(a[0]), abi.Request(a[1]))
	}},
	67: {name: "MPI_Pready_list", serve: func(l *Library, a *abi.Args) error {
		return l.PreadyList(int(a[0]), abi.IntsAt(a[1], false, "array_of_partitions"), abi.Request(a[2]))
	}},
	68: {name: "MPI_Pready_range", serve: func(l *Library, a *abi.Args) error {
		return l.PreadyRange(int(a[0]), int(a[1]), abi.Request(a[2]))
	}},
	69: {name: "MPI_Precv_init", on: onComm, object: 6, serve: func(l *Library, a *abi.Args) error {
		p6, err := l.lookupComm(abi.Comm(a[6]))
		if err != nil {
			return err
		}
		p3, err := l.lookupDatatype(abi.Datatype(a[3]))
		if err != nil {
			return err
		}
		if err := l.ignoreHints(abi.Info(a[7])); err != nil {
			return err
		}
		if a[8] == 0 {
			return abi.Null("request")
		}
		return l.PrecvInit(a[0], int(a[1]), int(a[2]), p3, int(a[4]), int(a[5]), p6, Form{request: abi.At[abi.Request](a[8]), persists: true})
	}},
	70: {name: "MPI_Probe", on: onComm, object: 2, serve: func(l *Library, a *abi.Args) error {
		p2, err := l.lookupComm(abi.Comm(a[2]))
		if err != nil {
			return err
		}
		if a[3] == 0 && abi.STATUS_IGNORE != 0 {
			return abi.Null("status")
		}
		return l.Probe(int(a[0]), int(a[1]), p2, abi.StatusAt(a[3]))
	}},
	71: {name: "MPI_Psend_init", on: onComm, object: 6, serve: func(l *Library, a *abi.Args) error {
		p6, err := l.lookupComm(abi.Comm(a[6]))
		if err != nil {
			return err
		}
		p3, err := l.lookupDatatype(abi.Datatype(a[3]))
		if err != nil {
			return err
		}
		if err := l.ignoreHints(abi.Info(a[7])); err != nil {
			return err
		}
		if a[8] == 0 {
			return abi.Null("request")
		}
		return l.PsendInit(a[0], int(a[1]), int(a[2]), p3, int(a[4]), int(a[5]), p6, Form{request: abi.At[abi.Request](a[8]), persists: true})
	}},
	72: {name: "MPI_Recv", on: onComm, object: 5, serve: func(l *Library, a *abi.Args) error {
		p5, err := l.lookupComm(abi.Comm(a[5]))
		if err != nil {
			return err
		}
		p2, err := l.lookupBufferType(abi.Datatype(a[2]), int(a[1]))
		if err != nil {
			return err
		}
		if a[6] == 0 && abi.STATUS_IGNORE != 0 {
			return abi.Null("status")
		}
		return l.Recv(a[0], int(a[1]), p2, int(a[3]), int(a[4]), p5, abi.StatusAt(a[6]))
	}},
	73: {name: "MPI_Recv_c", on: onComm, object: 5, serve: func(l *Library, a *abi.Args) error {
		p5, err := l.lookupComm(abi.Comm(a[5]))
		if err != nil {
			return err
		}
		p2, err := l.lookupBufferType(abi.Datatype(a[2]), int(a[1]))
		if err != nil {
			return err
		}
		if a[6] == 0 && abi.STATUS_IGNORE != 0 {
			return abi.Null("status")
		}
		return l.Recv(a[0], int(a[1]), p2, int(a[3]), int(a[4]), p5, abi.StatusAt(a[6]))
	}},
	74: {name: "MPI_Recv_init", on: onComm, object: 5, serve: func(l *Library, a *abi.Args) error {
		p5, err := l.lookupComm(abi.Comm(a[5]))
		if err != nil {
			return err
		}
		p2, err := l.lookupBufferType(abi.Datatype(a[2]), int(a[1]))
		if err != nil {
			return err
		}
		if a[6] == 0 {
			return abi.Null("request")
		}
		return l.RecvInit(a[0], int(a[1]), p2, int(a[3]), int(a[4]), p5, Form{request: abi.At[abi.Request](a[6]), persists: true})
	}},
	75: {name: "MPI_Recv_init_c", on: onComm, object: 5, serve: func(l *Library, a *abi.Args) error {
		p5, err := l.lookupComm(abi.Comm(a[5]))
		if err != nil {
			return err
		}
		p2, err := l.lookupBufferType(abi.Datatype(a[2]), int(a[1]))
		if err != nil {
			return err
		}
		if a[6] == 0 {
			return abi.Null("request")
		}
		return l.RecvInit(a[0], int(a[1]), p2, int(a[3]), int(a[4]), p5, Form{request: abi.At[abi.Request](a[6]), persists: true})
	}},
	76: {name: "MPI_Request_free", serve: func(l *Library, a *abi.Args) error {
		if a[0] == 0 {
			return abi.Null("request")
		}
		return l.RequestFree(abi.At[abi.Request](a[0]))
	}},
	77: {name: "MPI_Request_get_status", serve: func(l *Library, a *abi.Args) error {
		if a[1] == 0 {
			return abi.Null("flag")
		}
		if a[2] == 0 && abi.STATUS_IGNORE != 0 {
			return abi.Null("status")
		}
		return l.RequestGetStatus(abi.Request(a[0]), abi.IntAt(a[1], false), abi.StatusAt(a[2]))
	}},
	78: {name: "MPI_Request_get_status_all", serve: func(l *Library, a *abi.Args) error {
		if a[2] == 0 {
			return abi.Null("flag")
		}
		return l.RequestGetStatusAll(int(a[0]), abi.ArrayAt[abi.Request](a[1], "array_of_requests"), abi.IntAt(a[2], false), abi.ArrayAt[abi.Status](a[3], "array_of_statuses"))
	}},
	79: {name: "MPI_Request_get_status_any", serve: func(l *Library, a *abi.Args) error {
		if a[2] == 0 {
			return abi.Null("indx")
		}
		if a[3] == 0 {
			return abi.Null("flag")
		}
		if a[4] == 0 && abi.STATUS_IGNORE != 0 {
			return abi.Null("status")
		}
		return l.RequestGetStatusAny(int(a[0]), abi.ArrayAt[abi.Request](a[1], "array_of_requests"), abi.IntAt(a[2], false), abi.IntAt(a[3], false), abi.StatusAt(a[4]))
	}},
	80: {name: "MPI_Request_get_status_some", serve: func(l *Library, a *abi.Args) error {
		if a[2] == 0 {
			return abi.Null("outcount")
		}
		return l.RequestGetStatusSome(int(a[0]), abi.ArrayAt[abi.Request](a[1], "array_of_requests"), abi.IntAt(a[2], false), abi.IntsAt(a[3], false, "array_of_indices"), abi.ArrayAt[abi.Status](a[4], "array_of_statuses"))
	}},
	81: {name: "MPI_Rsend", on: onComm, object: 5, serve: func(l *Library, a *abi.Args) error {
		p5, err := l.lookupComm(abi.Comm(a[5]))
		if err != nil {
			return err
		}
		p2, err := l.lookupBufferType(abi.Datatype(a[2]), int(a[1]))
		if err != nil {
			return err
		}
		return l.Send(a[0], int(a[1]), p2, int(a[3]), int(a[4]), p5, Form{})
	}},
	82: {name: "MPI_Rsend_c", on: onComm, object: 5, serve: func(l *Library, a *abi.Args) error {
		p5, err := l.lookupComm(abi.Comm(a[5]))
		if err != nil {
			return err
		}
		p2, err := l.lookupBufferType(abi.Datatype(a[2]), int(a[1]))
		if err != nil {
			return err
		}
		return l.Send(a[0], int(a[1]), p2, int(a[3]), int(a[4]), p5, Form{})
	}},
	83: {name: "MPI_Rsend_init", on: onComm, object: 5, serve: func(l *Library, a *abi.Args) error {
		p5, err := l.lookupComm(abi.Comm(a[5]))
		if err != nil {
			return err
		}
		p2, err := l.lookupBufferType(abi.Datatype(a[2]), int(a[1]))
		if err != nil {
			return err
		}
		if a[6] == 0 {
			return abi.Null("request")
		}
		return l.Send(a[0], int(a[1]), p2, int(a[3]), int(a[4]), p5, Form{request: abi.At[abi.Request](a[6]), persists: true})
	}},
	84: {name: "MPI_Rsend_init_c", on: onComm, object: 5, serve: func(l *Library, a *abi.Args) error {
		p5, err := l.lookupComm(abi.Comm(a[5]))
		if err != nil {
			return err
		}
		p2, err := l.lookupBufferType(abi.Datatype(a[2]), int(a[1]))
		if err != nil {
			return err
		}
		if a[6] == 0 {
			return abi.Null("request")
		}
		return l.Send(a[0], int(a[1]), p2, int(a[3]), int(a[4]), p5, Form{request: abi.At[abi.Request](a[6]), persists: true})
	}},
	85: {name: "MPI_Send", on: onComm, object: 5, serve: func(l *Library, a *abi.Args) error {
		p5, err := l.lookupComm(abi.Comm(a[5]))
		if err != nil {
			return err
		}
		p2, err := l.lookupBufferType(abi.Datatype(a[2]), int(a[1]))
		if err != nil {
			return err
		}
		return l.Send(a[0], int(a[1]), p2, int(a[3]), int(a[4]), p5, Form{})
	}},
	86: {name: "MPI_Send_c", on: onComm, object: 5, serve: func(l *Library, a *abi.Args) error {
		p5, err := l.lookupComm(abi.Comm(a[5]))
		if err != nil {
			return err
		}
		p2, err := l.lookupBufferType(abi.Datatype(a[2]), int(a[1]))
		if err != nil {
			return err
		}
		return l.Send(a[0], int(a[1]), p2, int(a[3]), int(a[4]), p5, Form{})
	}},
	87: {name: "MPI_Send_init", on: onComm, object: 5, serve: func(l *Library, a *abi.Args) error {
		p5, err := l.lookupComm(abi.Comm(a[5]))
		if err != nil {
			return err
		}
		p2, err := l.lookupBufferType(abi.Datatype(a[2]), int(a[1]))
		if err != nil {
			return err
		}
		if a[6] == 0 {
			return abi.Null("request")
		}
		return l.Send(a[0], int(a[1]), p2, int(a[3]), int(a[4]), p5, Form{request: abi.At[abi.Request](a[6]), persists: true})
	}},
	88: {name: "MPI_Send_init_c", on: onComm, object: 5, serve: func(l *Library, a *abi.Args) error {
		p5, err := l.lookupComm(abi.Comm(a[5]))
		if err != nil {
			return err
		}
		p2, err := l.lookupBufferType(abi.Datatype(a[2]), int(a[1]))
		if err != nil {
			return err
		}
		if a[6] == 0 {
			return abi.Null("request")
		}
		return l.Send(a[0], int(a[1]), p2, int(a[3]), int(a[4]), p5, Form{request: abi.At[abi.Request](a[6]), persists: true})
	}},
	89: {name: "MPI_Sendrecv", on: onComm, object: 10, serve: func(l *Library, a *abi.Args) error {
		p10, err := l.lookupComm(abi.Comm(a[10]))
		if err != nil {
			return err
		}
		p2, err := l.lookupBufferType(abi.Datatype(a[2]), int(a[1]))
		if err != nil {
			return err
		}
		p7, err := l.lookupBufferType(abi.Datatype(a[7]), int(a[6]))
		if err != nil {
			return err
		}
		if a[11] == 0 && abi.STATUS_IGNORE != 0 {
			return abi.Null("status")
		}
		return l.Sendrecv(a[0], int(a[1]), p2, int(a[3]), int(a[4]), a[5], int(a[6]), p7, int(a[8]), int(a[9]), p10, abi.StatusAt(a[11]))
	}},
	90: {name: "MPI_Sendrecv_c", on: onComm, object: 10, serve: func(l *Library, a *abi.Args) error {
		p10, err := l.lookupComm(abi.Comm(a[10]))
		if err != nil {
			return err
		}
		p2, err := l.lookupBufferType(abi.Datatype(a[2]), int(a[1]))
		if err != nil {
			return err
		}
		p7, err := l.lookupBufferType(abi.Datatype(a[7]), int(a[6]))
		if err != nil {
			return err
		}
		if a[11] == 0 && abi.STATUS_IGNORE != 0 {
			return abi.Null("status")
		}
		return l.Sendrecv(a[0], int(a[1]), p2, int(a[3]), int(a[4]), a[5], int(a[6]), p7, int(a[8]), int(a[9]), p10, abi.StatusAt(a[11]))
	}},
	91: {name: "MPI_Sendrecv_replace", on: onComm, object: 7, serve: func(l *Library, a *abi.Args) error {
		p7, err := l.lookupComm(abi.Comm(a[7]))
		if err != nil {
			return err
		}
		p2, err := l.lookupBufferType(abi.Datatype(a[2]), int(a[1]))
		if err != nil {
			return err
		}
		if a[8] == 0 && abi.STATUS_IGNORE != 0 {
			return abi.Null("status")
		}
		return l.SendrecvReplace(a[0], int(a[1]), p2, int(a[3]), int(a[4]), int(a[5]), int(a[6]), p7, abi.StatusAt(a[8]))
	}},
	92: {name: "MPI_Sendrecv_replace_c", on: onComm, object: 7, serve: func(l *Library, a *abi.Args) error {
		p7, err := l.lookupComm(abi.Comm(a[7]))
		if err != nil {
			return err
		}
		p2, err := l.lookupBufferType(abi.Datatype(a[2]), int(a[1]))
		if err != nil {
			return err
		}
		if a[8] == 0 && abi.STATUS_IGNORE != 0 {
			return abi.Null("status")
		}
		return l.SendrecvReplace(a[0], int(a[1]), p2, int(a[3]), int(a[4]), int(a[5]), int(a[6]), p7, abi.StatusAt(a[8]))
	}},
	93: {name: "MPI_Ssend", on: onComm, object: 5, serve: func(l *Library, a *abi.Args) error {
		p5, err := l.lookupComm(abi.Comm(a[5]))
		if err != nil {
			return err
		}
		p2, err := l.lookupBufferType(abi.Datatype(a[2]), int(a[1]))
		if err != nil {
			return err
		}
		return l.Ssend(a[0], int(a[1]), p2, int(a[3]), int(a[4]), p5, Form{})
	}},
	94: {name: "MPI_Ssend_c", on: onComm, object: 5, serve: func(l *Library, a *abi.Args) error {
		p5, err := l.lookupComm(abi.Comm(a[5]))
		if err != nil {
			return err
		}
		p2, err := l.lookupBufferType(abi.Datatype(a[2]), int(a[1]))
		if err != nil {
			return err
		}
		return l.Ssend(a[0], int(a[1]), p2, int(a[3]), int(a[4]), p5, Form{})
	}},
	95: {name: "MPI_Ssend_init", on: onComm, object: 5, serve: func(l *Library, a *abi.Args) error {
		p5, err := l.lookupComm(abi.Comm(a[5]))
		if err != nil {
			return err
		}
		p2, err := l.lookupBufferType(abi.Datatype(a[2]), int(a[1]))
		if err != nil {
			return err
		}
		if a[6] == 0 {
			return abi.Null("request")
		}
		return l.Ssend(a[0], int(a[1]), p2, int(a[3]), int(a[4]), p5, Form{request: abi.At[abi.Request](a[6]), persists: true})
	}},
	96: {name: "MPI_Ssend_init_c", on: onComm, object: 5, serve: func(l *Library, a *abi.Args) error {
		p5, err := l.lookupComm(abi.Comm(a[5]))
		if err != nil {
			return err
		}
		p2, err := l.lookupBufferType(abi.Datatype(a[2]), int(a[1]))
		if err != nil {
			return err
		}
		if a[6] == 0 {
			return abi.Null("request")
		}
		return l.Ssend(a[0], int(a[1]), p2, int(a[3]), int(a[4]), p5, Form{request: abi.At[abi.Request](a[6]), persists: true})
	}},
	97: {name: "MPI_Start", serve: func(l *Library, a *abi.Args) error {
		if a[0] == 0 {
			return abi.Null("request")
		}
		return l.Start(abi.At[abi.Request](a[0]))
	}},
	98: {name: "MPI_Startall", serve: func(l *Library, a *abi.Args) error {
		return l.Startall(int(a[0]), abi.ArrayAt[abi.Request](a[1], "array_of_requests"))
	}},
	99: {name: "MPI_Status_get_error", serve: func(l *Library, a *abi.Args) error {
		if a[0] == 0 {
			return abi.Null("status")
		}
		if a[1] == 0 {
			return abi.Null("error")
		}
		return l.StatusGetError(abi.StatusAt(a[0]), abi.IntAt(a[1], false))
	}},
	100: {name: "MPI_Status_get_source", serve: func(l *Library, a *abi.Args) error {
		if a[0] == 0 {
			return abi.Null("status")
		}
		if a[1] == 0 {
			return abi.Null("source")
		}
		return l.StatusGetSource(abi.StatusAt(a[0]), abi.IntAt(a[1], false))
	}},
	101: {name: "MPI_Status_get_tag", serve: func(l *Library, a *abi.Args) error {
		if a[0] == 0 {
			return abi.Null("status")
		}
		if a[1] == 0 {
			return abi.Null("tag")
		}
		return l.StatusGetTag(abi.StatusAt(a[0]), abi.IntAt(a[1], false))
	}},
	102: {name: "MPI_Status_set_cancelled", serve: func(l *Library, a *abi.Args) error {
		if a[0] == 0 && abi.STATUS_IGNORE != 0 {
			return abi.Null("status")
		}
		return l.StatusSetCancelled(abi.StatusAt(a[0]), int(a[1]))
	}},
	103: {name: "MPI_Status_set_error", serve: func(l *Library, a *abi.Args) error {
		if a[0] == 0 && abi.STATUS_IGNORE != 0 {
			return abi.Null("status")
		}
		return l.StatusSetError(abi.StatusAt(a[0]), int(a[1]))
	}},
	104: {name: "MPI_Status_set_source", serve: func(l *Library, a *abi.Args) error {
		if a[0] == 0 && abi.STATUS_IGNORE != 0 {
			return abi.Null("status")
		}
		return l.StatusSetSource(abi.StatusAt(a[0]), int(a[1]))
	}},
	105: {name: "MPI_Status_set_tag", serve: func(l *Library, a *abi.Args) error {
		if a[0] == 0 && abi.STATUS_IGNORE != 0 {
			return abi.Null("status")
		}
		return l.StatusSetTag(abi.StatusAt(a[0]), int(a[1]))
	}},
	106: {name: "MPI_Test", serve: func(l *Library, a *abi.Args) error {
		if a[0] == 0 {
			return abi.Null("request")
		}
		if a[1] == 0 {
			return abi.Null("flag")
		}
		if a[2] == 0 && abi.STATUS_IGNORE != 0 {
			return abi.Null("status")
		}
		return l.Test(abi.At[abi.Request](a[0]), abi.IntAt(a[1], false), abi.StatusAt(a[2]))
	}},
	107: {name: "MPI_Test_cancelled", serve: func(l *Library, a *abi.Args) error {
		if a[0] == 0 {
			return abi.Null("status")
		}
		if a[1] == 0 {
			return abi.Null("flag")
		}
		return l.TestCancelled(abi.StatusAt(a[0]), abi.IntAt(a[1], false))
	}},
	108: {name: "MPI_Testall", serve: func(l *Library, a *abi.Args) error {
		if a[2] == 0 {
			return abi.Null("flag")
		}
		return l.Testall(int(a[0]), abi.ArrayAt[abi.Request](a[1], "array_of_requests"), abi.IntAt(a[2], false), abi.ArrayAt[abi.Status](a[3], "array_of_statuses"))
	}},
	109: {name: "MPI_Testany", serve: func(l *Library, a *abi.Args) error {
		if a[2] == 0 {
			return abi.Null("indx")
		}
		if a[3] == 0 {
			return abi.Null("flag")
		}
		if a[4] == 0 && abi.STATUS_IGNORE != 0 {
			return abi.Null("status")
		}
		return l.Testany(int(a[0]), abi.ArrayAt[abi.Request](a[1], "array_of_requests"), abi.IntAt(a[2], false), abi.IntAt(a[3], false), abi.StatusAt(a[4]))
	}},
	110: {name: "MPI_Testsome", serve: func(l *Library, a *abi.Args) error {
		if a[2] == 0 {
			return abi.Null("outcount")
		}
		return l.Testsome(int(a[0]), abi.ArrayAt[abi.Request](a[1], "array_of_requests"), abi.IntAt(a[2], false), abi.IntsAt(a[3], false, "array_of_indices"), abi.ArrayAt[abi.Status](a[4], "array_of_statuses"))
	}},
	111: {name: "MPI_Wait", serve: func(l *Library, a *abi.Args) error {
		if a[0] == 0 {
			return abi.Null("request")
		}
		if a[1] == 0 && abi.STATUS_IGNORE != 0 {
			return abi.Null("status")
		}
		return l.Wait(abi.At[abi.Request](a[0]), abi.StatusAt(a[1]))
	}},
	112: {name: "MPI_Waitall", serve: func(l *Library, a *abi.Args) error {
		return l.Waitall(int(a[0]), abi.ArrayAt[abi.Request](a[1], "array_of_requests"), abi.ArrayAt[abi.Status](a[2], "array_of_statuses"))
	}},
	113: {name: "MPI_Waitany", serve: func(l *Library, a *abi.Args) error {
		if a[2] == 0 {
			return abi.Null("indx")
		}
		if a[3] == 0 && abi.STATUS_IGNORE != 0 {
			return abi.Null("status")
		}
		return l.Waitany(int(a[0]), abi.ArrayAt[abi.Request](a[1], "array_of_requests"), abi.IntAt(a[2], false), abi.StatusAt(a[3]))
	}},
	114: {name: "MPI_Waitsome", serve: func(l *Library, a *abi.Args) error {
		if a[2] == 0 {
			return abi.Null("outcount")
		}
		return l.Waitsome(int(a[0]), abi.ArrayAt[abi.Request](a[1], "array_of_requests"), abi.IntAt(a[2], false), abi.IntsAt(a[3], false, "array_of_indices"), abi.ArrayAt[abi.Status](a[4], "array_of_statuses"))
	}},
	115: {name: "MPI_Address", serve: func(l *Library, a *abi.Args) error {
		if a[1] == 0 {
			return abi.Null("address")
		}
		return l.GetAddress(a[0], abi.IntAt(a[1], true))
	}},
	116: {name: "MPI_Aint_add"},
	117: {name: "MPI_Aint_diff"},
	118: {name: "MPI_Get_address", serve: func(l *Library, a *abi.Args) error {
		if a[1] == 0 {
			return abi.Null("address")
		}
		return l.GetAddress(a[0], abi.IntAt(a[1], true))
	}},
	119: {name: "MPI_Get_count", serve: func(l *Library, a *abi.Args) error {
		if a[0] == 0 {
			return abi.Null("status")
		}
		p1, err := l.lookupDatatype(abi.Datatype(a[1]))
		if err != nil {
			return err
		}
		if a[2] == 0 {
			return abi.Null("count")
		}
		return l.GetCount(abi.StatusAt(a[0]), p1, abi.IntAt(a[2], false))
	}},
	120: {name: "MPI_Get_count_c", serve: func(l *Library, a *abi.Args) error {
		if a[0] == 0 {
			return abi.Null("status")
		}
		p1, err := l.lookupDatatype(abi.Datatype(a[1]))
		if err != nil {
			return err
		}
		if a[2] == 0 {
			return abi.Null("count")
		}
		return l.GetCount(abi.StatusAt(a[0]), p1, abi.IntAt(a[2], true))
	}},
	121: {name: "MPI_Get_elements", serve: func(l *Library, a *abi.Args) error {
		if a[0] == 0 {
			return abi.Null("status")
		}
		p1, err := l.lookupDatatype(abi.Datatype(a[1]))
		if err != nil {
			return err
		}
		if a[2] == 0 {
			return abi.Null("count")
		}
		return l.GetElements(abi.StatusAt(a[0]), p1, abi.IntAt(a[2], false))
	}},
	122: {name: "MPI_Get_elements_c", serve: func(l *Library, a *abi.Args) error {
		if a[0] == 0 {
			return abi.Null("status")
		}
		p1, err := l.lookupDatatype(abi.Datatype(a[1]))
		if err != nil {
			return err
		}
		if a[2] == 0 {
			return abi.Null("count")
		}
		return l.GetElements(abi.StatusAt(a[0]), p1, abi.IntAt(a[2], true))
	}},
	123: {name: "MPI_Get_elements_x", serve: func(l *Library, a *abi.Args) error {
		if a[0] == 0 {
			return abi.Null("status")
		}
		p1, err := l.lookupDatatype(abi.Datatype(a[1]))
		if err != nil {
			return err
		}
		if a[2] == 0 {
			return abi.Null("count")
		}
		return l.GetElements(abi.StatusAt(a[0]), p1, abi.IntAt(a[2], true))
	}},
	124: {name: "MPI_Pack", on: onComm, object: 6, serve: func(l *Library, a *abi.Args) error {
		p6, err := l.lookupComm(abi.Comm(a[6]))
		if err != nil {
			return err
		}
		p2, err := l.lookupBufferType(abi.Datatype(a[2]), int(a[1]))
		if err != nil {
			return err
		}
		if a[5] == 0 {
			return abi.Null("position")
		}
		return l.Pack(a[0], int(a[1]), p2, a[3], int(a[4]), abi.IntAt(a[5], false), p6)
	}},
	125: {name: "MPI_Pack_c", on: onComm, object: 6, serve: func(l *Library, a *abi.Args) error {
		p6, err := l.lookupComm(abi.Comm(a[6]))
		if err != nil {
			return err
		}
		p2, err := l.lookupBufferType(abi.Datatype(a[2]), int(a[1]))
		if err != nil {
			return err
		}
		if a[5] == 0 {
			return abi.Null("position")
		}
		return l.Pack(a[0], int(a[1]), p2, a[3], int(a[4]), abi.IntAt(a[5], true), p6)
	}},
	126: {name: "MPI_Pack_external", serve: func(l *Library, a *abi.Args) error {
		p0, err := abi.TextAt(a[0], "datarep").Read()
		if err != nil {
			return err
		}
		p3, err := l.lookupBufferType(abi.Datatype(a[3]), int(a[2]))
		if err != nil {
			return err
		}
		if a[6] == 0 {
			return abi.Null("position")
		}
		return l.PackExternal(p0, a[1], int(a[2]), p3, a[4], int(a[5]), abi.IntAt(a[6], true))
	}},
	127: {name: "MPI_Pack_external_c", serve: func(l *Library, a *abi.Args) error {
		p0, err := abi.TextAt(a[0], "datarep").Read()
		if err != nil {
			return err
		}
		p3, err := l.lookupBufferType(abi.Datatype(a[3]), int(a[2]))
		if err != nil {
			return err
		}
		if a[6] == 0 {
			return abi.Null("position")
		}
		return l.PackExternal(p0, a[1], int(a[2]), p3, a[4], int(a[5]), abi.IntAt(a[6], true))
	}},
	128: {name: "MPI_Pack_external_size", serve: func(l *Library, a *abi.Args) error {
		p0, err := abi.TextAt(a[0], "datarep").Read()
		if err != nil {
			return err
		}
		p2, err := l.lookupDatatype(abi.Datatype(a[2]))
		if err != nil {
			return err
		}
		if a[3] == 0 {
			return abi.Null("size")
		}
		return l.PackExternalSize(p0, int(a[1]), p2, abi.IntAt(a[3], true))
	}},
	129: {name: "MPI_Pack_external_size_c", serve: func(l *Library, a *abi.Args) error {
		p0, err := abi.TextAt(a[0], "datarep").Read()
		if err != nil {
			return err
		}
		p2, err := l.lookupDatatype(abi.Datatype(a[2]))
		if err != nil {
			return err
		}
		if a[3] == 0 {
			return abi.Null("size")
		}
		return l.PackExternalSize(p0, int(a[1]), p2, abi.IntAt(a[3], true))
	}},
	130: {name: "MPI_Pack_size", on: onComm, object: 2, serve: func(l *Library, a *abi.Args) error {
		p2, err := l.lookupComm(abi.Comm(a[2]))
		if err != nil {
			return err
		}
		p1, err := l.lookupDatatype(abi.Datatype(a[1]))
		if err != nil {
			return err
		}
		if a[3] == 0 {
			return abi.Null("size")
		}
		return l.PackSize(int(a[0]), p1, p2, abi.IntAt(a[3], false))
	}},
	131: {name: "MPI_Pack_size_c", on: onComm, object: 2, serve: func(l *Library, a *abi.Args) error {
		p2, err := l.lookupComm(abi.Comm(a[2]))
		if err != nil {
			return err
		}
		p1, err := l.lookupDatatype(abi.Datatype(a[1]))
		if err != nil {
			return err
		}
		if a[3] == 0 {
			return abi.Null("size")
		}
		return l.PackSize(int(a[0]), p1, p2, abi.IntAt(a[3], true))
	}},
	132: {name: "MPI_Status_set_elements", serve: func(l *Library, a *abi.Args) error {
		if a[0] == 0 && abi.STATUS_IGNORE != 0 {
			return abi.Null("status")
		}
		p1, err := l.lookupDatatype(abi.Datatype(a[1]))
		if err != nil {
			return err
		}
		return l.StatusSetElements(abi.StatusAt(a[0]), p1, int(a[2]))
	}},
	133: {name: "MPI_Status_set_elements_c", serve: func(l *Library, a *abi.Args) error {
		if a[0] == 0 && abi.STATUS_IGNORE != 0 {
			return abi.Null("status")
		}
		p1, err := l.lookupDatatype(abi.Datatype(a[1]))
		if err != nil {
			return err
		}
		return l.StatusSetElements(abi.StatusAt(a[0]), p1, int(a[2]))
	}},
	134: {name: "MPI_Status_set_elements_x", serve: func(l *Library, a *abi.Args) error {
		if a[0] == 0 && abi.STATUS_IGNORE != 0 {
			return abi.Null("status")
		}
		p1, err := l.lookupDatatype(abi.Datatype(a[1]))
		if err != nil {
			return err
		}
		return l.StatusSetElements(abi.StatusAt(a[0]), p1, int(a[2]))
	}},
	135: {name: "MPI_Type_commit", serve: func(l *Library, a *abi.Args) error {
		if a[0] == 0 {
			return abi.Null("datatype")
		}
		return l.TypeCommit(abi.At[abi.Datatype](a[0]))
	}},
	136: {name: "MPI_Type_contiguous", serve: func(l *Library, a *abi.Args) error {
		p1, err := l.lookupDatatype(abi.Datatype(a[1]))
		if err != nil {
			return err
		}
		if a[2] == 0 {
			return abi.Null("newtype")
		}
		return l.TypeContiguous(int(a[0]), p1, abi.At[abi.Datatype](a[2]), false)
	}},
	137: {name: "MPI_Type_contiguous_c", serve: func(l *Library, a *abi.Args) error {
		p1, err := l.lookupDatatype(abi.Datatype(a[1]))
		if err != nil {
			return err
		}
		if a[2] == 0 {
			return abi.Null("newtype")
		}
		return l.TypeContiguous(int(a[0]), p1, abi.At[abi.Datatype](a[2]), true)
	}},
	138: {name: "MPI_Type_create_darray", serve: func(l *Library, a *abi.Args) error {
		p8, err := l.lookupDatatype(abi.Datatype(a[8]))
		if err != nil {
			return err
		}
		if a[9] == 0 {
			return abi.Null("newtype")
		}
		return l.TypeCreateDarray(int(a[0]), int(a[1]), int(a[2]), abi.IntsAt(a[3], false, "array_of_gsizes"), abi.IntsAt(a[4], false, "array_of_distribs"), abi.IntsAt(a[5], false, "array_of_dargs"), abi.IntsAt(a[6], false, "array_of_psizes"), int(a[7]), p8, abi.At[abi.Datatype](a[9]), false)
	}},
	139: {name: "MPI_Type_create_darray_c", serve: func(l *Library, a *abi.Args) error {
		p8, err := l.lookupDatatype(abi.Datatype(a[8]))
		if err != nil {
			return err
		}
		if a[9] == 0 {
			return abi.Null("newtype")
		}
		return l.TypeCreateDarray(int(a[0]), int(a[1]), int(a[2]), abi.IntsAt(a[3], true, "array_of_gsizes"), abi.IntsAt(a[4], false, "array_of_distribs"), abi.IntsAt(a[5], false, "array_of_dargs"), abi.IntsAt(a[6], false, "array_of_psizes"), int(a[7]), p8, abi.At[abi.Datatype](a[9]), true)
	}},
	140: {name: "MPI_Type_create_f90_complex", serve: func(l *Library, a *abi.Args) error {
		if a[2] == 0 {
			return abi.Null("newtype")
		}
		return l.TypeCreateF90Complex(int(a[0]), int(a[1]), abi.At[abi.Datatype](a[2]))
	}},
	141: {name: "MPI_Type_create_f90_integer", serve: func(l *Library, a *abi.Args) error {
		if a[1] == 0 {
			return abi.Null("newtype")
		}
		return l.TypeCreateF90Integer(int(a[0]), abi.At[abi.Datatype](a[1]))
	}},
	142: {name: "MPI_Type_create_f90_real", serve: func(l *Library, a *abi.Args) error {
		if a[2] == 0 {
			return abi.Null("newtype")
		}
		return l.TypeCreateF90Real(int(a[0]), int(a[1]), abi.At[abi.Datatype](a[2]))
	}},
	143: {name: "MPI_Type_create_hindexed", serve: func(l *Library, a *abi.Args) error {
		p3, err := l.lookupDatatype(abi.Datatype(a[3]))
		if err != nil {
			return err
		}
		if a[4] == 0 {
			return abi.Null("newtype")
		}
		return l.TypeCreateHindexed(int(a[0]), abi.IntsAt(a[1], false, "array_of_blocklengths"), abi.IntsAt(a[2], true, "array_of_displacements"), p3, abi.At[abi.Datatype](a[4]), false)
	}},
	144: {name: "MPI_Type_create_hindexed_c", serve: func(l *Library, a *abi.Args) error {
		p3, err := l.lookupDatatype(abi.Datatype(a[3]))
		if err != nil {
			return err
		}
		if a[4] == 0 {
			return abi.Null("newtype")
		}
		return l.TypeCreateHindexed(int(a[0]), abi.IntsAt(a[1], true, "array_of_blocklengths"), abi.IntsAt(a[2], true, "array_of_displacements"), p3, abi.At[abi.Datatype](a[4]), true)
	}},
	145: {name: "MPI_Type_create_hindexed_block", serve: func(l *Library, a *abi.Args) error {
		p3, err := l.lookupDatatype(abi.Datatype(a[3]))
		if err != nil {
			return err
		}
		if a[4] == 0 {
			return abi.Null("newtype")
		}
		return l.TypeCreateHindexedBlock(int(a[0]), int(a[1]), abi.IntsAt(a[2], true, "array_of_displacements"), p3, abi.At[abi.Datatype](a[4]), false)
	}},
	146: {name: "MPI_Type_create_hindexed_block_c", serve: func(l *Library, a *abi.Args) error {
		p3, err := l.lookupDatatype(abi.Datatype(a[3]))
		if err != nil {
			return err
		}
		if a[4] == 0 {
			return abi.Null("newtype")
		}
		return l.TypeCreateHindexedBlock(int(a[0]), int(a[1]), abi.IntsAt(a[2], true, "array_of_displacements"), p3, abi.At[abi.Datatype](a[4]), true)
	}},
	147: {name: "MPI_Type_create_hvector", serve: func(l *Library, a *abi.Args) error {
		p3, err := l.lookupDatatype(abi.Datatype(a[3]))
		if err != nil {
			return err
		}
		if a[4] == 0 {
			return abi.Null("newtype")
		}
		return l.TypeCreateHvector(int(a[0]), int(a[1]), int(a[2]), p3, abi.At[abi.Datatype](a[4]), false)
	}},
	148: {name: "MPI_Type_create_hvector_c", serve: func(l *Library, a *abi.Args) error {
		p3, err := l.lookupDatatype(abi.Datatype(a[3]))
		if err != nil {
			return err
		}
		if a[4] == 0 {
			return abi.Null("newtype")
		}
		return l.TypeCreateHvector(int(a[0]), int(a[1]), int(a[2]), p3, abi.At[abi.Datatype](a[4]), true)
	}},
	149: {name: "MPI_Type_create_indexed_block", serve: func(l *Library, a *abi.Args) error {
		p3, err := l.lookupDatatype(abi.Datatype(a[3]))
		if err != nil {
			return err
		}
		if a[4] == 0 {
			return abi.Null("newtype")
		}
		return l.TypeCreateIndexedBlock(int(a[0]), int(a[1]), abi.IntsAt(a[2], false, "array_of_displacements"), p3, abi.At[abi.Datatype](a[4]), false)
	}},
	150: {name: "MPI_Type_create_indexed_block_c", serve: func(l *Library, a *abi.Args) error {
		p3, err := l.lookupDatatype(abi.Datatype(a[3]))
		if err != nil {
			return err
		}
		if a[4] == 0 {
			return abi.Null("newtype")
		}
		return l.TypeCreateIndexedBlock(int(a[0]), int(a[1]), abi.IntsAt(a[2], true, "array_of_displacements"), p3, abi.At[abi.Datatype](a[4]), true)
	}},
	151: {name: "MPI_Type_create_resized", serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupDatatype(abi.Datatype(a[0]))
		if err != nil {
			return err
		}
		if a[3] == 0 {
			return abi.Null("newtype")
		}
		return l.TypeCreateResized(p0, int(a[1]), int(a[2]), abi.At[abi.Datatype](a[3]), false)
	}},
	152: {name: "MPI_Type_create_resized_c", serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupDatatype(abi.Datatype(a[0]))
		if err != nil {
			return err
		}
		if a[3] == 0 {
			return abi.Null("newtype")
		}
		return l.TypeCreateResized(p0, int(a[1]), int(a[2]), abi.At[abi.Datatype](a[3]), true)
	}},
	153: {name: "MPI_Type_create_struct", serve: func(l *Library, a *abi.Args) error {
		if a[4] == 0 {
			return abi.Null("newtype")
		}
		return l.TypeCreateStruct(int(a[0]), abi.IntsAt(a[1], false, "array_of_blocklengths"), abi.IntsAt(a[2], true, "array_of_displacements"), abi.ArrayAt[abi.Datatype](a[3], "array_of_types"), abi.At[abi.Datatype](a[4]), false)
	}},
	154: {name: "MPI_Type_create_struct_c", serve: func(l *Library, a *abi.Args) error {
		if a[4] == 0 {
			return abi.Null("newtype")
		}
		return l.TypeCreateStruct(int(a[0]), abi.IntsAt(a[1], true, "array_of_blocklengths"), abi.IntsAt(a[2], true, "array_of_displacements"), abi.ArrayAt[abi.Datatype](a[3], "array_of_types"), abi.At[abi.Datatype](a[4]), true)
	}},
	155: {name: "MPI_Type_create_subarray", serve: func(l *Library, a *abi.Args) error {
		p5, err := l.lookupDatatype(abi.Datatype(a[5]))
		if err != nil {
			return err
		}
		if a[6] == 0 {
			return abi.Null("newtype")
		}
		return l.TypeCreateSubarray(int(a[0]), abi.IntsAt(a[1], false, "array_of_sizes"), abi.IntsAt(a[2], false, "array_of_subsizes"), abi.IntsAt(a[3], false, "array_of_starts"), int(a[4]), p5, abi.At[abi.Datatype](a[6]), false)
	}},
	156: {name: "MPI_Type_create_subarray_c", serve: func(l *Library, a *abi.Args) error {
		p5, err := l.lookupDatatype(abi.Datatype(a[5]))
		if err != nil {
			return err
		}
		if a[6] == 0 {
			return abi.Null("newtype")
		}
		return l.TypeCreateSubarray(int(a[0]), abi.IntsAt(a[1], true, "array_of_sizes"), abi.IntsAt(a[2], true, "array_of_subsizes"), abi.IntsAt(a[3], true, "array_of_starts"), int(a[4]), p5, abi.At[abi.Datatype](a[6]), true)
	}},
	157: {name: "MPI_Type_dup", serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupDatatype(abi.Datatype(a[0]))
		if err != nil {
			return err
		}
		if a[1] == 0 {
			return abi.Null("newtype")
		}
		return l.TypeDup(p0, abi.At[abi.Datatype](a[1]))
	}},
	158: {name: "MPI_Type_extent", serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupDatatype(abi.Datatype(a[0]))
		if err != nil {
			return err
		}
		if a[1] == 0 {
			return abi.Null("extent")
		}
		return l.TypeExtent(p0, abi.IntAt(a[1], true))
	}},
	159: {name: "MPI_Type_free", serve: func(l *Library, a *abi.Args) error {
		if a[0] == 0 {
			return abi.Null("datatype")
		}
		return l.TypeFree(abi.At[abi.Datatype](a[0]))
	}},
	160: {name: "MPI_Type_get_contents", serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupDatatype(abi.Datatype(a[0]))
		if err != nil {
			return err
		}
		return l.TypeGetContents(p0, int(a[1]), int(a[2]), int(a[3]), abi.IntsAt(a[4], false, "array_of_integers"), abi.IntsAt(a[5], true, "array_of_addresses"), abi.ArrayAt[abi.Datatype](a[6], "array_of_datatypes"))
	}},
	161: {name: "MPI_Type_get_contents_c", serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupDatatype(abi.Datatype(a[0]))
		if err != nil {
			return err
		}
		return l.TypeGetContentsC(p0, int(a[1]), int(a[2]), int(a[3]), int(a[4]), abi.IntsAt(a[5], false, "array_of_integers"), abi.IntsAt(a[6], true, "array_of_addresses"), abi.IntsAt(a[7], true, "array_of_large_counts"), abi.ArrayAt[abi.Datatype](a[8], "array_of_datatypes"))
	}},
	162: {name: "MPI_Type_get_envelope", serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupDatatype(abi.Datatype(a[0]))
		if err != nil {
			return err
		}
		if a[1] == 0 {
			return abi.Null("num_integers")
		}
		if a[2] == 0 {
			return abi.Null("num_addresses")
		}
		if a[3] == 0 {
			return abi.Null("num_datatypes")
		}
		if a[4] == 0 {
			return abi.Null("combiner")
		}
		return l.TypeGetEnvelope(p0, abi.IntAt(a[1], false), abi.IntAt(a[2], false), abi.IntAt(a[3], false), abi.IntAt(a[4], false))
	}},
	163: {name: "MPI_Type_get_envelope_c", serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupDatatype(abi.Datatype(a[0]))
		if err != nil {
			return err
		}
		if a[1] == 0 {
			return abi.Null("num_integers")
		}
		if a[2] == 0 {
			return abi.Null("num_addresses")
		}
		if a[3] == 0 {
			return abi.Null("num_large_counts")
		}
		if a[4] == 0 {
			return abi.Null("num_datatypes")
		}
		if a[5] == 0 {
			return abi.Null("combiner")
		}
		return l.TypeGetEnvelopeC(p0, abi.IntAt(a[1], true), abi.IntAt(a[2], true), abi.IntAt(a[3], true), abi.IntAt(a[4], true), abi.IntAt(a[5], false))
	}},
	164: {name: "MPI_Type_get_extent", serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupDatatype(abi.Datatype(a[0]))
		if err != nil {
			return err
		}
		if a[1] == 0 {
			return abi.Null("lb")
		}
		if a[2] == 0 {
			return abi.Null("extent")
		}
		return l.TypeGetExtent(p0, abi.IntAt(a[1], true), abi.IntAt(a[2], true))
	}},
	165: {name: "MPI_Type_get_extent_c", serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupDatatype(abi.Datatype(a[0]))
		if err != nil {
			return err
		}
		if a[1] == 0 {
			return abi.Null("lb")
		}
		if a[2] == 0 {
			return abi.Null("extent")
		}
		return l.TypeGetExtent(p0, abi.IntAt(a[1], true), abi.IntAt(a[2], true))
	}},
	166: {name: "MPI_Type_get_extent_x", serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupDatatype(abi.Datatype(a[0]))
		if err != nil {
			return err
		}
		if a[1] == 0 {
			return abi.Null("lb")
		}
		if a[2] == 0 {
			return abi.Null("extent")
		}
		return l.TypeGetExtent(p0, abi.IntAt(a[1], true), abi.IntAt(a[2], true))
	}},
	167: {name: "MPI_Type_get_name", serve: func(l *Library, a *abi.Args) error {
		if a[2] == 0 {
			return abi.Null("resultlen")
		}
		return l.TypeGetName(abi.Datatype(a[0]), abi.TextAt(a[1], "type_name"), abi.IntAt(a[2], false))
	}},
	168: {name: "MPI_Type_get_true_extent", serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupDatatype(abi.Datatype(a[0]))
		if err != nil {
			return err
		}
		if a[1] == 0 {
			return abi.Null("true_lb")
		}
		if a[2] == 0 {
			return abi.Null("true_extent")
		}
		return l.TypeGetTrueExtent(p0, abi.IntAt(a[1], true), abi.IntAt(a[2], true))
	}},
	169: {name: "MPI_Type_get_true_extent_c", serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupDatatype(abi.Datatype(a[0]))
		if err != nil {
			return err
		}
		if a[1] == 0 {
			return abi.Null("true_lb")
		}
		if a[2] == 0 {
			return abi.Null("true_extent")
		}
		return l.TypeGetTrueExtent(p0, abi.IntAt(a[1], true), abi.IntAt(a[2], true))
	}},
	170: {name: "MPI_Type_get_true_extent_x", serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupDatatype(abi.Datatype(a[0]))
		if err != nil {
			return err
		}
		if a[1] == 0 {
			return abi.Null("true_lb")
		}
		if a[2] == 0 {
			return abi.Null("true_extent")
		}
		return l.TypeGetTrueExtent(p0, abi.IntAt(a[1], true), abi.IntAt(a[2], true))
	}},
	171: {name: "MPI_Type_get_value_index", serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupDatatype(abi.Datatype(a[0]))
		if err != nil {
			return err
		}
		p1, err := l.lookupDatatype(abi.Datatype(a[1]))
		if err != nil {
			return err
		}
		if a[2] == 0 {
			return abi.Null("pair_type")
		}
		return l.TypeGetValueIndex(p0, p1, abi.At[abi.Datatype](a[2]))
	}},
	172: {name: "MPI_Type_hindexed", serve: func(l *Library, a *abi.Args) error {
		p3, err := l.lookupDatatype(abi.Datatype(a[3]))
		if err != nil {
			return err
		}
		if a[4] == 0 {
			return abi.Null("newtype")
		}
		return l.TypeCreateHindexed(int(a[0]), abi.IntsAt(a[1], false, "array_of_blocklengths"), abi.IntsAt(a[2], true, "array_of_displacements"), p3, abi.At[abi.Datatype](a[4]), false)
	}},
	173: {name: "MPI_Type_hvector", serve: func(l *Library, a *abi.Args) error {
		p3, err := l.lookupDatatype(abi.Datatype(a[3]))
		if err != nil {
			return err
		}
		if a[4] == 0 {
			return abi.Null("newtype")
		}
		return l.TypeCreateHvector(int(a[0]), int(a[1]), int(a[2]), p3, abi.At[abi.Datatype](a[4]), false)
	}},
	174: {name: "MPI_Type_indexed", serve: func(l *Library, a *abi.Args) error {
		p3, err := l.lookupDatatype(abi.Datatype(a[3]))
		if err != nil {
			return err
		}
		if a[4] == 0 {
			return abi.Null("newtype")
		}
		return l.TypeIndexed(int(a[0]), abi.IntsAt(a[1], false, "array_of_blocklengths"), abi.IntsAt(a[2], false, "array_of_displacements"), p3, abi.At[abi.Datatype](a[4]), false)
	}},
	175: {name: "MPI_Type_indexed_c", serve: func(l *Library, a *abi.Args) error {
		p3, err := l.lookupDatatype(abi.Datatype(a[3]))
		if err != nil {
			return err
		}
		if a[4] == 0 {
			return abi.Null("newtype")
		}
		return l.TypeIndexed(int(a[0]), abi.IntsAt(a[1], true, "array_of_blocklengths"), abi.IntsAt(a[2], true, "array_of_displacements"), p3, abi.At[abi.Datatype](a[4]), true)
	}},
	176: {name: "MPI_Type_lb", serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupDatatype(abi.Datatype(a[0]))
		if err != nil {
			return err
		}
		if a[1] == 0 {
			return abi.Null("displacement")
		}
		return l.TypeLb(p0, abi.IntAt(a[1], true))
	}},
	177: {name: "MPI_Type_match_size", serve: func(l *Library, a *abi.Args) error {
		if a[2] == 0 {
			return abi.Null("datatype")
		}
		return l.TypeMatchSize(int(a[0]), int(a[1]), abi.At[abi.Datatype](a[2]))
	}},
	178: {name: "MPI_Type_set_name", serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupDatatype(abi.Datatype(a[0]))
		if err != nil {
			return err
		}
		p1, err := abi.TextAt(a[1], "type_name").Read()
		if err != nil {
			return err
		}
		return l.TypeSetName(p0, p1)
	}},
	179: {name: "MPI_Type_size", serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupDatatype(abi.Datatype(a[0]))
		if err != nil {
			return err
		}
		if a[1] == 0 {
			return abi.Null("size")
		}
		return l.TypeSize(p0, abi.IntAt(a[1], false))
	}},
	180: {name: "MPI_Type_size_c", serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupDatatype(abi.Datatype(a[0]))
		if err != nil {
			return err
		}
		if a[1] == 0 {
			return abi.Null("size")
		}
		return l.TypeSize(p0, abi.IntAt(a[1], true))
	}},
	181: {name: "MPI_Type_size_x", serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupDatatype(abi.Datatype(a[0]))
		if err != nil {
			return err
		}
		if a[1] == 0 {
			return abi.Null("size")
		}
		return l.TypeSize(p0, abi.IntAt(a[1], true))
	}},
	182: {name: "MPI_Type_struct", serve: func(l *Library, a *abi.Args) error {
		if a[4] == 0 {
			return abi.Null("newtype")
		}
		return l.TypeCreateStruct(int(a[0]), abi.IntsAt(a[1], false, "array_of_blocklengths"), abi.IntsAt(a[2], true, "array_of_displacements"), abi.ArrayAt[abi.Datatype](a[3], "array_of_types"), abi.At[abi.Datatype](a[4]), false)
	}},
	183: {name: "MPI_Type_ub", serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupDatatype(abi.Datatype(a[0]))
		if err != nil {
			return err
		}
		if a[1] == 0 {
			return abi.Null("displacement")
		}
		return l.TypeUb(p0, abi.IntAt(a[1], true))
	}},
	184: {name: "MPI_Type_vector", serve: func(l *Library, a *abi.Args) error {
		p3, err := l.lookupDatatype(abi.Datatype(a[3]))
		if err != nil {
			return err
		}
		if a[4] == 0 {
			return abi.Null("newtype")
		}
		return l.TypeVector(int(a[0]), int(a[1]), int(a[2]), p3, abi.At[abi.Datatype](a[4]), false)
	}},
	185: {name: "MPI_Type_vector_c", serve: func(l *Library, a *abi.Args) error {
		p3, err := l.lookupDatatype(abi.Datatype(a[3]))
		if err != nil {
			return err
		}
		if a[4] == 0 {
			return abi.Null("newtype")
		}
		return l.TypeVector(int(a[0]), int(a[1]), int(a[2]), p3, abi.At[abi.Datatype](a[4]), true)
	}},
	186: {name: "MPI_Unpack", on: onComm, object: 6, serve: func(l *Library, a *abi.Args) error {
		p6, err := l.lookupComm(abi.Comm(a[6]))
		if err != nil {
			return err
		}
		if a[2] == 0 {
			return abi.Null("position")
		}
		p5, err := l.lookupBufferType(abi.Datatype(a[5]), int(a[4]))
		if err != nil {
			return err
		}
		return l.Unpack(a[0], int(a[1]), abi.IntAt(a[2], false), a[3], int(a[4]), p5, p6)
	}},
	187: {name: "MPI_Unpack_c", on: onComm, object: 6, serve: func(l *Library, a *abi.Args) error {
		p6, err := l.lookupComm(abi.Comm(a[6]))
		if err != nil {
			return err
		}
		if a[2] == 0 {
			return abi.Null("position")
		}
		p5, err := l.lookupBufferType(abi.Datatype(a[5]), int(a[4]))
		if err != nil {
			return err
		}
		return l.Unpack(a[0], int(a[1]), abi.IntAt(a[2], true), a[3], int(a[4]), p5, p6)
	}},
	188: {name: "MPI_Unpack_external", serve: func(l *Library, a *abi.Args) error {
		p0, err := abi.TextAt(a[0], "datarep").Read()
		if err != nil {
			return err
		}
		if a[3] == 0 {
			return abi.Null("position")
		}
		p6, err := l.lookupBufferType(abi.Datatype(a[6]), int(a[5]))
		if err != nil {
			return err
		}
		return l.UnpackExternal(p0, a[1], int(a[2]), abi.IntAt(a[3], true), a[4], int(a[5]), p6)
	}},
	189: {name: "MPI_Unpack_external_c", serve: func(l *Library, a *abi.Args) error {
		p0, err := abi.TextAt(a[0], "datarep").Read()
		if err != nil {
			return err
		}
		if a[3] == 0 {
			return abi.Null("position")
		}
		p6, err := l.lookupBufferType(abi.Datatype(a[6]), int(a[5]))
		if err != nil {
			return err
		}
		return l.UnpackExternal(p0, a[1], int(a[2]), abi.IntAt(a[3], true), a[4], int(a[5]), p6)
	}},
	190: {name: "MPIX_Op_create_x", serve: func(l *Library, a *abi.Args) error {
		if a[4] == 0 {
			return abi.Null("op")
		}
		return l.OpCreateX(abi.Func{Addr: a[0], Large: false}, abi.Func{Addr: a[1], Large: false}, int(a[2]), a[3], abi.At[abi.Op](a[4]))
	}},
	191: {name: "MPI_Allgather", on: onComm, object: 6, serve: func(l *Library, a *abi.Args) error {
		p6, err := l.lookupComm(abi.Comm(a[6]))
		if err != nil {
			return err
		}
		return l.Allgather(a[0], int(a[1]), abi.Datatype(a[2]), a[3], int(a[4]), abi.Datatype(a[5]), p6, Form{})
	}},
	192: {name: "MPI_Allgather_c", on: onComm, object: 6, serve: func(l *Library, a *abi.Args) error {
		p6, err := l.lookupComm(abi.Comm(a[6]))
		if err != nil {
			return err
		}
		return l.Allgather(a[0], int(a[1]), abi.Datatype(a[2]), a[3], int(a[4]), abi.Datatype(a[5]), p6, Form{})
	}},
	193: {name: "MPI_Allgather_init", on: onComm, object: 6, serve: func(l *Library, a *abi.Args) error {
		p6, err := l.lookupComm(abi.Comm(a[6]))
		if err != nil {
			return err
		}
		if err := l.ignoreHints(abi.Info(a[7])); err != nil {
			return err
		}
		if a[8] == 0 {
			return abi.Null("request")
		}
		return l.Allgather(a[0], int(a[1]), abi.Datatype(a[2]), a[3], int(a[4]), abi.Datatype(a[5]), p6, Form{request: abi.At[abi.Request](a[8]), persists: true})
	}},
	194: {name: "MPI_Allgather_init_c", on: onComm, object: 6, serve: func(l *Library, a *abi.Args) error {
		p6, err := l.lookupComm(abi.Comm(a[6]))
		if err != nil {
			return err
		}
		if err := l.ignoreHints(abi.Info(a[7])); err != nil {
			return err
		}
		if a[8] == 0 {
			return abi.Null("request")
		}
		return l.Allgather(a[0], int(a[1]), abi.Datatype(a[2]), a[3], int(a[4]), abi.Datatype(a[5]), p6, Form{request: abi.At[abi.Request](a[8]), persists: true})
	}},
	195: {name: "MPI_Allgatherv", on: onComm, object: 7, serve: func(l *Library, a *abi.Args) error {
		p7, err := l.lookupComm(abi.Comm(a[7]))
		if err != nil {
			return err
		}
		return l.Allgatherv(a[0], int(a[1]), abi.Datatype(a[2]), a[3], abi.IntsAt(a[4], false, "recvcounts"), abi.IntsAt(a[5], false, "displs"), abi.Datatype(a[6]), p7, Form{})
	}},
	196: {name: "MPI_Allgatherv_c", on: onComm, object: 7, serve: func(l *Library, a *abi.Args) error {
		p7, err := l.lookupComm(abi.Comm(a[7]))
		if err != nil {
			return err
		}
		return l.Allgatherv(a[0], int(a[1]), abi.Datatype(a[2]), a[3], abi.IntsAt(a[4], true, "recvcounts"), abi.IntsAt(a[5], true, "displs"), abi.Datatype(a[6]), p7, Form{})
	}},
	197: {name: "MPI_Allgatherv_init", on: onComm, object: 7, serve: func(l *Library, a *abi.Args) error {
		p7, err := l.lookupComm(abi.Comm(a[7]))
		if err != nil {
			return err
		}
		if err := l.ignoreHints(abi.Info(a[8])); err != nil {
			return err
		}
		if a[9] == 0 {
			return abi.Null("request")
		}
		return l.Allgatherv(a[0], int(a[1]), abi.Datatype(a[2]), a[3], abi.IntsAt(a[4], false, "recvcounts"), abi.IntsAt(a[5], false, "displs"), abi.Datatype(a[6]), p7, Form{request: abi.At[abi.Request](a[9]), persists: true})
	}},
	198: {name: "MPI_Allgatherv_init_c", on: onComm, object: 7, serve: func(l *Library, a *abi.Args) error {
		p7, err := l.lookupComm(abi.Comm(a[7]))
		if err != nil {
			return err
		}
		if err := l.ignoreHints(abi.Info(a[8])); err != nil {
			return err
		}
		if a[9] == 0 {
			return abi.Null("request")
		}
		return l.Allgatherv(a[0], int(a[1]), abi.Datatype(a[2]), a[3], abi.IntsAt(a[4], true, "recvcounts"), abi.IntsAt(a[5], true, "displs"), abi.Datatype(a[6]), p7, Form{request: abi.At[abi.Request](a[9]), persists: true})
	}},
	199: {name: "MPI_Allreduce", on: onComm, object: 5, serve: func(l *Library, a *abi.Args) error {
		p5, err := l.lookupComm(abi.Comm(a[5]))
		if err != nil {
			return err
		}
		p3, err := l.lookupBufferType(abi.Datatype(a[3]), int(a[2]))
		if err != nil {
			return err
		}
		p4, err := l.lookupOp(abi.Op(a[4]))
		if err != nil {
			return err
		}
		return l.Allreduce(a[0], a[1], int(a[2]), p3, p4, p5, Form{})
	}},
	200: {name: "MPI_Allreduce_c", on: onComm, object: 5, serve: func(l *Library, a *abi.Args) error {
		p5, err := l.lookupComm(abi.Comm(a[5]))
		if err != nil {
			return err
		}
		p3, err := l.lookupBufferType(abi.Datatype(a[3]), int(a[2]))
		if err != nil {
			return err
		}
		p4, err := l.lookupOp(abi.Op(a[4]))
		if err != nil {
			return err
		}
		return l.Allreduce(a[0], a[1], int(a[2]), p3, p4, p5, Form{})
	}},
	201: {name: "MPI_Allreduce_init", on: onComm, object: 5, serve: func(l *Library, a *abi.Args) error {
		p5, err := l.lookupComm(abi.Comm(a[5]))
		if err != nil {
			return err
		}
		p3, err := l.lookupBufferType(abi.Datatype(a[3]), int(a[2]))
		if err != nil {
			return err
		}
		p4, err := l.lookupOp(abi.Op(a[4]))
		if err != nil {
			return err
		}
		if err := l.ignoreHints(abi.Info(a[6])); err != nil {
			return err
		}
		if a[7] == 0 {
			return abi.Null("request")
		}
		return l.Allreduce(a[0], a[1], int(a[2]), p3, p4, p5, Form{request: abi.At[abi.Request](a[7]), persists: true})
	}},
	202: {name: "MPI_Allreduce_init_c", on: onComm, object: 5, serve: func(l *Library, a *abi.Args) error {
		p5, err := l.lookupComm(abi.Comm(a[5]))
		if err != nil {
			return err
		}
		p3, err := l.lookupBufferType(abi.Datatype(a[3]), int(a[2]))
		if err != nil {
			return err
		}
		p4, err := l.lookupOp(abi.Op(a[4]))
		if err != nil {
			return err
		}
		if err := l.ignoreHints(abi.Info(a[6])); err != nil {
			return err
		}
		if a[7] == 0 {
			return abi.Null("request")
		}
		return l.Allreduce(a[0], a[1], int(a[2]), p3, p4, p5, Form{request: abi.At[abi.Request](a[7]), persists: true})
	}},
	203: {name: "MPI_Alltoall", on: onComm, object: 6, serve: func(l *Library, a *abi.Args) error {
		p6, err := l.lookupComm(abi.Comm(a[6]))
		if err != nil {
			return err
		}
		return l.Alltoall(a[0], int(a[1]), abi.Datatype(a[2]), a[3], int(a[4]), abi.Datatype(a[5]), p6, Form{})
	}},
	204: {name: "MPI_Alltoall_c", on: onComm, object: 6, serve: func(l *Library, a *abi.Args) error {
		p6, err := l.lookupComm(abi.Comm(a[6]))
		if err != nil {
			return err
		}
		return l.Alltoall(a[0], int(a[1]), abi.Datatype(a[2]), a[3], int(a[4]), abi.Datatype(a[5]), p6, Form{})
	}},
	205: {name: "MPI_Alltoall_init", on: onComm, object: 6, serve: func(l *Library, a *abi.Args) error {
		p6, err := l.lookupComm(abi.Comm(a[6]))
		if err != nil {
			return err
		}
		if err := l.ignoreHints(abi.Info(a[7])); err != nil {
			return err
		}
		if a[8] == 0 {
			return abi.Null("request")
		}
		return l.Alltoall(a[0], int(a[1]), abi.Datatype(a[2]), a[3], int(a[4]), abi.Datatype(a[5]), p6, Form{request: abi.At[abi.Request](a[8]), persists: true})
	}},
	206: {name: "MPI_Alltoall_init_c", on: onComm, object: 6, serve: func(l *Library, a *abi.Args) error {
		p6, err := l.lookupComm(abi.Comm(a[6]))
		if err != nil {
			return err
		}
		if err := l.ignoreHints(abi.Info(a[7])); err != nil {
			return err
		}
		if a[8] == 0 {
			return abi.Null("request")
		}
		return l.Alltoall(a[0], int(a[1]), abi.Datatype(a[2]), a[3], int(a[4]), abi.Datatype(a[5]), p6, Form{request: abi.At[abi.Request](a[8]), persists: true})
	}},
	207: {name: "MPI_Alltoallv", on: onComm, object: 8, serve: func(l *Library, a *abi.Args) error {
		p8, err := l.lookupComm(abi.Comm(a[8]))
		if err != nil {
			return err
		}
		return l.Alltoallv(a[0], abi.IntsAt(a[1], false, "sendcounts"), abi.IntsAt(a[2], false, "sdispls"), abi.Datatype(a[3]), a[4], abi.IntsAt(a[5], false, "recvcounts"), abi.IntsAt(a[6], false, "rdispls"), abi.Datatype(a[7]), p8, Form{})
	}},
	208: {name: "MPI_Alltoallv_c", on: onComm, object: 8, serve: func(l *Library, a *abi.Args) error {
		p8, err := l.lookupComm(abi.Comm(a[8]))
		if err != nil {
			return err
		}
		return l.Alltoallv(a[0], abi.IntsAt(a[1], true, "sendcounts"), abi.IntsAt(a[2], true, "sdispls"), abi.Datatype(a[3]), a[4], abi.IntsAt(a[5], true, "recvcounts"), abi.IntsAt(a[6], true, "rdispls"), abi.Datatype(a[7]), p8, Form{})
	}},
	209: {name: "MPI_Alltoallv_init", on: onComm, object: 8, serve: func(l *Library, a *abi.Args) error {
		p8, err := l.lookupComm(abi.Comm(a[8]))
		if err != nil {
			return err
		}
		if err := l.ignoreHints(abi.Info(a[9])); err != nil {
			return err
		}
		if a[10] == 0 {
			return abi.Null("request")
		}
		return l.Alltoallv(a[0], abi.IntsAt(a[1], false, "sendcounts"), abi.IntsAt(a[2], false, "sdispls"), abi.Datatype(a[3]), a[4], abi.IntsAt(a[5], false, "recvcounts"), abi.IntsAt(a[6], false, "rdispls"), abi.Datatype(a[7]), p8, Form{request: abi.At[abi.Request](a[10]), persists: true})
	}},
	210: {name: "MPI_Alltoallv_init_c", on: onComm, object: 8, serve: func(l *Library, a *abi.Args) error {
		p8, err := l.lookupComm(abi.Comm(a[8]))
		if err != nil {
			return err
		}
		if err := l.ignoreHints(abi.Info(a[9])); err != nil {
			return err
		}
		if a[10] == 0 {
			return abi.Null("request")
		}
		return l.Alltoallv(a[0], abi.IntsAt(a[1], true, "sendcounts"), abi.IntsAt(a[2], true, "sdispls"), abi.Datatype(a[3]), a[4], abi.IntsAt(a[5], true, "recvcounts"), abi.IntsAt(a[6], true, "rdispls"), abi.Datatype(a[7]), p8, Form{request: abi.At[abi.Request](a[10]), persists: true})
	}},
	211: {name: "MPI_Alltoallw", on: onComm, object: 8, serve: func(l *Library, a *abi.Args) error {
		p8, err := l.lookupComm(abi.Comm(a[8]))
		if err != nil {
			return err
		}
		return l.Alltoallw(a[0], abi.IntsAt(a[1], false, "sendcounts"), abi.IntsAt(a[2], false, "sdispls"), abi.ArrayAt[abi.Datatype](a[3], "sendtypes"), a[4], abi.IntsAt(a[5], false, "recvcounts"), abi.IntsAt(a[6], false, "rdispls"), abi.ArrayAt[abi.Datatype](a[7], "recvtypes"), p8, Form{})
	}},
	212: {name: "MPI_Alltoallw_c", on: onComm, object: 8, serve: func(l *Library, a *abi.Args) error {
		p8, err := l.lookupComm(abi.Comm(a[8]))
		if err != nil {
			return err
		}
		return l.Alltoallw(a[0], abi.IntsAt(a[1], true, "sendcounts"), abi.IntsAt(a[2], true, "sdispls"), abi.ArrayAt[abi.Datatype](a[3], "sendtypes"), a[4], abi.IntsAt(a[5], true, "recvcounts"), abi.IntsAt(a[6], true, "rdispls"), abi.ArrayAt[abi.Datatype](a[7], "recvtypes"), p8, Form{})
	}},
	213: {name: "MPI_Alltoallw_init", on: onComm, object: 8, serve: func(l *Library, a *abi.Args) error {
		p8, err := l.lookupComm(abi.Comm(a[8]))
		if err != nil {
			return err
		}
		if err := l.ignoreHints(abi.Info(a[9])); err != nil {
			return err
		}
		if a[10] == 0 {
			return abi.Null("request")
		}
		return l.Alltoallw(a[0], abi.IntsAt(a[1], false, "sendcounts"), abi.IntsAt(a[2], false, "sdispls"), abi.ArrayAt[abi.Datatype](a[3], "sendtypes"), a[4], abi.IntsAt(a[5], false, "recvcounts"), abi.IntsAt(a[6], false, "rdispls"), abi.ArrayAt[abi.Datatype](a[7], "recvtypes"), p8, Form{request: abi.At[abi.Request](a[10]), persists: true})
	}},
	214: {name: "MPI_Alltoallw_init_c", on: onComm, object: 8, serve: func(l *Library, a *abi.Args) error {
		p8, err := l.lookupComm(abi.Comm(a[8]))
		if err != nil {
			return err
		}
		if err := l.ignoreHints(abi.Info(a[9])); err != nil {
			return err
		}
		if a[10] == 0 {
			return abi.Null("request")
		}
		return l.Alltoallw(a[0], abi.IntsAt(a[1], true, "sendcounts"), abi.IntsAt(a[2], true, "sdispls"), abi.ArrayAt[abi.Datatype](a[3], "sendtypes"), a[4], abi.IntsAt(a[5], true, "recvcounts"), abi.IntsAt(a[6], true, "rdispls"), abi.ArrayAt[abi.Datatype](a[7], "recvtypes"), p8, Form{request: abi.At[abi.Request](a[10]), persists: true})
	}},
	215: {name: "MPI_Barrier", on: onComm, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupComm(abi.Comm(a[0]))
		if err != nil {
			return err
		}
		return l.Barrier(p0, Form{})
	}},
	216: {name: "MPI_Barrier_init", on: onComm, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupComm(abi.Comm(a[0]))
		if err != nil {
			return err
		}
		if err := l.ignoreHints(abi.Info(a[1])); err != nil {
			return err
		}
		if a[2] == 0 {
			return abi.Null("request")
		}
		return l.Barrier(p0, Form{request: abi.At[abi.Request](a[2]), persists: true})
	}},
	217: {name: "MPI_Bcast", on: onComm, object: 4, serve: func(l *Library, a *abi.Args) error {
		p4, err := l.lookupComm(abi.Comm(a[4]))
		if err != nil {
			return err
		}
		return l.Bcast(a[0], int(a[1]), abi.Datatype(a[2]), int(a[3]), p4, Form{})
	}},
	218: {name: "MPI_Bcast_c", on: onComm, object: 4, serve: func(l *Library, a *abi.Args) error {
		p4, err := l.lookupComm(abi.Comm(a[4]))
		if err != nil {
			return err
		}
		return l.Bcast(a[0], int(a[1]), abi.Datatype(a[2]), int(a[3]), p4, Form{})
	}},
	219: {name: "MPI_Bcast_init", on: onComm, object: 4, serve: func(l *Library, a *abi.Args) error {
		p4, err := l.lookupComm(abi.Comm(a[4]))
		if err != nil {
			return err
		}
		if err := l.ignoreHints(abi.Info(a[5])); err != nil {
			return err
		}
		if a[6] == 0 {
			return abi.Null("request")
		}
		return l.Bcast(a[0], int(a[1]), abi.Datatype(a[2]), int(a[3]), p4, Form{request: abi.At[abi.Request](a[6]), persists: true})
	}},
	220: {name: "MPI_Bcast_init_c", on: onComm, object: 4, serve: func(l *Library, a *abi.Args) error {
		p4, err := l.lookupComm(abi.Comm(a[4]))
		if err != nil {
			return err
		}
		if err := l.ignoreHints(abi.Info(a[5])); err != nil {
			return err
		}
		if a[6] == 0 {
			return abi.Null("request")
		}
		return l.Bcast(a[0], int(a[1]), abi.Datatype(a[2]), int(a[3]), p4, Form{request: abi.At[abi.Request](a[6]), persists: true})
	}},
	221: {name: "MPI_Exscan", on: onComm, object: 5, serve: func(l *Library, a *abi.Args) error {
		p5, err := l.lookupComm(abi.Comm(a[5]))
		if err != nil {
			return err
		}
		p3, err := l.lookupBufferType(abi.Datatype(a[3]), int(a[2]))
		if err != nil {
			return err
		}
		p4, err := l.lookupOp(abi.Op(a[4]))
		if err != nil {
			return err
		}
		return l.Exscan(a[0], a[1], int(a[2]), p3, p4, p5, Form{})
	}},
	222: {name: "MPI_Exscan_c", on: onComm, object: 5, serve: func(l *Library, a *abi.Args) error {
		p5, err := l.lookupComm(abi.Comm(a[5]))
		if err != nil {
			return err
		}
		p3, err := l.lookupBufferType(abi.Datatype(a[3]), int(a[2]))
		if err != nil {
			return err
		}
		p4, err := l.lookupOp(abi.Op(a[4]))
		if err != nil {
			return err
		}
		return l.Exscan(a[0], a[1], int(a[2]), p3, p4, p5, Form{})
	}},
	223: {name: "MPI_Exscan_init", on: onComm, object: 5, serve: func(l *Library, a *abi.Args) error {
		p5, err := l.lookupComm(abi.Comm(a[5]))
		if err != nil {
			return err
		}
		p3, err := l.lookupBufferType(abi.Datatype(a[3]), int(a[2]))
		if err != nil {
			return err
		}
		p4, err := l.lookupOp(abi.Op(a[4]))
		if err != nil {
			return err
		}
		if err := l.ignoreHints(abi.Info(a[6])); err != nil {
			return err
		}
		if a[7] == 0 {
			return abi.Null("request")
		}
		return l.Exscan(a[0], a[1], int(a[2]), p3, p4, p5, Form{request: abi.At[abi.Request](a[7]), persists: true})
	}},
	224: {name: "MPI_Exscan_init_c", on: onComm, object: 5, serve: func(l *Library, a *abi.Args) error {
		p5, err := l.lookupComm(abi.Comm(a[5]))
		if err != nil {
			return err
		}
		p3, err := l.lookupBufferType(abi.Datatype(a[3]), int(a[2]))
		if err != nil {
			return err
		}
		p4, err := l.lookupOp(abi.Op(a[4]))
		if err != nil {
			return err
		}
		if err := l.ignoreHints(abi.Info(a[6])); err != nil {
			return err
		}
		if a[7] == 0 {
			return abi.Null("request")
		}
		return l.Exscan(a[0], a[1], int(a[2]), p3, p4, p5, Form{request: abi.At[abi.Request](a[7]), persists: true})
	}},
	225: {name: "MPI_Gather", on: onComm, object: 7, serve: func(l *Library, a *abi.Args) error {
		p7, err := l.lookupComm(abi.Comm(a[7]))
		if err != nil {
			return err
		}
		return l.Gather(a[0], int(a[1]), abi.Datatype(a[2]), a[3], int(a[4]), abi.Datatype(a[5]), int(a[6]), p7, Form{})
	}},
	226: {name: "MPI_Gather_c", on: onComm, object: 7, serve: func(l *Library, a *abi.Args) error {
		p7, err := l.lookupComm(abi.Comm(a[7]))
		if err != nil {
			return err
		}
		return l.Gather(a[0], int(a[1]), abi.Datatype(a[2]), a[3], int(a[4]), abi.Datatype(a[5]), int(a[6]), p7, Form{})
	}},
	227: {name: "MPI_Gather_init", on: onComm, object: 7, serve: func(l *Library, a *abi.Args) error {
		p7, err := l.lookupComm(abi.Comm(a[7]))
		if err != nil {
			return err
		}
		if err := l.ignoreHints(abi.Info(a[8])); err != nil {
			return err
		}
		if a[9] == 0 {
			return abi.Null("request")
		}
		return l.Gather(a[0], int(a[1]), abi.Datatype(a[2]), a[3], int(a[4]), abi.Datatype(a[5]), int(a[6]), p7, Form{request: abi.At[abi.Request](a[9]), persists: true})
	}},
	228: {name: "MPI_Gather_init_c", on: onComm, object: 7, serve: func(l *Library, a *abi.Args) error {
		p7, err := l.lookupComm(abi.Comm(a[7]))
		if err != nil {
			return err
		}
		if err := l.ignoreHints(abi.Info(a[8])); err != nil {
			return err
		}
		if a[9] == 0 {
			return abi.Null("request")
		}
		return l.Gather(a[0], int(a[1]), abi.Datatype(a[2]), a[3], int(a[4]), abi.Datatype(a[5]), int(a[6]), p7, Form{request: abi.At[abi.Request](a[9]), persists: true})
	}},
	229: {name: "MPI_Gatherv", on: onComm, object: 8, serve: func(l *Library, a *abi.Args) error {
		p8, err := l.lookupComm(abi.Comm(a[8]))
		if err != nil {
			return err
		}
		return l.Gatherv(a[0], int(a[1]), abi.Datatype(a[2]), a[3], abi.IntsAt(a[4], false, "recvcounts"), abi.IntsAt(a[5], false, "displs"), abi.Datatype(a[6]), int(a[7]), p8, Form{})
	}},
	230: {name: "MPI_Gatherv_c", on: onComm, object: 8, serve: func(l *Library, a *abi.Args) error {
		p8, err := l.lookupComm(abi.Comm(a[8]))
		if err != nil {
			return err
		}
		return l.Gatherv(a[0], int(a[1]), abi.Datatype(a[2]), a[3], abi.IntsAt(a[4], true, "recvcounts"), abi.IntsAt(a[5], true, "displs"), abi.Datatype(a[6]), int(a[7]), p8, Form{})
	}},
	231: {name: "MPI_Gatherv_init", on: onComm, object: 8, serve: func(l *Library, a *abi.Args) error {
		p8, err := l.lookupComm(abi.Comm(a[8]))
		if err != nil {
			return err
		}
		if err := l.ignoreHints(abi.Info(a[9])); err != nil {
			return err
		}
		if a[10] == 0 {
			return abi.Null("request")
		}
		return l.Gatherv(a[0], int(a[1]), abi.Datatype(a[2]), a[3], abi.IntsAt(a[4], false, "recvcounts"), abi.IntsAt(a[5], false, "displs"), abi.Datatype(a[6]), int(a[7]), p8, Form{request: abi.At[abi.Request](a[10]), persists: true})
	}},
	232: {name: "MPI_Gatherv_init_c", on: onComm, object: 8, serve: func(l *Library, a *abi.Args) error {
		p8, err := l.lookupComm(abi.Comm(a[8]))
		if err != nil {
			return err
		}
		if err := l.ignoreHints(abi.Info(a[9])); err != nil {
			return err
		}
		if a[10] == 0 {
			return abi.Null("request")
		}
		return l.Gatherv(a[0], int(a[1]), abi.Datatype(a[2]), a[3], abi.IntsAt(a[4], true, "recvcounts"), abi.IntsAt(a[5], true, "displs"), abi.Datatype(a[6]), int(a[7]), p8, Form{request: abi.At[abi.Request](a[10]), persists: true})
	}},
	233: {name: "MPI_Iallgather", on: onComm, object: 6, serve: func(l *Library, a *abi.Args) error {
		p6, err := l.lookupComm(abi.Comm(a[6]))
		if err != nil {
			return err
		}
		if a[7] == 0 {
			return abi.Null("request")
		}
		return l.Allgather(a[0], int(a[1]), abi.Datatype(a[2]), a[3], int(a[4]), abi.Datatype(a[5]), p6, Form{request: abi.At[abi.Request](a[7]), persists: false})
	}},
	234: {name: "MPI_Iallgather_c", on: onComm, object: 6, serve: func(l *Library, a *abi.Args) error {
		p6, err := l.lookupComm(abi.Comm(a[6]))
		if err != nil {
			return err
		}
		if a[7] == 0 {
			return abi.Null("request")
		}
		return l.Allgather(a[0], int(a[1]), abi.Datatype(a[2]), a[3], int(a[4]), abi.Datatype(a[5]), p6, Form{request: abi.At[abi.Request](a[7]), persists: false})
	}},
	235: {name: "MPI_Iallgatherv", on: onComm, object: 7, serve: func(l *Library, a *abi.Args) error {
		p7, err := l.lookupComm(abi.Comm(a[7]))
		if err != nil {
			return err
		}
		if a[8] == 0 {
			return abi.Null("request")
		}
		return l.Allgatherv(a[0], int(a[1]), abi.Datatype(a[2]), a[3], abi.IntsAt(a[4], false, "recvcounts"), abi.IntsAt(a[5], false, "displs"), abi.Datatype(a[6]), p7, Form{request: abi.At[abi.Request](a[8]), persists: false})
	}},
	236: {name: "MPI_Iallgatherv_c", on: onComm, object: 7, serve: func(l *Library, a *abi.Args) error {
		p7, err := l.lookupComm(abi.Comm(a[7]))
		if err != nil {
			return err
		}
		if a[8] == 0 {
			return abi.Null("request")
		}
		return l.Allgatherv(a[0], int(a[1]), abi.Datatype(a[2]), a[3], abi.IntsAt(a[4], true, "recvcounts"), abi.IntsAt(a[5], true, "displs"), abi.Datatype(a[6]), p7, Form{request: abi.At[abi.Request](a[8]), persists: false})
	}},
	237: {name: "MPI_Iallreduce", on: onComm, object: 5, serve: func(l *Library, a *abi.Args) error {
		p5, err := l.lookupComm(abi.Comm(a[5]))
		if err != nil {
			return err
		}
		p3, err := l.lookupBufferType(abi.Datatype(a[3]), int(a[2]))
		if err != nil {
			return err
		}
		p4, err := l.lookupOp(abi.Op(a[4]))
		if err != nil {
			return err
		}
		if a[6] == 0 {
			return abi.Null("request")
		}
		return l.Allreduce(a[0], a[1], int(a[2]), p3, p4, p5, Form{request: abi.At[abi.Request](a[6]), persists: false})
	}},
	238: {name: "MPI_Iallreduce_c", on: onComm, object: 5, serve: func(l *Library, a *abi.Args) error {
		p5, err := l.lookupComm(abi.Comm(a[5]))
		if err != nil {
			return err
		}
		p3, err := l.lookupBufferType(abi.Datatype(a[3]), int(a[2]))
		if err != nil {
			return err
		}
		p4, err := l.lookupOp(abi.Op(a[4]))
		if err != nil {
			return err
		}
		if a[6] == 0 {
			return abi.Null("request")
		}
		return l.Allreduce(a[0], a[1], int(a[2]), p3, p4, p5, Form{request: abi.At[abi.Request](a[6]), persists: false})
	}},
	239: {name: "MPI_Ialltoall", on: onComm, object: 6, serve: func(l *Library, a *abi.Args) error {
		p6, err := l.lookupComm(abi.Comm(a[6]))
		if err != nil {
			return err
		}
		if a[7] == 0 {
			return abi.Null("request")
		}
		return l.Alltoall(a[0], int(a[1]), abi.Datatype(a[2]), a[3], int(a[4]), abi.Datatype(a[5]), p6, Form{request: abi.At[abi.Request](a[7]), persists: false})
	}},
	240: {name: "MPI_Ialltoall_c", on: onComm, object: 6, serve: func(l *Library, a *abi.Args) error {
		p6, err := l.lookupComm(abi.Comm(a[6]))
		if err != nil {
			return err
		}
		if a[7] == 0 {
			return abi.Null("request")
		}
		return l.Alltoall(a[0], int(a[1]), abi.Datatype(a[2]), a[3], int(a[4]), abi.Datatype(a[5]), p6, Form{request: abi.At[abi.Request](a[7]), persists: false})
	}},
	241: {name: "MPI_Ialltoallv", on: onComm, object: 8, serve: func(l *Library, a *abi.Args) error {
		p8, err := l.lookupComm(abi.Comm(a[8]))
		if err != nil {
			return err
		}
		if a[9] == 0 {
			return abi.Null("request")
		}
		return l.Alltoallv(a[0], abi.IntsAt(a[1], false, "sendcounts"), abi.IntsAt(a[2], false, "sdispls"), abi.Datatype(a[3]), a[4], abi.IntsAt(a[5], false, "recvcounts"), abi.IntsAt(a[6], false, "rdispls"), abi.Datatype(a[7]), p8, Form{request: abi.At[abi.Request](a[9]), persists: false})
	}},
	242: {name: "MPI_Ialltoallv_c", on: onComm, object: 8, serve: func(l *Library, a *abi.Args) error {
		p8, err := l.lookupComm(abi.Comm(a[8]))
		if err != nil {
			return err
		}
		if a[9] == 0 {
			return abi.Null("request")
		}
		return l.Alltoallv(a[0], abi.IntsAt(a[1], true, "sendcounts"), abi.IntsAt(a[2], true, "sdispls"), abi.Datatype(a[3]), a[4], abi.IntsAt(a[5], true, "recvcounts"), abi.IntsAt(a[6], true, "rdispls"), abi.Datatype(a[7]), p8, Form{request: abi.At[abi.Request](a[9]), persists: false})
	}},
	243: {name: "MPI_Ialltoallw", on: onComm, object: 8, serve: func(l *Library, a *abi.Args) error {
		p8, err := l.lookupComm(abi.Comm(a[8]))
		if err != nil {
			return err
		}
		if a[9] == 0 {
			return abi.Null("request")
		}
		return l.Alltoallw(a[0], abi.IntsAt(a[1], false, "sendcounts"), abi.IntsAt(a[2], false, "sdispls"), abi.ArrayAt[abi.Datatype](a[3], "sendtypes"), a[4], abi.IntsAt(a[5], false, "recvcounts"), abi.IntsAt(a[6], false, "rdispls"), abi.ArrayAt[abi.Datatype](a[7], "recvtypes"), p8, Form{request: abi.At[abi.Request](a[9]), persists: false})
	}},
	244: {name: "MPI_Ialltoallw_c", on: onComm, object: 8, serve: func(l *Library, a *abi.Args) error {
		p8, err := l.lookupComm(abi.Comm(a[8]))
		if err != nil {
			return err
		}
		if a[9] == 0 {
			return abi.Null("request")
		}
		return l.Alltoallw(a[0], abi.IntsAt(a[1], true, "sendcounts"), abi.IntsAt(a[2], true, "sdispls"), abi.ArrayAt[abi.Datatype](a[3], "sendtypes"), a[4], abi.IntsAt(a[5], true, "recvcounts"), abi.IntsAt(a[6], true, "rdispls"), abi.ArrayAt[abi.Datatype](a[7], "recvtypes"), p8, Form{request: abi.At[abi.Request](a[9]), persists: false})
	}},
	245: {name: "MPI_Ibarrier", on: onComm, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupComm(abi.Comm(a[0]))
		if err != nil {
			return err
		}
		if a[1] == 0 {
			return abi.Null("request")
		}
		return l.Barrier(p0, Form{request: abi.At[abi.Request](a[1]), persists: false})
	}},
	246: {name: "MPI_Ibcast", on: onComm, object: 4, serve: func(l *Library, a *abi.Args) error {
		p4, err := l.lookupComm(abi.Comm(a[4]))
		if err != nil {
			return err
		}
		if a[5] == 0 {
			return abi.Null("request")
		}
		return l.Bcast(a[0], int(a[1]), abi.Datatype(a[2]), int(a[3]), p4, Form{request: abi.At[abi.Request](a[5]), persists: false})
	}},
	247: {name: "MPI_Ibcast_c", on: onComm, object: 4, serve: func(l *Library, a *abi.Args) error {
		p4, err := l.lookupComm(abi.Comm(a[4]))
		if err != nil {
			return err
		}
		if a[5] == 0 {
			return abi.Null("request")
		}
		return l.Bcast(a[0], int(a[1]), abi.Datatype(a[2]), int(a[3]), p4, Form{request: abi.At[abi.Request](a[5]), persists: false})
	}},
	248: {name: "MPI_Iexscan", on: onComm, object: 5, serve: func(l *Library, a *abi.Args) error {
		p5, err := l.lookupComm(abi.Comm(a[5]))
		if err != nil {
			return err
		}
		p3, err := l.lookupBufferType(abi.Datatype(a[3]), int(a[2]))
		if err != nil {
			return err
		}
		p4, err := l.lookupOp(abi.Op(a[4]))
		if err != nil {
			return err
		}
		if a[6] == 0 {
			return abi.Null("request")
		}
		return l.Exscan(a[0], a[1], int(a[2]), p3, p4, p5, Form{request: abi.At[abi.Request](a[6]), persists: false})
	}},
	249: {name: "MPI_Iexscan_c", on: onComm, object: 5, serve: func(l *Library, a *abi.Args) error {
		p5, err := l.lookupComm(abi.Comm(a[5]))
		if err != nil {
			return err
		}
		p3, err := l.lookupBufferType(abi.Datatype(a[3]), int(a[2]))
		if err != nil {
			return err
		}
		p4, err := l.lookupOp(abi.Op(a[4]))
		if err != nil {
			return err
		}
		if a[6] == 0 {
			return abi.Null("request")
		}
		return l.Exscan(a[0], a[1], int(a[2]), p3, p4, p5, Form{request: abi.At[abi.Request](a[6]), persists: false})
	}},
	250: {name: "MPI_Igather", on: onComm, object: 7, serve: func(l *Library, a *abi.Args) error {
		p7, err := l.lookupComm(abi.Comm(a[7]))
		if err != nil {
			return err
		}
		if a[8] == 0 {
			return abi.Null("request")
		}
		return l.Gather(a[0], int(a[1]), abi.Datatype(a[2]), a[3], int(a[4]), abi.Datatype(a[5]), int(a[6]), p7, Form{request: abi.At[abi.Request](a[8]), persists: false})
	}},
	251: {name: "MPI_Igather_c", on: onComm, object: 7, serve: func(l *Library, a *abi.Args) error {
		p7, err := l.lookupComm(abi.Comm(a[7]))
		if err != nil {
			return err
		}
		if a[8] == 0 {
			return abi.Null("request")
		}
		return l.Gather(a[0], int(a[1]), abi.Datatype(a[2]), a[3], int(a[4]), abi.Datatype(a[5]), int(a[6]), p7, Form{request: abi.At[abi.Request](a[8]), persists: false})
	}},
	252: {name: "MPI_Igatherv", on: onComm, object: 8, serve: func(l *Library, a *abi.Args) error {
		p8, err := l.lookupComm(abi.Comm(a[8]))
		if err != nil {
			return err
		}
		if a[9] == 0 {
			return abi.Null("request")
		}
		return l.Gatherv(a[0], int(a[1]), abi.Datatype(a[2]), a[3], abi.IntsAt(a[4], false, "recvcounts"), abi.IntsAt(a[5], false, "displs"), abi.Datatype(a[6]), int(a[7]), p8, Form{request: abi.At[abi.Request](a[9]), persists: false})
	}},
	253: {name: "MPI_Igatherv_c", on: onComm, object: 8, serve: func(l *Library, a *abi.Args) error {
		p8, err := l.lookupComm(abi.Comm(a[8]))
		if err != nil {
			return err
		}
		if a[9] == 0 {
			return abi.Null("request")
		}
		return l.Gatherv(a[0], int(a[1]), abi.Datatype(a[2]), a[3], abi.IntsAt(a[4], true, "recvcounts"), abi.IntsAt(a[5], true, "displs"), abi.Datatype(a[6]), int(a[7]), p8, Form{request: abi.At[abi.Request](a[9]), persists: false})
	}},
	254: {name: "MPI_Ineighbor_allgather", on: onComm, object: 6, serve: func(l *Library, a *abi.Args) error {
		p6, err := l.lookupComm(abi.Comm(a[6]))
		if err != nil {
			return err
		}
		if a[7] == 0 {
			return abi.Null("request")
		}
		return l.NeighborAllgather(a[0], int(a[1]), abi.Datatype(a[2]), a[3], int(a[4]), abi.Datatype(a[5]), p6, Form{request: abi.At[abi.Request](a[7]), persists: false})
	}},
	255: {name: "MPI_Ineighbor_allgather_c", on: onComm, object: 6, serve: func(l *Library, a *abi.Args) error {
		p6, err := l.lookupComm(abi.Comm(a[6]))
		if err != nil {
			return err
		}
		if a[7] == 0 {
			return abi.Null("request")
		}
		return l.NeighborAllgather(a[0], int(a[1]), abi.Datatype(a[2]), a[3], int(a[4]), abi.Datatype(a[5]), p6, Form{request: abi.At[abi.Request](a[7]), persists: false})
	}},
	256: {name: "MPI_Ineighbor_allgatherv", on: onComm, object: 7, serve: func(l *Library, a *abi.Args) error {
		p7, err := l.lookupComm(abi.Comm(a[7]))
		if err != nil {
			return err
		}
		if a[8] == 0 {
			return abi.Null("request")
		}
		return l.NeighborAllgatherv(a[0], int(a[1]), abi.Datatype(a[2]), a[3], abi.IntsAt(a[4], false, "recvcounts"), abi.IntsAt(a[5], false, "displs"), abi.Datatype(a[6]), p7, Form{request: abi.At[abi.Request](a[8]), persists: false})
	}},
	257: {name: "MPI_Ineighbor_allgatherv_c", on: onComm, object: 7, serve: func(l *Library, a *abi.Args) error {
		p7, err := l.lookupComm(abi.Comm(a[7]))
		if err != nil {
			return err
		}
		if a[8] == 0 {
			return abi.Null("request")
		}
		return l.NeighborAllgatherv(a[0], int(a[1]), abi.Datatype(a[2]), a[3], abi.IntsAt(a[4], true, "recvcounts"), abi.IntsAt(a[5], true, "displs"), abi.Datatype(a[6]), p7, Form{request: abi.At[abi.Request](a[8]), persists: false})
	}},
	258: {name: "MPI_Ineighbor_alltoall", on: onComm, object: 6, serve: func(l *Library, a *abi.Args) error {
		p6, err := l.lookupComm(abi.Comm(a[6]))
		if err != nil {
			return err
		}
		if a[7] == 0 {
			return abi.Null("request")
		}
		return l.NeighborAlltoall(a[0], int(a[1]), abi.Datatype(a[2]), a[3], int(a[4]), abi.Datatype(a[5]), p6, Form{request: abi.At[abi.Request](a[7]), persists: false})
	}},
	259: {name: "MPI_Ineighbor_alltoall_c", on: onComm, object: 6, serve: func(l *Library, a *abi.Args) error {
		p6, err := l.lookupComm(abi.Comm(a[6]))
		if err != nil {
			return err
		}
		if a[7] == 0 {
			return abi.Null("request")
		}
		return l.NeighborAlltoall(a[0], int(a[1]), abi.Datatype(a[2]), a[3], int(a[4]), abi.Datatype(a[5]), p6, Form{request: abi.At[abi.Request](a[7]), persists: false})
	}},
	260: {name: "MPI_Ineighbor_alltoallv", on: onComm, object: 8, serve: func(l *Library, a *abi.Args) error {
		p8, err := l.lookupComm(abi.Comm(a[8]))
		if err != nil {
			return err
		}
		if a[9] == 0 {
			return abi.Null("request")
		}
		return l.NeighborAlltoallv(a[0], abi.IntsAt(a[1], false, "sendcounts"), abi.IntsAt(a[2], false, "sdispls"), abi.Datatype(a[3]), a[4], abi.IntsAt(a[5], false, "recvcounts"), abi.IntsAt(a[6], false, "rdispls"), abi.Datatype(a[7]), p8, Form{request: abi.At[abi.Request](a[9]), persists: false})
	}},
	261: {name: "MPI_Ineighbor_alltoallv_c", on: onComm, object: 8, serve: func(l *Library, a *abi.Args) error {
		p8, err := l.lookupComm(abi.Comm(a[8]))
		if err != nil {
			return err
		}
		if a[9] == 0 {
			return abi.Null("request")
		}
		return l.NeighborAlltoallv(a[0], abi.IntsAt(a[1], true, "sendcounts"), abi.IntsAt(a[2], true, "sdispls"), abi.Datatype(a[3]), a[4], abi.IntsAt(a[5], true, "recvcounts"), abi.IntsAt(a[6], true, "rdispls"), abi.Datatype(a[7]), p8, Form{request: abi.At[abi.Request](a[9]), persists: false})
	}},
	262: {name: "MPI_Ineighbor_alltoallw", on: onComm, object: 8, serve: func(l *Library, a *abi.Args) error {
		p8, err := l.lookupComm(abi.Comm(a[8]))
		if err != nil {
			return err
		}
		if a[9] == 0 {
			return abi.Null("request")
		}
		return l.NeighborAlltoallw(a[0], abi.IntsAt(a[1], false, "sendcounts"), abi.IntsAt(a[2], true, "sdispls"), abi.ArrayAt[abi.Datatype](a[3], "sendtypes"), a[4], abi.IntsAt(a[5], false, "recvcounts"), abi.IntsAt(a[6], true, "rdispls"), abi.ArrayAt[abi.Datatype](a[7], "recvtypes"), p8, Form{request: abi.At[abi.Request](a[9]), persists: false})
	}},
	263: {name: "MPI_Ineighbor_alltoallw_c", on: onComm, object: 8, serve: func(l *Library, a *abi.Args) error {
		p8, err := l.lookupComm(abi.Comm(a[8]))
		if err != nil {
			return err
		}
		if a[9] == 0 {
			return abi.Null("request")
		}
		return l.NeighborAlltoallw(a[0], abi.IntsAt(a[1], true, "sendcounts"), abi.IntsAt(a[2], true, "sdispls"), abi.ArrayAt[abi.Datatype](a[3], "sendtypes"), a[4], abi.IntsAt(a[5], true, "recvcounts"), abi.IntsAt(a[6], true, "rdispls"), abi.ArrayAt[abi.Datatype](a[7], "recvtypes"), p8, Form{request: abi.At[abi.Request](a[9]), persists: false})
	}},
	264: {name: "MPI_Ireduce", on: onComm, object: 6, serve: func(l *Library, a *abi.Args) error {
		p6, err := l.lookupComm(abi.Comm(a[6]))
		if err != nil {
			return err
		}
		if a[7] == 0 {
			return abi.Null("request")
		}
		return l.Reduce(a[0], a[1], int(a[2]), abi.Datatype(a[3]), abi.Op(a[4]), int(a[5]), p6, Form{request: abi.At[abi.Request](a[7]), persists: false})
	}},
	265: {name: "MPI_Ireduce_c", on: onComm, object: 6, serve: func(l *Library, a *abi.Args) error {
		p6, err := l.lookupComm(abi.Comm(a[6]))
		if err != nil {
			return err
		}
		if a[7] == 0 {
			return abi.Null("request")
		}
		return l.Reduce(a[0], a[1], int(a[2]), abi.Datatype(a[3]), abi.Op(a[4]), int(a[5]), p6, Form{request: abi.At[abi.Request](a[7]), persists: false})
	}},
	266: {name: "MPI_Ireduce_scatter", on: onComm, object: 5, serve: func(l *Library, a *abi.Args) error {
		p5, err := l.lookupComm(abi.Comm(a[5]))
		if err != nil {
			return err
		}
		p3, err := l.lookupDatatype(abi.Datatype(a[3]))
		if err != nil {
			return err
		}
		p4, err := l.lookupOp(abi.Op(a[4]))
		if err != nil {
			return err
		}
		if a[6] == 0 {
			return abi.Null("request")
		}
		return l.ReduceScatter(a[0], a[1], abi.IntsAt(a[2], false, "recvcounts"), p3, p4, p5, Form{request: abi.At[abi.Request](a[6]), persists: false})
	}},
	267: {name: "MPI_Ireduce_scatter_c", on: onComm, object: 5, serve: func(l *Library, a *abi.Args) error {
		p5, err := l.lookupComm(abi.Comm(a[5]))
		if err != nil {
			return err
		}
		p3, err := l.lookupDatatype(abi.Datatype(a[3]))
		if err != nil {
			return err
		}
		p4, err := l.lookupOp(abi.Op(a[4]))
		if err != nil {
			return err
		}
		if a[6] == 0 {
			return abi.Null("request")
		}
		return l.ReduceScatter(a[0], a[1], abi.IntsAt(a[2], true, "recvcounts"), p3, p4, p5, Form{request: abi.At[abi.Request](a[6]), persists: false})
	}},
	268: {name: "MPI_Ireduce_scatter_block", on: onComm, object: 5, serve: func(l *Library, a *abi.Args) error {
		p5, err := l.lookupComm(abi.Comm(a[5]))
		if err != nil {
			return err
		}
		p3, err := l.lookupBufferType(abi.Datatype(a[3]), int(a[2]))
		if err != nil {
			return err
		}
		p4, err := l.lookupOp(abi.Op(a[4]))
		if err != nil {
			return err
		}
		if a[6] == 0 {
			return abi.Null("request")
		}
		return l.ReduceScatterBlock(a[0], a[1], int(a[2]), p3, p4, p5, Form{request: abi.At[abi.Request](a[6]), persists: false})
	}},
	269: {name: "MPI_Ireduce_scatter_block_c", on: onComm, object: 5, serve: func(l *Library, a *abi.Args) error {
		p5, err := l.lookupComm(abi.Comm(a[5]))
		if err != nil {
			return err
		}
		p3, err := l.lookupBufferType(abi.Datatype(a[3]), int(a[2]))
		if err != nil {
			return err
		}
		p4, err := l.lookupOp(abi.Op(a[4]))
		if err != nil {
			return err
		}
		if a[6] == 0 {
			return abi.Null("request")
		}
		return l.ReduceScatterBlock(a[0], a[1], int(a[2]), p3, p4, p5, Form{request: abi.At[abi.Request](a[6]), persists: false})
	}},
	270: {name: "MPI_Iscan", on: onComm, object: 5, serve: func(l *Library, a *abi.Args) error {
		p5, err := l.lookupComm(abi.Comm(a[5]))
		if err != nil {
			return err
		}
		p3, err := l.lookupBufferType(abi.Datatype(a[3]), int(a[2]))
		if err != nil {
			return err
		}
		p4, err := l.lookupOp(abi.Op(a[4]))
		if err != nil {
			return err
		}
		if a[6] == 0 {
			return abi.Null("request")
		}
		return l.Scan(a[0], a[1], int(a[2]), p3, p4, p5, Form{request: abi.At[abi.Request](a[6]), persists: false})
	}},
	271: {name: "MPI_Iscan_c", on: onComm, object: 5, serve: func(l *Library, a *abi.Args) error {
		p5, err := l.lookupComm(abi.Comm(a[5]))
		if err != nil {
			return err
		}
		p3, err := l.lookupBufferType(abi.Datatype(a[3]), int(a[2]))
		if err != nil {
			return err
		}
		p4, err := l.lookupOp(abi.Op(a[4]))
		if err != nil {
			return err
		}
		if a[6] == 0 {
			return abi.Null("request")
		}
		return l.Scan(a[0], a[1], int(a[2]), p3, p4, p5, Form{request: abi.At[abi.Request](a[6]), persists: false})
	}},
	272: {name: "MPI_Iscatter", on: onComm, object: 7, serve: func(l *Library, a *abi.Args) error {
		p7, err := l.lookupComm(abi.Comm(a[7]))
		if err != nil {
			return err
		}
		if a[8] == 0 {
			return abi.Null("request")
		}
		return l.Scatter(a[0], int(a[1]), abi.Datatype(a[2]), a[3], int(a[4]), abi.Datatype(a[5]), int(a[6]), p7, Form{request: abi.At[abi.Request](a[8]), persists: false})
	}},
	273: {name: "MPI_Iscatter_c", on: onComm, object: 7, serve: func(l *Library, a *abi.Args) error {
		p7, err := l.lookupComm(abi.Comm(a[7]))
		if err != nil {
			return err
		}
		if a[8] == 0 {
			return abi.Null("request")
		}
		return l.Scatter(a[0], int(a[1]), abi.Datatype(a[2]), a[3], int(a[4]), abi.Datatype(a[5]), int(a[6]), p7, Form{request: abi.At[abi.Request](a[8]), persists: false})
	}},
	274: {name: "MPI_Iscatterv", on: onComm, object: 8, serve: func(l *Library, a *abi.Args) error {
		p8, err := l.lookupComm(abi.Comm(a[8]))
		if err != nil {
			return err
		}
		if a[9] == 0 {
			return abi.Null("request")
		}
		return l.Scatterv(a[0], abi.IntsAt(a[1], false, "sendcounts"), abi.IntsAt(a[2], false, "displs"), abi.Datatype(a[3]), a[4], int(a[5]), abi.Datatype(a[6]), int(a[7]), p8, Form{request: abi.At[abi.Request](a[9]), persists: false})
	}},
	275: {name: "MPI_Iscatterv_c", on: onComm, object: 8, serve: func(l *Library, a *abi.Args) error {
		p8, err := l.lookupComm(abi.Comm(a[8]))
		if err != nil {
			return err
		}
		if a[9] == 0 {
			return abi.Null("request")
		}
		return l.Scatterv(a[0], abi.IntsAt(a[1], true, "sendcounts"), abi.IntsAt(a[2], true, "displs"), abi.Datatype(a[3]), a[4], int(a[5]), abi.Datatype(a[6]), int(a[7]), p8, Form{request: abi.At[abi.Request](a[9]), persists: false})
	}},
	276: {name: "MPI_Neighbor_allgather", on: onComm, object: 6, serve: func(l *Library, a *abi.Args) error {
		p6, err := l.lookupComm(abi.Comm(a[6]))
		if err != nil {
			return err
		}
		return l.NeighborAllgather(a[0], int(a[1]), abi.Datatype(a[2]), a[3], int(a[4]), abi.Datatype(a[5]), p6, Form{})
	}},
	277: {name: "MPI_Neighbor_allgather_c", on: onComm, object: 6, serve: func(l *Library, a *abi.Args) error {
		p6, err := l.lookupComm(abi.Comm(a[6]))
		if err != nil {
			return err
		}
		return l.NeighborAllgather(a[0], int(a[1]), abi.Datatype(a[2]), a[3], int(a[4]), abi.Datatype(a[5]), p6, Form{})
	}},
	278: {name: "MPI_Neighbor_allgather_init", on: onComm, object: 6, serve: func(l *Library, a *abi.Args) error {
		p6, err := l.lookupComm(abi.Comm(a[6]))
		if err != nil {
			return err
		}
		if err := l.ignoreHints(abi.Info(a[7])); err != nil {
			return err
		}
		if a[8] == 0 {
			return abi.Null("request")
		}
		return l.NeighborAllgather(a[0], int(a[1]), abi.Datatype(a[2]), a[3], int(a[4]), abi.Datatype(a[5]), p6, Form{request: abi.At[abi.Request](a[8]), persists: true})
	}},
	279: {name: "MPI_Neighbor_allgather_init_c", on: onComm, object: 6, serve: func(l *Library, a *abi.Args) error {
		p6, err := l.lookupComm(abi.Comm(a[6]))
		if err != nil {
			return err
		}
		if err := l.ignoreHints(abi.Info(a[7])); err != nil {
			return err
		}
		if a[8] == 0 {
			return abi.Null("request")
		}
		return l.NeighborAllgather(a[0], int(a[1]), abi.Datatype(a[2]), a[3], int(a[4]), abi.Datatype(a[5]), p6, Form{request: abi.At[abi.Request](a[8]), persists: true})
	}},
	280: {name: "MPI_Neighbor_allgatherv", on: onComm, object: 7, serve: func(l *Library, a *abi.Args) error {
		p7, err := l.lookupComm(abi.Comm(a[7]))
		if err != nil {
			return err
		}
		return l.NeighborAllgatherv(a[0], int(a[1]), abi.Datatype(a[2]), a[3], abi.IntsAt(a[4], false, "recvcounts"), abi.IntsAt(a[5], false, "displs"), abi.Datatype(a[6]), p7, Form{})
	}},
	281: {name: "MPI_Neighbor_allgatherv_c", on: onComm, object: 7, serve: func(l *Library, a *abi.Args) error {
		p7, err := l.lookupComm(abi.Comm(a[7]))
		if err != nil {
			return err
		}
		return l.NeighborAllgatherv(a[0], int(a[1]), abi.Datatype(a[2]), a[3], abi.IntsAt(a[4], true, "recvcounts"), abi.IntsAt(a[5], true, "displs"), abi.Datatype(a[6]), p7, Form{})
	}},
	282: {name: "MPI_Neighbor_allgatherv_init", on: onComm, object: 7, serve: func(l *Library, a *abi.Args) error {
		p7, err := l.lookupComm(abi.Comm(a[7]))
		if err != nil {
			return err
		}
		if err := l.ignoreHints(abi.Info(a[8])); err != nil {
			return err
		}
		if a[9] == 0 {
			return abi.Null("request")
		}
		return l.NeighborAllgatherv(a[0], int(a[1]), abi.Datatype(a[2]), a[3], abi.IntsAt(a[4], false, "recvcounts"), abi.IntsAt(a[5], false, "displs"), abi.Datatype(a[6]), p7, Form{request: abi.At[abi.Request](a[9]), persists: true})
	}},
	283: {name: "MPI_Neighbor_allgatherv_init_c", on: onComm, object: 7, serve: func(l *Library, a *abi.Args) error {
		p7, err := l.lookupComm(abi.Comm(a[7]))
		if err != nil {
			return err
		}
		if err := l.ignoreHints(abi.Info(a[8])); err != nil {
			return err
		}
		if a[9] == 0 {
			return abi.Null("request")
		}
		return l.NeighborAllgatherv(a[0], int(a[1]), abi.Datatype(a[2]), a[3], abi.IntsAt(a[4], true, "recvcounts"), abi.IntsAt(a[5], true, "displs"), abi.Datatype(a[6]), p7, Form{request: abi.At[abi.Request](a[9]), persists: true})
	}},
	284: {name: "MPI_Neighbor_alltoall", on: onComm, object: 6, serve: func(l *Library, a *abi.Args) error {
		p6, err := l.lookupComm(abi.Comm(a[6]))
		if err != nil {
			return err
		}
		return l.NeighborAlltoall(a[0], int(a[1]), abi.Datatype(a[2]), a[3], int(a[4]), abi.Datatype(a[5]), p6, Form{})
	}},
	285: {name: "MPI_Neighbor_alltoall_c", on: onComm, object: 6, serve: func(l *Library, a *abi.Args) error {
		p6, err := l.lookupComm(abi.Comm(a[6]))
		if err != nil {
			return err
		}
		return l.NeighborAlltoall(a[0], int(a[1]), abi.Datatype(a[2]), a[3], int(a[4]), abi.Datatype(a[5]), p6, Form{})
	}},
	286: {name: "MPI_Neighbor_alltoall_init", on: onComm, object: 6, serve: func(l *Library, a *abi.Args) error {
		p6, err := l.lookupComm(abi.Comm(a[6]))
		if err != nil {
			return err
		}
		if err := l.ignoreHints(abi.Info(a[7])); err != nil {
			return err
		}
		if a[8] == 0 {
			return abi.Null("request")
		}
		return l.NeighborAlltoall(a[0], int(a[1]), abi.Datatype(a[2]), a[3], int(a[4]), abi.Datatype(a[5]), p6, Form{request: abi.At[abi.Request](a[8]), persists: true})
	}},
	287: {name: "MPI_Neighbor_alltoall_init_c", on: onComm, object: 6, serve: func(l *Library, a *abi.Args) error {
		p6, err := l.lookupComm(abi.Comm(a[6]))
		if err != nil {
			return err
		}
		if err := l.ignoreHints(abi.Info(a[7])); err != nil {
			return err
		}
		if a[8] == 0 {
			return abi.Null("request")
		}
		return l.NeighborAlltoall(a[0], int(a[1]), abi.Datatype(a[2]), a[3], int(a[4]), abi.Datatype(a[5]), p6, Form{request: abi.At[abi.Request](a[8]), persists: true})
	}},
	288: {name: "MPI_Neighbor_alltoallv", on: onComm, object: 8, serve: func(l *Library, a *abi.Args) error {
		p8, err := l.lookupComm(abi.Comm(a[8]))
		if err != nil {
			return err
		}
		return l.NeighborAlltoallv(a[0], abi.IntsAt(a[1], false, "sendcounts"), abi.IntsAt(a[2], false, "sdispls"), abi.Datatype(a[3]), a[4], abi.IntsAt(a[5], false, "recvcounts"), abi.IntsAt(a[6], false, "rdispls"), abi.Datatype(a[7]), p8, Form{})
	}},
	289: {name: "MPI_Neighbor_alltoallv_c", on: onComm, object: 8, serve: func(l *Library, a *abi.Args) error {
		p8, err := l.lookupComm(abi.Comm(a[8]))
		if err != nil {
			return err
		}
		return l.NeighborAlltoallv(a[0], abi.IntsAt(a[1], true, "sendcounts"), abi.IntsAt(a[2], true, "sdispls"), abi.Datatype(a[3]), a[4], abi.IntsAt(a[5], true, "recvcounts"), abi.IntsAt(a[6], true, "rdispls"), abi.Datatype(a[7]), p8, Form{})
	}},
	290: {name: "MPI_Neighbor_alltoallv_init", on: onComm, object: 8, serve: func(l *Library, a *abi.Args) error {
		p8, err := l.lookupComm(abi.Comm(a[8]))
		if err != nil {
			return err
		}
		if err := l.ignoreHints(abi.Info(a[9])); err != nil {
			return err
		}
		if a[10] == 0 {
			return abi.Null("request")
		}
		return l.NeighborAlltoallv(a[0], abi.IntsAt(a[1], false, "sendcounts"), abi.IntsAt(a[2], false, "sdispls"), abi.Datatype(a[3]), a[4], abi.IntsAt(a[5], false, "recvcounts"), abi.IntsAt(a[6], false, "rdispls"), abi.Datatype(a[7]), p8, Form{request: abi.At[abi.Request](a[10]), persists: true})
	}},
	291: {name: "MPI_Neighbor_alltoallv_init_c", on: onComm, object: 8, serve: func(l *Library, a *abi.Args) error {
		p8, err := l.lookupComm(abi.Comm(a[8]))
		if err != nil {
			return err
		}
		if err := l.ignoreHints(abi.Info(a[9])); err != nil {
			return err
		}
		if a[10] == 0 {
			return abi.Null("request")
		}
		return l.NeighborAlltoallv(a[0], abi.IntsAt(a[1], true, "sendcounts"), abi.IntsAt(a[2], true, "sdispls"), abi.Datatype(a[3]), a[4], abi.IntsAt(a[5], true, "recvcounts"), abi.IntsAt(a[6], true, "rdispls"), abi.Datatype(a[7]), p8, Form{request: abi.At[abi.Request](a[10]), persists: true})
	}},
	292: {name: "MPI_Neighbor_alltoallw", on: onComm, object: 8, serve: func(l *Library, a *abi.Args) error {
		p8, err := l.lookupComm(abi.Comm(a[8]))
		if err != nil {
			return err
		}
		return l.NeighborAlltoallw(a[0], abi.IntsAt(a[1], false, "sendcounts"), abi.IntsAt(a[2], true, "sdispls"), abi.ArrayAt[abi.Datatype](a[3], "sendtypes"), a[4], abi.IntsAt(a[5], false, "recvcounts"), abi.IntsAt(a[6], true, "rdispls"), abi.ArrayAt[abi.Datatype](a[7], "recvtypes"), p8, Form{})
	}},
	293: {name: "MPI_Neighbor_alltoallw_c", on: onComm, object: 8, serve: func(l *Library, a *abi.Args) error {
		p8, err := l.lookupComm(abi.Comm(a[8]))
		if err != nil {
			return err
		}
		return l.NeighborAlltoallw(a[0], abi.IntsAt(a[1], true, "sendcounts"), abi.IntsAt(a[2], true, "sdispls"), abi.ArrayAt[abi.Datatype](a[3], "sendtypes"), a[4], abi.IntsAt(a[5], true, "recvcounts"), abi.IntsAt(a[6], true, "rdispls"), abi.ArrayAt[abi.Datatype](a[7], "recvtypes"), p8, Form{})
	}},
	294: {name: "MPI_Neighbor_alltoallw_init", on: onComm, object: 8, serve: func(l *Library, a *abi.Args) error {
		p8, err := l.lookupComm(abi.Comm(a[8]))
		if err != nil {
			return err
		}
		if err := l.ignoreHints(abi.Info(a[9])); err != nil {
			return err
		}
		if a[10] == 0 {
			return abi.Null("request")
		}
		return l.NeighborAlltoallw(a[0], abi.IntsAt(a[1], false, "sendcounts"), abi.IntsAt(a[2], true, "sdispls"), abi.ArrayAt[abi.Datatype](a[3], "sendtypes"), a[4], abi.IntsAt(a[5], false, "recvcounts"), abi.IntsAt(a[6], true, "rdispls"), abi.ArrayAt[abi.Datatype](a[7], "recvtypes"), p8, Form{request: abi.At[abi.Request](a[10]), persists: true})
	}},
	295: {name: "MPI_Neighbor_alltoallw_init_c", on: onComm, object: 8, serve: func(l *Library, a *abi.Args) error {
		p8, err := l.lookupComm(abi.Comm(a[8]))
		if err != nil {
			return err
		}
		if err := l.ignoreHints(abi.Info(a[9])); err != nil {
			return err
		}
		if a[10] == 0 {
			return abi.Null("request")
		}
		return l.NeighborAlltoallw(a[0], abi.IntsAt(a[1], true, "sendcounts"), abi.IntsAt(a[2], true, "sdispls"), abi.ArrayAt[abi.Datatype](a[3], "sendtypes"), a[4], abi.IntsAt(a[5], true, "recvcounts"), abi.IntsAt(a[6], true, "rdispls"), abi.ArrayAt[abi.Datatype](a[7], "recvtypes"), p8, Form{request: abi.At[abi.Request](a[10]), persists: true})
	}},
	296: {name: "MPI_Op_commutative", serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupOp(abi.Op(a[0]))
		if err != nil {
			return err
		}
		if a[1] == 0 {
			return abi.Null("commute")
		}
		return l.OpCommutative(p0, abi.IntAt(a[1], false))
	}},
	297: {name: "MPI_Op_create", serve: func(l *Library, a *abi.Args) error {
		if a[2] == 0 {
			return abi.Null("op")
		}
		return l.OpCreate(abi.Func{Addr: a[0], Large: false}, int(a[1]), abi.At[abi.Op](a[2]))
	}},
	298: {name: "MPI_Op_create_c", serve: func(l *Library, a *abi.Args) error {
		if a[2] == 0 {
			return abi.Null("op")
		}
		return l.OpCreate(abi.Func{Addr: a[0], Large: true}, int(a[1]), abi.At[abi.Op](a[2]))
	}},
	299: {name: "MPI_Op_free", serve: func(l *Library, a *abi.Args) error {
		if a[0] == 0 {
			return abi.Null("op")
		}
		return l.OpFree(abi.At[abi.Op](a[0]))
	}},
	300: {name: "MPI_Reduce", on: onComm, object: 6, serve: func(l *Library, a *abi.Args) error {
		p6, err := l.lookupComm(abi.Comm(a[6]))
		if err != nil {
			return err
		}
		return l.Reduce(a[0], a[1], int(a[2]), abi.Datatype(a[3]), abi.Op(a[4]), int(a[5]), p6, Form{})
	}},
	301: {name: "MPI_Reduce_c", on: onComm, object: 6, serve: func(l *Library, a *abi.Args) error {
		p6, err := l.lookupComm(abi.Comm(a[6]))
		if err != nil {
			return err
		}
		return l.Reduce(a[0], a[1], int(a[2]), abi.Datatype(a[3]), abi.Op(a[4]), int(a[5]), p6, Form{})
	}},
	302: {name: "MPI_Reduce_init", on: onComm, object: 6, serve: func(l *Library, a *abi.Args) error {
		p6, err := l.lookupComm(abi.Comm(a[6]))
		if err != nil {
			return err
		}
		if err := l.ignoreHints(abi.Info(a[7])); err != nil {
			return err
		}
		if a[8] == 0 {
			return abi.Null("request")
		}
		return l.Reduce(a[0], a[1], int(a[2]), abi.Datatype(a[3]), abi.Op(a[4]), int(a[5]), p6, Form{request: abi.At[abi.Request](a[8]), persists: true})
	}},
	303: {name: "MPI_Reduce_init_c", on: onComm, object: 6, serve: func(l *Library, a *abi.Args) error {
		p6, err := l.lookupComm(abi.Comm(a[6]))
		if err != nil {
			return err
		}
		if err := l.ignoreHints(abi.Info(a[7])); err != nil {
			return err
		}
		if a[8] == 0 {
			return abi.Null("request")
		}
		return l.Reduce(a[0], a[1], int(a[2]), abi.Datatype(a[3]), abi.Op(a[4]), int(a[5]), p6, Form{request: abi.At[abi.Request](a[8]), persists: true})
	}},
	304: {name: "MPI_Reduce_local", serve: func(l *Library, a *abi.Args) error {
		p3, err := l.lookupBufferType(abi.Datatype(a[3]), int(a[2]))
		if err != nil {
			return err
		}
		p4, err := l.lookupOp(abi.Op(a[4]))
		if err != nil {
			return err
		}
		return l.ReduceLocal(a[0], a[1], int(a[2]), p3, p4)
	}},
	305: {name: "MPI_Reduce_local_c", serve: func(l *Library, a *abi.Args) error {
		p3, err := l.lookupBufferType(abi.Datatype(a[3]), int(a[2]))
		if err != nil {
			return err
		}
		p4, err := l.lookupOp(abi.Op(a[4]))
		if err != nil {
			return err
		}
		return l.ReduceLocal(a[0], a[1], int(a[2]), p3, p4)
	}},
	306: {name: "MPI_Reduce_scatter", on: onComm, object: 5, serve: func(l *Library, a *abi.Args) error {
		p5, err := l.lookupComm(abi.Comm(a[5]))
		if err != nil {
			return err
		}
		p3, err := l.lookupDatatype(abi.Datatype(a[3]))
		if err != nil {
			return err
		}
		p4, err := l.lookupOp(abi.Op(a[4]))
		if err != nil {
			return err
		}
		return l.ReduceScatter(a[0], a[1], abi.IntsAt(a[2], false, "recvcounts"), p3, p4, p5, Form{})
	}},
	307: {name: "MPI_Reduce_scatter_c", on: onComm, object: 5, serve: func(l *Library, a *abi.Args) error {
		p5, err := l.lookupComm(abi.Comm(a[5]))
		if err != nil {
			return err
		}
		p3, err := l.lookupDatatype(abi.Datatype(a[3]))
		if err != nil {
			return err
		}
		p4, err := l.lookupOp(abi.Op(a[4]))
		if err != nil {
			return err
		}
		return l.ReduceScatter(a[0], a[1], abi.IntsAt(a[2], true, "recvcounts"), p3, p4, p5, Form{})
	}},
	308: {name: "MPI_Reduce_scatter_block", on: onComm, object: 5, serve: func(l *Library, a *abi.Args) error {
		p5, err := l.lookupComm(abi.Comm(a[5]))
		if err != nil {
			return err
		}
		p3, err := l.lookupBufferType(abi.Datatype(a[3]), int(a[2]))
		if err != nil {
			return err
		}
		p4, err := l.lookupOp(abi.Op(a[4]))
		if err != nil {
			return err
		}
		return l.ReduceScatterBlock(a[0], a[1], int(a[2]), p3, p4, p5, Form{})
	}},
	309: {name: "MPI_Reduce_scatter_block_c", on: onComm, object: 5, serve: func(l *Library, a *abi.Args) error {
		p5, err := l.lookupComm(abi.Comm(a[5]))
		if err != nil {
			return err
		}
		p3, err := l.lookupBufferType(abi.Datatype(a[3]), int(a[2]))
		if err != nil {
			return err
		}
		p4, err := l.lookupOp(abi.Op(a[4]))
		if err != nil {
			return err
		}
		return l.ReduceScatterBlock(a[0], a[1], int(a[2]), p3, p4, p5, Form{})
	}},
	310: {name: "MPI_Reduce_scatter_block_init", on: onComm, object: 5, serve: func(l *Library, a *abi.Args) error {
		p5, err := l.lookupComm(abi.Comm(a[5]))
		if err != nil {
			return err
		}
		p3, err := l.lookupBufferType(abi.Datatype(a[3]), int(a[2]))
		if err != nil {
			return err
		}
		p4, err := l.lookupOp(abi.Op(a[4]))
		if err != nil {
			return err
		}
		if err := l.ignoreHints(abi.Info(a[6])); err != nil {
			return err
		}
		if a[7] == 0 {
			return abi.Null("request")
		}
		return l.ReduceScatterBlock(a[0], a[1], int(a[2]), p3, p4, p5, Form{request: abi.At[abi.Request](a[7]), persists: true})
	}},
	311: {name: "MPI_Reduce_scatter_block_init_c", on: onComm, object: 5, serve: func(l *Library, a *abi.Args) error {
		p5, err := l.lookupComm(abi.Comm(a[5]))
		if err != nil {
			return err
		}
		p3, err := l.lookupBufferType(abi.Datatype(a[3]), int(a[2]))
		if err != nil {
			return err
		}
		p4, err := l.lookupOp(abi.Op(a[4]))
		if err != nil {
			return err
		}
		if err := l.ignoreHints(abi.Info(a[6])); err != nil {
			return err
		}
		if a[7] == 0 {
			return abi.Null("request")
		}
		return l.ReduceScatterBlock(a[0], a[1], int(a[2]), p3, p4, p5, Form{request: abi.At[abi.Request](a[7]), persists: true})
	}},
	312: {name: "MPI_Reduce_scatter_init", on: onComm, object: 5, serve: func(l *Library, a *abi.Args) error {
		p5, err := l.lookupComm(abi.Comm(a[5]))
		if err != nil {
			return err
		}
		p3, err := l.lookupDatatype(abi.Datatype(a[3]))
		if err != nil {
			return err
		}
		p4, err := l.lookupOp(abi.Op(a[4]))
		if err != nil {
			return err
		}
		if err := l.ignoreHints(abi.Info(a[6])); err != nil {
			return err
		}
		if a[7] == 0 {
			return abi.Null("request")
		}
		return l.ReduceScatter(a[0], a[1], abi.IntsAt(a[2], false, "recvcounts"), p3, p4, p5, Form{request: abi.At[abi.Request](a[7]), persists: true})
	}},
	313: {name: "MPI_Reduce_scatter_init_c", on: onComm, object: 5, serve: func(l *Library, a *abi.Args) error {
		p5, err := l.lookupComm(abi.Comm(a[5]))
		if err != nil {
			return err
		}
		p3, err := l.lookupDatatype(abi.Datatype(a[3]))
		if err != nil {
			return err
		}
		p4, err := l.lookupOp(abi.Op(a[4]))
		if err != nil {
			return err
		}
		if err := l.ignoreHints(abi.Info(a[6])); err != nil {
			return err
		}
		if a[7] == 0 {
			return abi.Null("request")
		}
		return l.ReduceScatter(a[0], a[1], abi.IntsAt(a[2], true, "recvcounts"), p3, p4, p5, Form{request: abi.At[abi.Request](a[7]), persists: true})
	}},
	314: {name: "MPI_Scan", on: onComm, object: 5, serve: func(l *Library, a *abi.Args) error {
		p5, err := l.lookupComm(abi.Comm(a[5]))
		if err != nil {
			return err
		}
		p3, err := l.lookupBufferType(abi.Datatype(a[3]), int(a[2]))
		if err != nil {
			return err
		}
		p4, err := l.lookupOp(abi.Op(a[4]))
		if err != nil {
			return err
		}
		return l.Scan(a[0], a[1], int(a[2]), p3, p4, p5, Form{})
	}},
	315: {name: "MPI_Scan_c", on: onComm, object: 5, serve: func(l *Library, a *abi.Args) error {
		p5, err := l.lookupComm(abi.Comm(a[5]))
		if err != nil {
			return err
		}
		p3, err := l.lookupBufferType(abi.Datatype(a[3]), int(a[2]))
		if err != nil {
			return err
		}
		p4, err := l.lookupOp(abi.Op(a[4]))
		if err != nil {
			return err
		}
		return l.Scan(a[0], a[1], int(a[2]), p3, p4, p5, Form{})
	}},
	316: {name: "MPI_Scan_init", on: onComm, object: 5, serve: func(l *Library, a *abi.Args) error {
		p5, err := l.lookupComm(abi.Comm(a[5]))
		if err != nil {
			return err
		}
		p3, err := l.lookupBufferType(abi.Datatype(a[3]), int(a[2]))
		if err != nil {
			return err
		}
		p4, err := l.lookupOp(abi.Op(a[4]))
		if err != nil {
			return err
		}
		if err := l.ignoreHints(abi.Info(a[6])); err != nil {
			return err
		}
		if a[7] == 0 {
			return abi.Null("request")
		}
		return l.Scan(a[0], a[1], int(a[2]), p3, p4, p5, Form{request: abi.At[abi.Request](a[7]), persists: true})
	}},
	317: {name: "MPI_Scan_init_c", on: onComm, object: 5, serve: func(l *Library, a *abi.Args) error {
		p5, err := l.lookupComm(abi.Comm(a[5]))
		if err != nil {
			return err
		}
		p3, err := l.lookupBufferType(abi.Datatype(a[3]), int(a[2]))
		if err != nil {
			return err
		}
		p4, err := l.lookupOp(abi.Op(a[4]))
		if err != nil {
			return err
		}
		if err := l.ignoreHints(abi.Info(a[6])); err != nil {
			return err
		}
		if a[7] == 0 {
			return abi.Null("request")
		}
		return l.Scan(a[0], a[1], int(a[2]), p3, p4, p5, Form{request: abi.At[abi.Request](a[7]), persists: true})
	}},
	318: {name: "MPI_Scatter", on: onComm, object: 7, serve: func(l *Library, a *abi.Args) error {
		p7, err := l.lookupComm(abi.Comm(a[7]))
		if err != nil {
			return err
		}
		return l.Scatter(a[0], int(a[1]), abi.Datatype(a[2]), a[3], int(a[4]), abi.Datatype(a[5]), int(a[6]), p7, Form{})
	}},
	319: {name: "MPI_Scatter_c", on: onComm, object: 7, serve: func(l *Library, a *abi.Args) error {
		p7, err := l.lookupComm(abi.Comm(a[7]))
		if err != nil {
			return err
		}
		return l.Scatter(a[0], int(a[1]), abi.Datatype(a[2]), a[3], int(a[4]), abi.Datatype(a[5]), int(a[6]), p7, Form{})
	}},
	320: {name: "MPI_Scatter_init", on: onComm, object: 7, serve: func(l *Library, a *abi.Args) error {
		p7, err := l.lookupComm(abi.Comm(a[7]))
		if err != nil {
			return err
		}
		if err := l.ignoreHints(abi.Info(a[8])); err != nil {
			return err
		}
		if a[9] == 0 {
			return abi.Null("request")
		}
		return l.Scatter(a[0], int(a[1]), abi.Datatype(a[2]), a[3], int(a[4]), abi.Datatype(a[5]), int(a[6]), p7, Form{request: abi.At[abi.Request](a[9]), persists: true})
	}},
	321: {name: "MPI_Scatter_init_c", on: onComm, object: 7, serve: func(l *Library, a *abi.Args) error {
		p7, err := l.lookupComm(abi.Comm(a[7]))
		if err != nil {
			return err
		}
		if err := l.ignoreHints(abi.Info(a[8])); err != nil {
			return err
		}
		if a[9] == 0 {
			return abi.Null("request")
		}
		return l.Scatter(a[0], int(a[1]), abi.Datatype(a[2]), a[3], int(a[4]), abi.Datatype(a[5]), int(a[6]), p7, Form{request: abi.At[abi.Request](a[9]), persists: true})
	}},
	322: {name: "MPI_Scatterv", on: onComm, object: 8, serve: func(l *Library, a *abi.Args) error {
		p8, err := l.lookupComm(abi.Comm(a[8]))
		if err != nil {
			return err
		}
		return l.Scatterv(a[0], abi.IntsAt(a[1], false, "sendcounts"), abi.IntsAt(a[2], false, "displs"), abi.Datatype(a[3]), a[4], int(a[5]), abi.Datatype(a[6]), int(a[7]), p8, Form{})
	}},
	323: {name: "MPI_Scatterv_c", on: onComm, object: 8, serve: func(l *Library, a *abi.Args) error {
		p8, err := l.lookupComm(abi.Comm(a[8]))
		if err != nil {
			return err
		}
		return l.Scatterv(a[0], abi.IntsAt(a[1], true, "sendcounts"), abi.IntsAt(a[2], true, "displs"), abi.Datatype(a[3]), a[4], int(a[5]), abi.Datatype(a[6]), int(a[7]), p8, Form{})
	}},
	324: {name: "MPI_Scatterv_init", on: onComm, object: 8, serve: func(l *Library, a *abi.Args) error {
		p8, err := l.lookupComm(abi.Comm(a[8]))
		if err != nil {
			return err
		}
		if err := l.ignoreHints(abi.Info(a[9])); err != nil {
			return err
		}
		if a[10] == 0 {
			return abi.Null("request")
		}
		return l.Scatterv(a[0], abi.IntsAt(a[1], false, "sendcounts"), abi.IntsAt(a[2], false, "displs"), abi.Datatype(a[3]), a[4], int(a[5]), abi.Datatype(a[6]), int(a[7]), p8, Form{request: abi.At[abi.Request](a[10]), persists: true})
	}},
	325: {name: "MPI_Scatterv_init_c", on: onComm, object: 8, serve: func(l *Library, a *abi.Args) error {
		p8, err := l.lookupComm(abi.Comm(a[8]))
		if err != nil {
			return err
		}
		if err := l.ignoreHints(abi.Info(a[9])); err != nil {
			return err
		}
		if a[10] == 0 {
			return abi.Null("request")
		}
		return l.Scatterv(a[0], abi.IntsAt(a[1], true, "sendcounts"), abi.IntsAt(a[2], true, "displs"), abi.Datatype(a[3]), a[4], int(a[5]), abi.Datatype(a[6]), int(a[7]), p8, Form{request: abi.At[abi.Request](a[10]), persists: true})
	}},
	326: {name: "MPI_Comm_compare", on: onComm, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupComm(abi.Comm(a[0]))
		if err != nil {
			return err
		}
		p1, err := l.lookupComm(abi.Comm(a[1]))
		if err != nil {
			return err
		}
		if a[2] == 0 {
			return abi.Null("result")
		}
		return l.CommCompare(p0, p1, abi.IntAt(a[2], false))
	}},
	327: {name: "MPI_Comm_create", on: onComm, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupComm(abi.Comm(a[0]))
		if err != nil {
			return err
		}
		if a[2] == 0 {
			return abi.Null("newcomm")
		}
		return l.CommCreate(p0, abi.Group(a[1]), abi.At[abi.Comm](a[2]))
	}},
	328: {name: "MPI_Comm_create_from_group", serve: func(l *Library, a *abi.Args) error {
		p1, err := abi.TextAt(a[1], "stringtag").Read()
		if err != nil {
			return err
		}
		p3, err := l.lookupErrhandler(abi.Errhandler(a[3]))
		if err != nil {
			return err
		}
		if a[4] == 0 {
			return abi.Null("newcomm")
		}
		return l.CommCreateFromGroup(abi.Group(a[0]), p1, abi.Info(a[2]), p3, abi.At[abi.Comm](a[4]))
	}},
	329: {name: "MPI_Comm_create_group", on: onComm, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupComm(abi.Comm(a[0]))
		if err != nil {
			return err
		}
		p1, err := l.lookupGroup(abi.Group(a[1]))
		if err != nil {
			return err
		}
		if a[3] == 0 {
			return abi.Null("newcomm")
		}
		return l.CommCreateGroup(p0, p1, int(a[2]), abi.At[abi.Comm](a[3]))
	}},
	330: {name: "MPI_Comm_disconnect", on: onCommPointer, serve: func(l *Library, a *abi.Args) error {
		if a[0] == 0 {
			return abi.Null("comm")
		}
		return l.CommDisconnect(abi.At[abi.Comm](a[0]))
	}},
	331: {name: "MPI_Comm_dup", on: onComm, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupComm(abi.Comm(a[0]))
		if err != nil {
			return err
		}
		if a[1] == 0 {
			return abi.Null("newcomm")
		}
		return l.CommDup(p0, abi.At[abi.Comm](a[1]))
	}},
	332: {name: "MPI_Comm_dup_with_info", on: onComm, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupComm(abi.Comm(a[0]))
		if err != nil {
			return err
		}
		if a[2] == 0 {
			return abi.Null("newcomm")
		}
		return l.CommDupWithInfo(p0, abi.Info(a[1]), abi.At[abi.Comm](a[2]))
	}},
	333: {name: "MPI_Comm_free", on: onCommPointer, serve: func(l *Library, a *abi.Args) error {
		if a[0] == 0 {
			return abi.Null("comm")
		}
		return l.CommFree(abi.At[abi.Comm](a[0]))
	}},
	334: {name: "MPI_Comm_get_info", on: onComm, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupComm(abi.Comm(a[0]))
		if err != nil {
			return err
		}
		if a[1] == 0 {
			return abi.Null("info_used")
		}
		return l.CommGetInfo(p0, abi.At[abi.Info](a[1]))
	}},
	335: {name: "MPI_Comm_get_name", on: onComm, object: 0, serve: func(l *Library, a *abi.Args) error {
		if a[2] == 0 {
			return abi.Null("resultlen")
		}
		return l.CommGetName(abi.Comm(a[0]), abi.TextAt(a[1], "comm_name"), abi.IntAt(a[2], false))
	}},
	336: {name: "MPI_Comm_get_parent", serve: func(l *Library, a *abi.Args) error {
		if a[0] == 0 {
			return abi.Null("parent")
		}
		return l.CommGetParent(abi.At[abi.Comm](a[0]))
	}},
	337: {name: "MPI_Comm_group", on: onComm, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupComm(abi.Comm(a[0]))
		if err != nil {
			return err
		}
		if a[1] == 0 {
			return abi.Null("group")
		}
		return l.CommGroup(p0, abi.At[abi.Group](a[1]))
	}},
	338: {name: "MPI_Comm_idup", on: onComm, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupComm(abi.Comm(a[0]))
		if err != nil {
			return err
		}
		if a[1] == 0 {
			return abi.Null("newcomm")
		}
		if a[2] == 0 {
			return abi.Null("request")
		}
		return l.CommIdup(p0, abi.At[abi.Comm](a[1]), abi.At[abi.Request](a[2]))
	}},
	339: {name: "MPI_Comm_idup_with_info", on: onComm, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupComm(abi.Comm(a[0]))
		if err != nil {
			return err
		}
		if a[2] == 0 {
			return abi.Null("newcomm")
		}
		if a[3] == 0 {
			return abi.Null("request")
		}
		return l.CommIdupWithInfo(p0, abi.Info(a[1]), abi.At[abi.Comm](a[2]), abi.At[abi.Request](a[3]))
	}},
	340: {name: "MPI_Comm_rank", on: onComm, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupComm(abi.Comm(a[0]))
		if err != nil {
			return err
		}
		if a[1] == 0 {
			return abi.Null("rank")
		}
		return l.CommRank(p0, abi.IntAt(a[1], false))
	}},
	341: {name: "MPI_Comm_remote_group", on: onComm, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupComm(abi.Comm(a[0]))
		if err != nil {
			return err
		}
		if a[1] == 0 {
			return abi.Null("group")
		}
		return l.CommRemoteGroup(p0, abi.At[abi.Group](a[1]))
	}},
	342: {name: "MPI_Comm_remote_size", on: onComm, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupComm(abi.Comm(a[0]))
		if err != nil {
			return err
		}
		if a[1] == 0 {
			return abi.Null("size")
		}
		return l.CommRemoteSize(p0, abi.IntAt(a[1], false))
	}},
	343: {name: "MPI_Comm_set_info", on: onComm, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupComm(abi.Comm(a[0]))
		if err != nil {
			return err
		}
		return l.CommSetInfo(p0, abi.Info(a[1]))
	}},
	344: {name: "MPI_Comm_set_name", on: onComm, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupComm(abi.Comm(a[0]))
		if err != nil {
			return err
		}
		p1, err := abi.TextAt(a[1], "comm_name").Read()
		if err != nil {
			return err
		}
		return l.CommSetName(p0, p1)
	}},
	345: {name: "MPI_Comm_size", on: onComm, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupComm(abi.Comm(a[0]))
		if err != nil {
			return err
		}
		if a[1] == 0 {
			return abi.Null("size")
		}
		return l.CommSize(p0, abi.IntAt(a[1], false))
	}},
	346: {name: "MPI_Comm_split", on: onComm, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupComm(abi.Comm(a[0]))
		if err != nil {
			return err
		}
		if a[3] == 0 {
			return abi.Null("newcomm")
		}
		return l.CommSplit(p0, int(a[1]), int(a[2]), abi.At[abi.Comm](a[3]))
	}},
	347: {name: "MPI_Comm_split_type", on: onComm, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupComm(abi.Comm(a[0]))
		if err != nil {
			return err
		}
		if a[4] == 0 {
			return abi.Null("newcomm")
		}
		return l.CommSplitType(p0, int(a[1]), int(a[2]), abi.Info(a[3]), abi.At[abi.Comm](a[4]))
	}},
	348: {name: "MPI_Comm_test_inter", on: onComm, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupComm(abi.Comm(a[0]))
		if err != nil {
			return err
		}
		if a[1] == 0 {
			return abi.Null("flag")
		}
		return l.CommTestInter(p0, abi.IntAt(a[1], false))
	}},
	349: {name: "MPI_Group_compare", serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupGroup(abi.Group(a[0]))
		if err != nil {
			return err
		}
		p1, err := l.lookupGroup(abi.Group(a[1]))
		if err != nil {
			return err
		}
		if a[2] == 0 {
			return abi.Null("result")
		}
		return l.GroupCompare(p0, p1, abi.IntAt(a[2], false))
	}},
	350: {name: "MPI_Group_difference", serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupGroup(abi.Group(a[0]))
		if err != nil {
			return err
		}
		p1, err := l.lookupGroup(abi.Group(a[1]))
		if err != nil {
			return err
		}
		if a[2] == 0 {
			return abi.Null("newgroup")
		}
		return l.GroupDifference(p0, p1, abi.At[abi.Group](a[2]))
	}},
	351: {name: "MPI_Group_excl", serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupGroup(abi.Group(a[0]))
		if err != nil {
			return err
		}
		if a[3] == 0 {
			return abi.Null("newgroup")
		}
		return l.GroupExcl(p0, int(a[1]), abi.IntsAt(a[2], false, "ranks"), abi.At[abi.Group](a[3]))
	}},
	352: {name: "MPI_Group_free", serve: func(l *Library, a *abi.Args) error {
		if a[0] == 0 {
			return abi.Null("group")
		}
		return l.GroupFree(abi.At[abi.Group](a[0]))
	}},
	353: {name: "MPI_Group_incl", serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupGroup(abi.Group(a[0]))
		if err != nil {
			return err
		}
		if a[3] == 0 {
			return abi.Null("newgroup")
		}
		return l.GroupIncl(p0, int(a[1]), abi.IntsAt(a[2], false, "ranks"), abi.At[abi.Group](a[3]))
	}},
	354: {name: "MPI_Group_intersection", serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupGroup(abi.Group(a[0]))
		if err != nil {
			return err
		}
		p1, err := l.lookupGroup(abi.Group(a[1]))
		if err != nil {
			return err
		}
		if a[2] == 0 {
			return abi.Null("newgroup")
		}
		return l.GroupIntersection(p0, p1, abi.At[abi.Group](a[2]))
	}},
	355: {name: "MPI_Group_range_excl", serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupGroup(abi.Group(a[0]))
		if err != nil {
			return err
		}
		if a[3] == 0 {
			return abi.Null("newgroup")
		}
		return l.GroupRangeExcl(p0, int(a[1]), abi.IntsAt(a[2], false, "ranges"), abi.At[abi.Group](a[3]))
	}},
	356: {name: "MPI_Group_range_incl", serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupGroup(abi.Group(a[0]))
		if err != nil {
			return err
		}
		if a[3] == 0 {
			return abi.Null("newgroup")
		}
		return l.GroupRangeIncl(p0, int(a[1]), abi.IntsAt(a[2], false, "ranges"), abi.At[abi.Group](a[3]))
	}},
	357: {name: "MPI_Group_rank", serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupGroup(abi.Group(a[0]))
		if err != nil {
			return err
		}
		if a[1] == 0 {
			return abi.Null("rank")
		}
		return l.GroupRank(p0, abi.IntAt(a[1], false))
	}},
	358: {name: "MPI_Group_size", serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupGroup(abi.Group(a[0]))
		if err != nil {
			return err
		}
		if a[1] == 0 {
			return abi.Null("size")
		}
		return l.GroupSize(p0, abi.IntAt(a[1], false))
	}},
	359: {name: "MPI_Group_translate_ranks", serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupGroup(abi.Group(a[0]))
		if err != nil {
			return err
		}
		p3, err := l.lookupGroup(abi.Group(a[3]))
		if err != nil {
			return err
		}
		return l.GroupTranslateRanks(p0, int(a[1]), abi.IntsAt(a[2], false, "ranks1"), p3, abi.IntsAt(a[4], false, "ranks2"))
	}},
	360: {name: "MPI_Group_union", serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupGroup(abi.Group(a[0]))
		if err != nil {
			return err
		}
		p1, err := l.lookupGroup(abi.Group(a[1]))
		if err != nil {
			return err
		}
		if a[2] == 0 {
			return abi.Null("newgroup")
		}
		return l.GroupUnion(p0, p1, abi.At[abi.Group](a[2]))
	}},
	361: {name: "MPI_Intercomm_create", on: onComm, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupComm(abi.Comm(a[0]))
		if err != nil {
			return err
		}
		if a[5] == 0 {
			return abi.Null("newintercomm")
		}
		return l.IntercommCreate(p0, int(a[1]), abi.Comm(a[2]), int(a[3]), int(a[4]), abi.At[abi.Comm](a[5]))
	}},
	362: {name: "MPI_Intercomm_create_from_groups", serve: func(l *Library, a *abi.Args) error {
		p4, err := abi.TextAt(a[4], "stringtag").Read()
		if err != nil {
			return err
		}
		p6, err := l.lookupErrhandler(abi.Errhandler(a[6]))
		if err != nil {
			return err
		}
		if a[7] == 0 {
			return abi.Null("newintercomm")
		}
		return l.IntercommCreateFromGroups(abi.Group(a[0]), int(a[1]), abi.Group(a[2]), int(a[3]), p4, abi.Info(a[5]), p6, abi.At[abi.Comm](a[7]))
	}},
	363: {name: "MPI_Intercomm_merge", on: onComm, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupComm(abi.Comm(a[0]))
		if err != nil {
			return err
		}
		if a[2] == 0 {
			return abi.Null("newintracomm")
		}
		return l.IntercommMerge(p0, int(a[1]), abi.At[abi.Comm](a[2]))
	}},
	364: {name: "MPI_Cart_coords", on: onComm, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupComm(abi.Comm(a[0]))
		if err != nil {
			return err
		}
		return l.CartCoords(p0, int(a[1]), int(a[2]), abi.IntsAt(a[3], false, "coords"))
	}},
	365: {name: "MPI_Cart_create", on: onComm, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupComm(abi.Comm(a[0]))
		if err != nil {
			return err
		}
		if a[5] == 0 {
			return abi.Null("comm_cart")
		}
		return l.CartCreate(p0, int(a[1]), abi.IntsAt(a[2], false, "dims"), abi.IntsAt(a[3], false, "periods"), int(a[4]), abi.At[abi.Comm](a[5]))
	}},
	366: {name: "MPI_Cart_get", on: onComm, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupComm(abi.Comm(a[0]))
		if err != nil {
			return err
		}
		return l.CartGet(p0, int(a[1]), abi.IntsAt(a[2], false, "dims"), abi.IntsAt(a[3], false, "periods"), abi.IntsAt(a[4], false, "coords"))
	}},
	367: {name: "MPI_Cart_map", on: onComm, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupComm(abi.Comm(a[0]))
		if err != nil {
			return err
		}
		if a[4] == 0 {
			return abi.Null("newrank")
		}
		return l.CartMap(p0, int(a[1]), abi.IntsAt(a[2], false, "dims"), abi.IntsAt(a[3], false, "periods"), abi.IntAt(a[4], false))
	}},
	368: {name: "MPI_Cart_rank", on: onComm, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupComm(abi.Comm(a[0]))
		if err != nil {
			return err
		}
		if a[2] == 0 {
			return abi.Null("rank")
		}
		return l.CartRank(p0, abi.IntsAt(a[1], false, "coords"), abi.IntAt(a[2], false))
	}},
	369: {name: "MPI_Cart_shift", on: onComm, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupComm(abi.Comm(a[0]))
		if err != nil {
			return err
		}
		if a[3] == 0 {
			return abi.Null("rank_source")
		}
		if a[4] == 0 {
			return abi.Null("rank_dest")
		}
		return l.CartShift(p0, int(a[1]), int(a[2]), abi.IntAt(a[3], false), abi.IntAt(a[4], false))
	}},
	370: {name: "MPI_Cart_sub", on: onComm, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupComm(abi.Comm(a[0]))
		if err != nil {
			return err
		}
		if a[2] == 0 {
			return abi.Null("newcomm")
		}
		return l.CartSub(p0, abi.IntsAt(a[1], false, "remain_dims"), abi.At[abi.Comm](a[2]))
	}},
	371: {name: "MPI_Cartdim_get", on: onComm, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupComm(abi.Comm(a[0]))
		if err != nil {
			return err
		}
		if a[1] == 0 {
			return abi.Null("ndims")
		}
		return l.CartdimGet(p0, abi.IntAt(a[1], false))
	}},
	372: {name: "MPI_Dims_create", serve: func(l *Library, a *abi.Args) error {
		return l.DimsCreate(int(a[0]), int(a[1]), abi.IntsAt(a[2], false, "dims"))
	}},
	373: {name: "MPI_Dist_graph_create", on: onComm, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupComm(abi.Comm(a[0]))
		if err != nil {
			return err
		}
		if a[8] == 0 {
			return abi.Null("comm_dist_graph")
		}
		return l.DistGraphCreate(p0, int(a[1]), abi.IntsAt(a[2], false, "sources"), abi.IntsAt(a[3], false, "degrees"), abi.IntsAt(a[4], false, "destinations"), abi.IntsAt(a[5], false, "weights"), abi.Info(a[6]), int(a[7]), abi.At[abi.Comm](a[8]))
	}},
	374: {name: "MPI_Dist_graph_create_adjacent", on: onComm, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupComm(abi.Comm(a[0]))
		if err != nil {
			return err
		}
		if a[9] == 0 {
			return abi.Null("comm_dist_graph")
		}
		return l.DistGraphCreateAdjacent(p0, int(a[1]), abi.IntsAt(a[2], false, "sources"), abi.IntsAt(a[3], false, "sourceweights"), int(a[4]), abi.IntsAt(a[5], false, "destinations"), abi.IntsAt(a[6], false, "destweights"), abi.Info(a[7]), int(a[8]), abi.At[abi.Comm](a[9]))
	}},
	375: {name: "MPI_Dist_graph_neighbors", on: onComm, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupComm(abi.Comm(a[0]))
		if err != nil {
			return err
		}
		return l.DistGraphNeighbors(p0, int(a[1]), abi.IntsAt(a[2], false, "sources"), abi.IntsAt(a[3], false, "sourceweights"), int(a[4]), abi.IntsAt(a[5], false, "destinations"), abi.IntsAt(a[6], false, "destweights"))
	}},
	376: {name: "MPI_Dist_graph_neighbors_count", on: onComm, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupComm(abi.Comm(a[0]))
		if err != nil {
			return err
		}
		if a[1] == 0 {
			return abi.Null("indegree")
		}
		if a[2] == 0 {
			return abi.Null("outdegree")
		}
		if a[3] == 0 {
			return abi.Null("weighted")
		}
		return l.DistGraphNeighborsCount(p0, abi.IntAt(a[1], false), abi.IntAt(a[2], false), abi.IntAt(a[3], false))
	}},
	377: {name: "MPI_Graph_create", on: onComm, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupComm(abi.Comm(a[0]))
		if err != nil {
			return err
		}
		if a[5] == 0 {
			return abi.Null("comm_graph")
		}
		return l.GraphCreate(p0, int(a[1]), abi.IntsAt(a[2], false, "indx"), abi.IntsAt(a[3], false, "edges"), int(a[4]), abi.At[abi.Comm](a[5]))
	}},
	378: {name: "MPI_Graph_get", on: onComm, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupComm(abi.Comm(a[0]))
		if err != nil {
			return err
		}
		return l.GraphGet(p0, int(a[1]), int(a[2]), abi.IntsAt(a[3], false, "indx"), abi.IntsAt(a[4], false, "edges"))
	}},
	379: {name: "MPI_Graph_map", on: onComm, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupComm(abi.Comm(a[0]))
		if err != nil {
			return err
		}
		if a[4] == 0 {
			return abi.Null("newrank")
		}
		return l.GraphMap(p0, int(a[1]), abi.IntsAt(a[2], false, "indx"), abi.IntsAt(a[3], false, "edges"), abi.IntAt(a[4], false))
	}},
	380: {name: "MPI_Graph_neighbors", on: onComm, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupComm(abi.Comm(a[0]))
		if err != nil {
			return err
		}
		return l.GraphNeighbors(p0, int(a[1]), int(a[2]), abi.IntsAt(a[3], false, "neighbors"))
	}},
	381: {name: "MPI_Graph_neighbors_count", on: onComm, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupComm(abi.Comm(a[0]))
		if err != nil {
			return err
		}
		if a[2] == 0 {
			return abi.Null("nneighbors")
		}
		return l.GraphNeighborsCount(p0, int(a[1]), abi.IntAt(a[2], false))
	}},
	382: {name: "MPI_Graphdims_get", on: onComm, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupComm(abi.Comm(a[0]))
		if err != nil {
			return err
		}
		if a[1] == 0 {
			return abi.Null("nnodes")
		}
		if a[2] == 0 {
			return abi.Null("nedges")
		}
		return l.GraphdimsGet(p0, abi.IntAt(a[1], false), abi.IntAt(a[2], false))
	}},
	383: {name: "MPI_Topo_test", on: onComm, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupComm(abi.Comm(a[0]))
		if err != nil {
			return err
		}
		if a[1] == 0 {
			return abi.Null("status")
		}
		return l.TopoTest(p0, abi.IntAt(a[1], false))
	}},
	384: {name: "MPI_Attr_delete", on: onComm, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupComm(abi.Comm(a[0]))
		if err != nil {
			return err
		}
		return l.CommDeleteAttr(p0, int(a[1]))
	}},
	385: {name: "MPI_Attr_get", on: onComm, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupComm(abi.Comm(a[0]))
		if err != nil {
			return err
		}
		if a[3] == 0 {
			return abi.Null("flag")
		}
		return l.CommGetAttr(p0, int(a[1]), a[2], abi.IntAt(a[3], false))
	}},
	386: {name: "MPI_Attr_put", on: onComm, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupComm(abi.Comm(a[0]))
		if err != nil {
			return err
		}
		return l.CommSetAttr(p0, int(a[1]), a[2])
	}},
	387: {name: "MPI_Comm_create_keyval", serve: func(l *Library, a *abi.Args) error {
		if a[2] == 0 {
			return abi.Null("comm_keyval")
		}
		return l.CommCreateKeyval(abi.Func{Addr: a[0], Large: false}, abi.Func{Addr: a[1], Large: false}, abi.IntAt(a[2], false), a[3])
	}},
	388: {name: "MPI_Comm_delete_attr", on: onComm, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupComm(abi.Comm(a[0]))
		if err != nil {
			return err
		}
		return l.CommDeleteAttr(p0, int(a[1]))
	}},
	389: {name: "MPI_Comm_free_keyval", serve: func(l *Library, a *abi.Args) error {
		if a[0] == 0 {
			return abi.Null("comm_keyval")
		}
		return l.CommFreeKeyval(abi.IntAt(a[0], false))
	}},
	390: {name: "MPI_Comm_get_attr", on: onComm, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupComm(abi.Comm(a[0]))
		if err != nil {
			return err
		}
		if a[3] == 0 {
			return abi.Null("flag")
		}
		return l.CommGetAttr(p0, int(a[1]), a[2], abi.IntAt(a[3], false))
	}},
	391: {name: "MPI_Comm_set_attr", on: onComm, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupComm(abi.Comm(a[0]))
		if err != nil {
			return err
		}
		return l.CommSetAttr(p0, int(a[1]), a[2])
	}},
	392: {name: "MPI_Keyval_create", serve: func(l *Library, a *abi.Args) error {
		if a[2] == 0 {
			return abi.Null("keyval")
		}
		return l.CommCreateKeyval(abi.Func{Addr: a[0], Large: false}, abi.Func{Addr: a[1], Large: false}, abi.IntAt(a[2], false), a[3])
	}},
	393: {name: "MPI_Keyval_free", serve: func(l *Library, a *abi.Args) error {
		if a[0] == 0 {
			return abi.Null("keyval")
		}
		return l.CommFreeKeyval(abi.IntAt(a[0], false))
	}},
	394: {name: "MPI_Type_create_keyval", serve: func(l *Library, a *abi.Args) error {
		if a[2] == 0 {
			return abi.Null("type_keyval")
		}
		return l.TypeCreateKeyval(abi.Func{Addr: a[0], Large: false}, abi.Func{Addr: a[1], Large: false}, abi.IntAt(a[2], false), a[3])
	}},
	395: {name: "MPI_Type_delete_attr", serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupDatatype(abi.Datatype(a[0]))
		if err != nil {
			return err
		}
		return l.TypeDeleteAttr(p0, int(a[1]))
	}},
	396: {name: "MPI_Type_free_keyval", serve: func(l *Library, a *abi.Args) error {
		if a[0] == 0 {
			return abi.Null("type_keyval")
		}
		return l.TypeFreeKeyval(abi.IntAt(a[0], false))
	}},
	397: {name: "MPI_Type_get_attr", serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupDatatype(abi.Datatype(a[0]))
		if err != nil {
			return err
		}
		if a[3] == 0 {
			return abi.Null("flag")
		}
		return l.TypeGetAttr(p0, int(a[1]), a[2], abi.IntAt(a[3], false))
	}},
	398: {name: "MPI_Type_set_attr", serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupDatatype(abi.Datatype(a[0]))
		if err != nil {
			return err
		}
		return l.TypeSetAttr(p0, int(a[1]), a[2])
	}},
	399: {name: "MPI_Win_create_keyval", serve: func(l *Library, a *abi.Args) error {
		if a[2] == 0 {
			return abi.Null("win_keyval")
		}
		return l.WinCreateKeyval(abi.Func{Addr: a[0], Large: false}, abi.Func{Addr: a[1], Large: false}, abi.IntAt(a[2], false), a[3])
	}},
	400: {name: "MPI_Win_delete_attr", on: onWin, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupWin(abi.Win(a[0]))
		if err != nil {
			return err
		}
		return l.WinDeleteAttr(p0, int(a[1]))
	}},
	401: {name: "MPI_Win_free_keyval", serve: func(l *Library, a *abi.Args) error {
		if a[0] == 0 {
			return abi.Null("win_keyval")
		}
		return l.WinFreeKeyval(abi.IntAt(a[0], false))
	}},
	402: {name: "MPI_Win_get_attr", on: onWin, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupWin(abi.Win(a[0]))
		if err != nil {
			return err
		}
		if a[3] == 0 {
			return abi.Null("flag")
		}
		return l.WinGetAttr(p0, int(a[1]), a[2], abi.IntAt(a[3], false))
	}},
	403: {name: "MPI_Win_set_attr", on: onWin, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupWin(abi.Win(a[0]))
		if err != nil {
			return err
		}
		return l.WinSetAttr(p0, int(a[1]), a[2])
	}},
	404: {name: "MPI_Info_create", anytime: true, serve: func(l *Library, a *abi.Args) error {
		if a[0] == 0 {
			return abi.Null("info")
		}
		return l.InfoCreate(abi.At[abi.Info](a[0]))
	}},
	405: {name: "MPI_Info_create_env", anytime: true, serve: func(l *Library, a *abi.Args) error {
		if a[2] == 0 {
			return abi.Null("info")
		}
		return l.InfoCreateEnv(int(a[0]), a[1], abi.At[abi.Info](a[2]))
	}},
	406: {name: "MPI_Info_delete", anytime: true, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupInfo(abi.Info(a[0]))
		if err != nil {
			return err
		}
		p1, err := abi.TextAt(a[1], "key").Read()
		if err != nil {
			return err
		}
		return l.InfoDelete(p0, p1)
	}},
	407: {name: "MPI_Info_dup", anytime: true, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupInfo(abi.Info(a[0]))
		if err != nil {
			return err
		}
		if a[1] == 0 {
			return abi.Null("newinfo")
		}
		return l.InfoDup(p0, abi.At[abi.Info](a[1]))
	}},
	408: {name: "MPI_Info_free", anytime: true, serve: func(l *Library, a *abi.Args) error {
		if a[0] == 0 {
			return abi.Null("info")
		}
		return l.InfoFree(abi.At[abi.Info](a[0]))
	}},
	409: {name: "MPI_Info_get", anytime: true, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupInfo(abi.Info(a[0]))
		if err != nil {
			return err
		}
		p1, err := abi.TextAt(a[1], "key").Read()
		if err != nil {
			return err
		}
		if a[4] == 0 {
			return abi.Null("flag")
		}
		return l.InfoGet(p0, p1, int(a[2]), abi.TextAt(a[3], "value"), abi.IntAt(a[4], false))
	}},
	410: {name: "MPI_Info_get_nkeys", anytime: true, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupInfo(abi.Info(a[0]))
		if err != nil {
			return err
		}
		if a[1] == 0 {
			return abi.Null("nkeys")
		}
		return l.InfoGetNkeys(p0, abi.IntAt(a[1], false))
	}},
	411: {name: "MPI_Info_get_nthkey", anytime: true, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupInfo(abi.Info(a[0]))
		if err != nil {
			return err
		}
		return l.InfoGetNthkey(p0, int(a[1]), abi.TextAt(a[2], "key"))
	}},
	412: {name: "MPI_Info_get_string", anytime: true, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupInfo(abi.Info(a[0]))
		if err != nil {
			return err
		}
		p1, err := abi.TextAt(a[1], "key").Read()
		if err != nil {
			return err
		}
		if a[2] == 0 {
			return abi.Null("buflen")
		}
		if a[4] == 0 {
			return abi.Null("flag")
		}
		return l.InfoGetString(p0, p1, abi.IntAt(a[2], false), abi.TextAt(a[3], "value"), abi.IntAt(a[4], false))
	}},
	413: {name: "MPI_Info_get_valuelen", anytime: true, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupInfo(abi.Info(a[0]))
		if err != nil {
			return err
		}
		p1, err := abi.TextAt(a[1], "key").Read()
		if err != nil {
			return err
		}
		if a[2] == 0 {
			return abi.Null("valuelen")
		}
		if a[3] == 0 {
			return abi.Null("flag")
		}
		return l.InfoGetValuelen(p0, p1, abi.IntAt(a[2], false), abi.IntAt(a[3], false))
	}},
	414: {name: "MPI_Info_set", anytime: true, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupInfo(abi.Info(a[0]))
		if err != nil {
			return err
		}
		p1, err := abi.TextAt(a[1], "key").Read()
		if err != nil {
			return err
		}
		p2, err := abi.TextAt(a[2], "value").Read()
		if err != nil {
			return err
		}
		return l.InfoSet(p0, p1, p2)
	}},
	415: {name: "MPIX_Comm_create_errhandler_x", anytime: true, serve: func(l *Library, a *abi.Args) error {
		if a[3] == 0 {
			return abi.Null("errhandler")
		}
		return l.CommCreateErrhandlerX(abi.Func{Addr: a[0], Large: false}, abi.Func{Addr: a[1], Large: false}, a[2], abi.At[abi.Errhandler](a[3]))
	}},
	416: {name: "MPIX_Win_create_errhandler_x", anytime: true, serve: func(l *Library, a *abi.Args) error {
		if a[3] == 0 {
			return abi.Null("errhandler")
		}
		return l.WinCreateErrhandlerX(abi.Func{Addr: a[0], Large: false}, abi.Func{Addr: a[1], Large: false}, a[2], abi.At[abi.Errhandler](a[3]))
	}},
	417: {name: "MPI_Add_error_class", anytime: true, serve: func(l *Library, a *abi.Args) error {
		if a[0] == 0 {
			return abi.Null("errorclass")
		}
		return l.AddErrorClass(abi.IntAt(a[0], false))
	}},
	418: {name: "MPI_Add_error_code", anytime: true, serve: func(l *Library, a *abi.Args) error {
		if a[1] == 0 {
			return abi.Null("errorcode")
		}
		return l.AddErrorCode(int(a[0]), abi.IntAt(a[1], false))
	}},
	419: {name: "MPI_Add_error_string", anytime: true, serve: func(l *Library, a *abi.Args) error {
		p1, err := abi.TextAt(a[1], "string").Read()
		if err != nil {
			return err
		}
		return l.AddErrorString(int(a[0]), p1)
	}},
	420: {name: "MPI_Comm_call_errhandler", on: onComm, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupComm(abi.Comm(a[0]))
		if err != nil {
			return err
		}
		return l.CommCallErrhandler(p0, int(a[1]))
	}},
	421: {name: "MPI_Comm_create_errhandler", anytime: true, serve: func(l *Library, a *abi.Args) error {
		if a[1] == 0 {
			return abi.Null("errhandler")
		}
		return l.CommCreateErrhandler(abi.Func{Addr: a[0], Large: false}, abi.At[abi.Errhandler](a[1]))
	}},
	422: {name: "MPI_Comm_get_errhandler", on: onComm, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupComm(abi.Comm(a[0]))
		if err != nil {
			return err
		}
		if a[1] == 0 {
			return abi.Null("errhandler")
		}
		return l.CommGetErrhandler(p0, abi.At[abi.Errhandler](a[1]))
	}},
	423: {name: "MPI_Comm_set_errhandler", on: onComm, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupComm(abi.Comm(a[0]))
		if err != nil {
			return err
		}
		p1, err := l.lookupErrhandler(abi.Errhandler(a[1]))
		if err != nil {
			return err
		}
		return l.CommSetErrhandler(p0, p1)
	}},
	424: {name: "MPI_Errhandler_create", anytime: true, serve: func(l *Library, a *abi.Args) error {
		if a[1] == 0 {
			return abi.Null("errhandler")
		}
		return l.CommCreateErrhandler(abi.Func{Addr: a[0], Large: false}, abi.At[abi.Errhandler](a[1]))
	}},
	425: {name: "MPI_Errhandler_free", anytime: true, serve: func(l *Library, a *abi.Args) error {
		if a[0] == 0 {
			return abi.Null("errhandler")
		}
		return l.ErrhandlerFree(abi.At[abi.Errhandler](a[0]))
	}},
	426: {name: "MPI_Errhandler_get", on: onComm, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupComm(abi.Comm(a[0]))
		if err != nil {
			return err
		}
		if a[1] == 0 {
			return abi.Null("errhandler")
		}
		return l.CommGetErrhandler(p0, abi.At[abi.Errhandler](a[1]))
	}},
	427: {name: "MPI_Errhandler_set", on: onComm, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupComm(abi.Comm(a[0]))
		if err != nil {
			return err
		}
		p1, err := l.lookupErrhandler(abi.Errhandler(a[1]))
		if err != nil {
			return err
		}
		return l.CommSetErrhandler(p0, p1)
	}},
	428: {name: "MPI_Error_class", anytime: true, serve: func(l *Library, a *abi.Args) error {
		if a[1] == 0 {
			return abi.Null("errorclass")
		}
		return l.ErrorClass(int(a[0]), abi.IntAt(a[1], false))
	}},
	429: {name: "MPI_Error_string", anytime: true, serve: func(l *Library, a *abi.Args) error {
		if a[2] == 0 {
			return abi.Null("resultlen")
		}
		return l.ErrorString(int(a[0]), abi.TextAt(a[1], "string"), abi.IntAt(a[2], false))
	}},
	430: {name: "MPI_Remove_error_class", anytime: true, serve: func(l *Library, a *abi.Args) error {
		return l.RemoveErrorClass(int(a[0]))
	}},
	431: {name: "MPI_Remove_error_code", anytime: true, serve: func(l *Library, a *abi.Args) error {
		return l.RemoveErrorCode(int(a[0]))
	}},
	432: {name: "MPI_Remove_error_string", anytime: true, serve: func(l *Library, a *abi.Args) error {
		return l.RemoveErrorString(int(a[0]))
	}},
	433: {name: "MPI_Win_call_errhandler", on: onWin, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupWin(abi.Win(a[0]))
		if err != nil {
			return err
		}
		return l.WinCallErrhandler(p0, int(a[1]))
	}},
	434: {name: "MPI_Win_create_errhandler", anytime: true, serve: func(l *Library, a *abi.Args) error {
		if a[1] == 0 {
			return abi.Null("errhandler")
		}
		return l.WinCreateErrhandler(abi.Func{Addr: a[0], Large: false}, abi.At[abi.Errhandler](a[1]))
	}},
	435: {name: "MPI_Win_get_errhandler", on: onWin, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupWin(abi.Win(a[0]))
		if err != nil {
			return err
		}
		if a[1] == 0 {
			return abi.Null("errhandler")
		}
		return l.WinGetErrhandler(p0, abi.At[abi.Errhandler](a[1]))
	}},
	436: {name: "MPI_Win_set_errhandler", on: onWin, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupWin(abi.Win(a[0]))
		if err != nil {
			return err
		}
		p1, err := l.lookupErrhandler(abi.Errhandler(a[1]))
		if err != nil {
			return err
		}
		return l.WinSetErrhandler(p0, p1)
	}},
	437: {name: "MPI_Accumulate", on: onWin, object: 8, serve: func(l *Library, a *abi.Args) error {
		p8, err := l.lookupWin(abi.Win(a[8]))
		if err != nil {
			return err
		}
		p2, err := l.lookupBufferType(abi.Datatype(a[2]), int(a[1]))
		if err != nil {
			return err
		}
		p6, err := l.lookupDatatype(abi.Datatype(a[6]))
		if err != nil {
			return err
		}
		p7, err := l.lookupOp(abi.Op(a[7]))
		if err != nil {
			return err
		}
		return l.Accumulate(a[0], int(a[1]), p2, int(a[3]), int(a[4]), int(a[5]), p6, p7, p8)
	}},
	438: {name: "MPI_Accumulate_c", on: onWin, object: 8, serve: func(l *Library, a *abi.Args) error {
		p8, err := l.lookupWin(abi.Win(a[8]))
		if err != nil {
			return err
		}
		p2, err := l.lookupBufferType(abi.Datatype(a[2]), int(a[1]))
		if err != nil {
			return err
		}
		p6, err := l.lookupDatatype(abi.Datatype(a[6]))
		if err != nil {
			return err
		}
		p7, err := l.lookupOp(abi.Op(a[7]))
		if err != nil {
			return err
		}
		return l.Accumulate(a[0], int(a[1]), p2, int(a[3]), int(a[4]), int(a[5]), p6, p7, p8)
	}},
	439: {name: "MPI_Alloc_mem", serve: func(l *Library, a *abi.Args) error {
		return l.AllocMem(int(a[0]), abi.Info(a[1]), a[2])
	}},
	440: {name: "MPI_Compare_and_swap", on: onWin, object: 6, serve: func(l *Library, a *abi.Args) error {
		p6, err := l.lookupWin(abi.Win(a[6]))
		if err != nil {
			return err
		}
		p3, err := l.lookupDatatype(abi.Datatype(a[3]))
		if err != nil {
			return err
		}
		return l.CompareAndSwap(a[0], a[1], a[2], p3, int(a[4]), int(a[5]), p6)
	}},
	441: {name: "MPI_Fetch_and_op", on: onWin, object: 6, serve: func(l *Library, a *abi.Args) error {
		p6, err := l.lookupWin(abi.Win(a[6]))
		if err != nil {
			return err
		}
		p2, err := l.lookupDatatype(abi.Datatype(a[2]))
		if err != nil {
			return err
		}
		p5, err := l.lookupOp(abi.Op(a[5]))
		if err != nil {
			return err
		}
		return l.FetchAndOp(a[0], a[1], p2, int(a[3]), int(a[4]), p5, p6)
	}},
	442: {name: "MPI_Free_mem", serve: func(l *Library, a *abi.Args) error {
		return l.FreeMem(a[0])
	}},
	443: {name: "MPI_Get", on: onWin, object: 7, serve: func(l *Library, a *abi.Args) error {
		p7, err := l.lookupWin(abi.Win(a[7]))
		if err != nil {
			return err
		}
		p2, err := l.lookupBufferType(abi.Datatype(a[2]), int(a[1]))
		if err != nil {
			return err
		}
		p6, err := l.lookupDatatype(abi.Datatype(a[6]))
		if err != nil {
			return err
		}
		return l.Get(a[0], int(a[1]), p2, int(a[3]), int(a[4]), int(a[5]), p6, p7)
	}},
	444: {name: "MPI_Get_c", on: onWin, object: 7, serve: func(l *Library, a *abi.Args) error {
		p7, err := l.lookupWin(abi.Win(a[7]))
		if err != nil {
			return err
		}
		p2, err := l.lookupBufferType(abi.Datatype(a[2]), int(a[1]))
		if err != nil {
			return err
		}
		p6, err := l.lookupDatatype(abi.Datatype(a[6]))
		if err != nil {
			return err
		}
		return l.Get(a[0], int(a[1]), p2, int(a[3]), int(a[4]), int(a[5]), p6, p7)
	}},
	445: {name: "MPI_Get_accumulate", on: onWin, object: 11, serve: func(l *Library, a *abi.Args) error {
		p11, err := l.lookupWin(abi.Win(a[11]))
		if err != nil {
			return err
		}
		p5, err := l.lookupBufferType(abi.Datatype(a[5]), int(a[4]))
		if err != nil {
			return err
		}
		p9, err := l.lookupDatatype(abi.Datatype(a[9]))
		if err != nil {
			return err
		}
		p10, err := l.lookupOp(abi.Op(a[10]))
		if err != nil {
			return err
		}
		return l.GetAccumulate(a[0], int(a[1]), abi.Datatype(a[2]), a[3], int(a[4]), p5, int(a[6]), int(a[7]), int(a[8]), p9, p10, p11)
	}},
	446: {name: "MPI_Get_accumulate_c", on: onWin, object: 11, serve: func(l *Library, a *abi.Args) error {
		p11, err := l.lookupWin(abi.Win(a[11]))
		if err != nil {
			return err
		}
		p5, err := l.lookupBufferType(abi.Datatype(a[5]), int(a[4]))
		if err != nil {
			return err
		}
		p9, err := l.lookupDatatype(abi.Datatype(a[9]))
		if err != nil {
			return err
		}
		p10, err := l.lookupOp(abi.Op(a[10]))
		if err != nil {
			return err
		}
		return l.GetAccumulate(a[0], int(a[1]), abi.Datatype(a[2]), a[3], int(a[4]), p5, int(a[6]), int(a[7]), int(a[8]), p9, p10, p11)
	}},
	447: {name: "MPI_Put", on: onWin, object: 7, serve: func(l *Library, a *abi.Args) error {
		p7, err := l.lookupWin(abi.Win(a[7]))
		if err != nil {
			return err
		}
		p2, err := l.lookupBufferType(abi.Datatype(a[2]), int(a[1]))
		if err != nil {
			return err
		}
		p6, err := l.lookupDatatype(abi.Datatype(a[6]))
		if err != nil {
			return err
		}
		return l.Put(a[0], int(a[1]), p2, int(a[3]), int(a[4]), int(a[5]), p6, p7)
	}},
	448: {name: "MPI_Put_c", on: onWin, object: 7, serve: func(l *Library, a *abi.Args) error {
		p7, err := l.lookupWin(abi.Win(a[7]))
		if err != nil {
			return err
		}
		p2, err := l.lookupBufferType(abi.Datatype(a[2]), int(a[1]))
		if err != nil {
			return err
		}
		p6, err := l.lookupDatatype(abi.Datatype(a[6]))
		if err != nil {
			return err
		}
		return l.Put(a[0], int(a[1]), p2, int(a[3]), int(a[4]), int(a[5]), p6, p7)
	}},
	449: {name: "MPI_Raccumulate", on: onWin, object: 8, serve: func(l *Library, a *abi.Args) error {
		p8, err := l.lookupWin(abi.Win(a[8]))
		if err != nil {
			return err
		}
		p2, err := l.lookupBufferType(abi.Datatype(a[2]), int(a[1]))
		if err != nil {
			return err
		}
		p6, err := l.lookupDatatype(abi.Datatype(a[6]))
		if err != nil {
			return err
		}
		p7, err := l.lookupOp(abi.Op(a[7]))
		if err != nil {
			return err
		}
		if a[9] == 0 {
			return abi.Null("request")
		}
		return l.Raccumulate(a[0], int(a[1]), p2, int(a[3]), int(a[4]), int(a[5]), p6, p7, p8, abi.At[abi.Request](a[9]))
	}},
	450: {name: "MPI_Raccumulate_c", on: onWin, object: 8, serve: func(l *Library, a *abi.Args) error {
		p8, err := l.lookupWin(abi.Win(a[8]))
		if err != nil {
			return err
		}
		p2, err := l.lookupBufferType(abi.Datatype(a[2]), int(a[1]))
		if err != nil {
			return err
		}
		p6, err := l.lookupDatatype(abi.Datatype(a[6]))
		if err != nil {
			return err
		}
		p7, err := l.lookupOp(abi.Op(a[7]))
		if err != nil {
			return err
		}
		if a[9] == 0 {
			return abi.Null("request")
		}
		return l.Raccumulate(a[0], int(a[1]), p2, int(a[3]), int(a[4]), int(a[5]), p6, p7, p8, abi.At[abi.Request](a[9]))
	}},
	451: {name: "MPI_Rget", on: onWin, object: 7, serve: func(l *Library, a *abi.Args) error {
		p7, err := l.lookupWin(abi.Win(a[7]))
		if err != nil {
			return err
		}
		p2, err := l.lookupBufferType(abi.Datatype(a[2]), int(a[1]))
		if err != nil {
			return err
		}
		p6, err := l.lookupDatatype(abi.Datatype(a[6]))
		if err != nil {
			return err
		}
		if a[8] == 0 {
			return abi.Null("request")
		}
		return l.Rget(a[0], int(a[1]), p2, int(a[3]), int(a[4]), int(a[5]), p6, p7, abi.At[abi.Request](a[8]))
	}},
	452: {name: "MPI_Rget_c", on: onWin, object: 7, serve: func(l *Library, a *abi.Args) error {
		p7, err := l.lookupWin(abi.Win(a[7]))
		if err != nil {
			return err
		}
		p2, err := l.lookupBufferType(abi.Datatype(a[2]), int(a[1]))
		if err != nil {
			return err
		}
		p6, err := l.lookupDatatype(abi.Datatype(a[6]))
		if err != nil {
			return err
		}
		if a[8] == 0 {
			return abi.Null("request")
		}
		return l.Rget(a[0], int(a[1]), p2, int(a[3]), int(a[4]), int(a[5]), p6, p7, abi.At[abi.Request](a[8]))
	}},
	453: {name: "MPI_Rget_accumulate", on: onWin, object: 11, serve: func(l *Library, a *abi.Args) error {
		p11, err := l.lookupWin(abi.Win(a[11]))
		if err != nil {
			return err
		}
		p5, err := l.lookupBufferType(abi.Datatype(a[5]), int(a[4]))
		if err != nil {
			return err
		}
		p9, err := l.lookupDatatype(abi.Datatype(a[9]))
		if err != nil {
			return err
		}
		p10, err := l.lookupOp(abi.Op(a[10]))
		if err != nil {
			return err
		}
		if a[12] == 0 {
			return abi.Null("request")
		}
		return l.RgetAccumulate(a[0], int(a[1]), abi.Datatype(a[2]), a[3], int(a[4]), p5, int(a[6]), int(a[7]), int(a[8]), p9, p10, p11, abi.At[abi.Request](a[12]))
	}},
	454: {name: "MPI_Rget_accumulate_c", on: onWin, object: 11, serve: func(l *Library, a *abi.Args) error {
		p11, err := l.lookupWin(abi.Win(a[11]))
		if err != nil {
			return err
		}
		p5, err := l.lookupBufferType(abi.Datatype(a[5]), int(a[4]))
		if err != nil {
			return err
		}
		p9, err := l.lookupDatatype(abi.Datatype(a[9]))
		if err != nil {
			return err
		}
		p10, err := l.lookupOp(abi.Op(a[10]))
		if err != nil {
			return err
		}
		if a[12] == 0 {
			return abi.Null("request")
		}
		return l.RgetAccumulate(a[0], int(a[1]), abi.Datatype(a[2]), a[3], int(a[4]), p5, int(a[6]), int(a[7]), int(a[8]), p9, p10, p11, abi.At[abi.Request](a[12]))
	}},
	455: {name: "MPI_Rput", on: onWin, object: 7, serve: func(l *Library, a *abi.Args) error {
		p7, err := l.lookupWin(abi.Win(a[7]))
		if err != nil {
			return err
		}
		p2, err := l.lookupBufferType(abi.Datatype(a[2]), int(a[1]))
		if err != nil {
			return err
		}
		p6, err := l.lookupDatatype(abi.Datatype(a[6]))
		if err != nil {
			return err
		}
		if a[8] == 0 {
			return abi.Null("request")
		}
		return l.Rput(a[0], int(a[1]), p2, int(a[3]), int(a[4]), int(a[5]), p6, p7, abi.At[abi.Request](a[8]))
	}},
	456: {name: "MPI_Rput_c", on: onWin, object: 7, serve: func(l *Library, a *abi.Args) error {
		p7, err := l.lookupWin(abi.Win(a[7]))
		if err != nil {
			return err
		}
		p2, err := l.lookupBufferType(abi.Datatype(a[2]), int(a[1]))
		if err != nil {
			return err
		}
		p6, err := l.lookupDatatype(abi.Datatype(a[6]))
		if err != nil {
			return err
		}
		if a[8] == 0 {
			return abi.Null("request")
		}
		return l.Rput(a[0], int(a[1]), p2, int(a[3]), int(a[4]), int(a[5]), p6, p7, abi.At[abi.Request](a[8]))
	}},
	457: {name: "MPI_Win_allocate", on: onComm, object: 3, serve: func(l *Library, a *abi.Args) error {
		p3, err := l.lookupComm(abi.Comm(a[3]))
		if err != nil {
			return err
		}
		if a[5] == 0 {
			return abi.Null("win")
		}
		return l.WinAllocate(int(a[0]), int(a[1]), abi.Info(a[2]), p3, a[4], abi.At[abi.Win](a[5]))
	}},
	458: {name: "MPI_Win_allocate_c", on: onComm, object: 3, serve: func(l *Library, a *abi.Args) error {
		p3, err := l.lookupComm(abi.Comm(a[3]))
		if err != nil {
			return err
		}
		if a[5] == 0 {
			return abi.Null("win")
		}
		return l.WinAllocate(int(a[0]), int(a[1]), abi.Info(a[2]), p3, a[4], abi.At[abi.Win](a[5]))
	}},
	459: {name: "MPI_Win_allocate_shared", on: onComm, object: 3, serve: func(l *Library, a *abi.Args) error {
		p3, err := l.lookupComm(abi.Comm(a[3]))
		if err != nil {
			return err
		}
		if a[5] == 0 {
			return abi.Null("win")
		}
		return l.WinAllocateShared(int(a[0]), int(a[1]), abi.Info(a[2]), p3, a[4], abi.At[abi.Win](a[5]))
	}},
	460: {name: "MPI_Win_allocate_shared_c", on: onComm, object: 3, serve: func(l *Library, a *abi.Args) error {
		p3, err := l.lookupComm(abi.Comm(a[3]))
		if err != nil {
			return err
		}
		if a[5] == 0 {
			return abi.Null("win")
		}
		return l.WinAllocateShared(int(a[0]), int(a[1]), abi.Info(a[2]), p3, a[4], abi.At[abi.Win](a[5]))
	}},
	461: {name: "MPI_Win_attach", on: onWin, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupWin(abi.Win(a[0]))
		if err != nil {
			return err
		}
		return l.WinAttach(p0, a[1], int(a[2]))
	}},
	462: {name: "MPI_Win_complete", on: onWin, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupWin(abi.Win(a[0]))
		if err != nil {
			return err
		}
		return l.WinComplete(p0)
	}},
	463: {name: "MPI_Win_create", on: onComm, object: 4, serve: func(l *Library, a *abi.Args) error {
		p4, err := l.lookupComm(abi.Comm(a[4]))
		if err != nil {
			return err
		}
		if a[5] == 0 {
			return abi.Null("win")
		}
		return l.WinCreate(a[0], int(a[1]), int(a[2]), abi.Info(a[3]), p4, abi.At[abi.Win](a[5]))
	}},
	464: {name: "MPI_Win_create_c", on: onComm, object: 4, serve: func(l *Library, a *abi.Args) error {
		p4, err := l.lookupComm(abi.Comm(a[4]))
		if err != nil {
			return err
		}
		if a[5] == 0 {
			return abi.Null("win")
		}
		return l.WinCreate(a[0], int(a[1]), int(a[2]), abi.Info(a[3]), p4, abi.At[abi.Win](a[5]))
	}},
	465: {name: "MPI_Win_create_dynamic", on: onComm, object: 1, serve: func(l *Library, a *abi.Args) error {
		p1, err := l.lookupComm(abi.Comm(a[1]))
		if err != nil {
			return err
		}
		if a[2] == 0 {
			return abi.Null("win")
		}
		return l.WinCreateDynamic(abi.Info(a[0]), p1, abi.At[abi.Win](a[2]))
	}},
	466: {name: "MPI_Win_detach", on: onWin, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupWin(abi.Win(a[0]))
		if err != nil {
			return err
		}
		return l.WinDetach(p0, a[1])
	}},
	467: {name: "MPI_Win_fence", on: onWin, object: 1, serve: func(l *Library, a *abi.Args) error {
		p1, err := l.lookupWin(abi.Win(a[1]))
		if err != nil {
			return err
		}
		return l.WinFence(int(a[0]), p1)
	}},
	468: {name: "MPI_Win_flush", on: onWin, object: 1, serve: func(l *Library, a *abi.Args) error {
		p1, err := l.lookupWin(abi.Win(a[1]))
		if err != nil {
			return err
		}
		return l.WinFlush(int(a[0]), p1)
	}},
	469: {name: "MPI_Win_flush_all", on: onWin, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupWin(abi.Win(a[0]))
		if err != nil {
			return err
		}
		return l.WinFlushAll(p0)
	}},
	470: {name: "MPI_Win_flush_local", on: onWin, object: 1, serve: func(l *Library, a *abi.Args) error {
		p1, err := l.lookupWin(abi.Win(a[1]))
		if err != nil {
			return err
		}
		return l.WinFlushLocal(int(a[0]), p1)
	}},
	471: {name: "MPI_Win_flush_local_all", on: onWin, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupWin(abi.Win(a[0]))
		if err != nil {
			return err
		}
		return l.WinFlushLocalAll(p0)
	}},
	472: {name: "MPI_Win_free", on: onWinPointer, serve: func(l *Library, a *abi.Args) error {
		if a[0] == 0 {
			return abi.Null("win")
		}
		return l.WinFree(abi.At[abi.Win](a[0]))
	}},
	473: {name: "MPI_Win_get_group", on: onWin, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupWin(abi.Win(a[0]))
		if err != nil {
			return err
		}
		if a[1] == 0 {
			return abi.Null("group")
		}
		return l.WinGetGroup(p0, abi.At[abi.Group](a[1]))
	}},
	474: {name: "MPI_Win_get_info", on: onWin, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupWin(abi.Win(a[0]))
		if err != nil {
			return err
		}
		if a[1] == 0 {
			return abi.Null("info_used")
		}
		return l.WinGetInfo(p0, abi.At[abi.Info](a[1]))
	}},
	475: {name: "MPI_Win_get_name", on: onWin, object: 0, serve: func(l *Library, a *abi.Args) error {
		if a[2] == 0 {
			return abi.Null("resultlen")
		}
		return l.WinGetName(abi.Win(a[0]), abi.TextAt(a[1], "win_name"), abi.IntAt(a[2], false))
	}},
	476: {name: "MPI_Win_lock", on: onWin, object: 3, serve: func(l *Library, a *abi.Args) error {
		p3, err := l.lookupWin(abi.Win(a[3]))
		if err != nil {
			return err
		}
		return l.WinLock(int(a[0]), int(a[1]), int(a[2]), p3)
	}},
	477: {name: "MPI_Win_lock_all", on: onWin, object: 1, serve: func(l *Library, a *abi.Args) error {
		p1, err := l.lookupWin(abi.Win(a[1]))
		if err != nil {
			return err
		}
		return l.WinLockAll(int(a[0]), p1)
	}},
	478: {name: "MPI_Win_post", on: onWin, object: 2, serve: func(l *Library, a *abi.Args) error {
		p2, err := l.lookupWin(abi.Win(a[2]))
		if err != nil {
			return err
		}
		p0, err := l.lookupGroup(abi.Group(a[0]))
		if err != nil {
			return err
		}
		return l.WinPost(p0, int(a[1]), p2)
	}},
	479: {name: "MPI_Win_set_info", on: onWin, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupWin(abi.Win(a[0]))
		if err != nil {
			return err
		}
		return l.WinSetInfo(p0, abi.Info(a[1]))
	}},
	480: {name: "MPI_Win_set_name", on: onWin, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupWin(abi.Win(a[0]))
		if err != nil {
			return err
		}
		p1, err := abi.TextAt(a[1], "win_name").Read()
		if err != nil {
			return err
		}
		return l.WinSetName(p0, p1)
	}},
	481: {name: "MPI_Win_shared_query", on: onWin, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupWin(abi.Win(a[0]))
		if err != nil {
			return err
		}
		if a[2] == 0 {
			return abi.Null("size")
		}
		if a[3] == 0 {
			return abi.Null("disp_unit")
		}
		return l.WinSharedQuery(p0, int(a[1]), abi.IntAt(a[2], true), abi.IntAt(a[3], false), a[4])
	}},
	482: {name: "MPI_Win_shared_query_c", on: onWin, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupWin(abi.Win(a[0]))
		if err != nil {
			return err
		}
		if a[2] == 0 {
			return abi.Null("size")
		}
		if a[3] == 0 {
			return abi.Null("disp_unit")
		}
		return l.WinSharedQuery(p0, int(a[1]), abi.IntAt(a[2], true), abi.IntAt(a[3], true), a[4])
	}},
	483: {name: "MPI_Win_start", on: onWin, object: 2, serve: func(l *Library, a *abi.Args) error {
		p2, err := l.lookupWin(abi.Win(a[2]))
		if err != nil {
			return err
		}
		p0, err := l.lookupGroup(abi.Group(a[0]))
		if err != nil {
			return err
		}
		return l.WinStart(p0, int(a[1]), p2)
	}},
	484: {name: "MPI_Win_sync", on: onWin, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupWin(abi.Win(a[0]))
		if err != nil {
			return err
		}
		return l.WinSync(p0)
	}},
	485: {name: "MPI_Win_test", on: onWin, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupWin(abi.Win(a[0]))
		if err != nil {
			return err
		}
		if a[1] == 0 {
			return abi.Null("flag")
		}
		return l.WinTest(p0, abi.IntAt(a[1], false))
	}},
	486: {name: "MPI_Win_unlock", on: onWin, object: 1, serve: func(l *Library, a *abi.Args) error {
		p1, err := l.lookupWin(abi.Win(a[1]))
		if err != nil {
			return err
		}
		return l.WinUnlock(int(a[0]), p1)
	}},
	487: {name: "MPI_Win_unlock_all", on: onWin, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupWin(abi.Win(a[0]))
		if err != nil {
			return err
		}
		return l.WinUnlockAll(p0)
	}},
	488: {name: "MPI_Win_wait", on: onWin, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupWin(abi.Win(a[0]))
		if err != nil {
			return err
		}
		return l.WinWait(p0)
	}},
	489: {name: "MPIX_Comm_ack_failed", on: onComm, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupComm(abi.Comm(a[0]))
		if err != nil {
			return err
		}
		if a[2] == 0 {
			return abi.Null("num_acked")
		}
		return l.CommAckFailed(p0, int(a[1]), abi.IntAt(a[2], false))
	}},
	490: {name: "MPIX_Comm_agree", on: onComm, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupComm(abi.Comm(a[0]))
		if err != nil {
			return err
		}
		if a[1] == 0 {
			return abi.Null("flag")
		}
		return l.CommAgree(p0, abi.IntAt(a[1], false))
	}},
	491: {name: "MPIX_Comm_failure_ack", on: onComm, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupComm(abi.Comm(a[0]))
		if err != nil {
			return err
		}
		return l.CommFailureAck(p0)
	}},
	492: {name: "MPIX_Comm_failure_get_acked", on: onComm, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupComm(abi.Comm(a[0]))
		if err != nil {
			return err
		}
		if a[1] == 0 {
			return abi.Null("failedgrp")
		}
		return l.CommFailureGetAcked(p0, abi.At[abi.Group](a[1]))
	}},
	493: {name: "MPIX_Comm_get_failed", on: onComm, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupComm(abi.Comm(a[0]))
		if err != nil {
			return err
		}
		if a[1] == 0 {
			return abi.Null("failedgrp")
		}
		return l.CommGetFailed(p0, abi.At[abi.Group](a[1]))
	}},
	494: {name: "MPIX_Comm_iagree", on: onComm, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupComm(abi.Comm(a[0]))
		if err != nil {
			return err
		}
		if a[1] == 0 {
			return abi.Null("flag")
		}
		if a[2] == 0 {
			return abi.Null("request")
		}
		return l.CommIagree(p0, abi.IntAt(a[1], false), abi.At[abi.Request](a[2]))
	}},
	495: {name: "MPIX_Comm_is_revoked", on: onComm, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupComm(abi.Comm(a[0]))
		if err != nil {
			return err
		}
		if a[1] == 0 {
			return abi.Null("flag")
		}
		return l.CommIsRevoked(p0, abi.IntAt(a[1], false))
	}},
	496: {name: "MPIX_Comm_ishrink", on: onComm, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupComm(abi.Comm(a[0]))
		if err != nil {
			return err
		}
		if a[1] == 0 {
			return abi.Null("newcomm")
		}
		if a[2] == 0 {
			return abi.Null("request")
		}
		return l.CommIshrink(p0, abi.At[abi.Comm](a[1]), abi.At[abi.Request](a[2]))
	}},
	497: {name: "MPIX_Comm_revoke", on: onComm, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupComm(abi.Comm(a[0]))
		if err != nil {
			return err
		}
		return l.CommRevoke(p0)
	}},
	498: {name: "MPIX_Comm_shrink", on: onComm, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupComm(abi.Comm(a[0]))
		if err != nil {
			return err
		}
		if a[1] == 0 {
			return abi.Null("newcomm")
		}
		return l.CommShrink(p0, abi.At[abi.Comm](a[1]))
	}},
	499: {name: "MPI_Comm_c2f", on: onComm, object: 0},
	500: {name: "MPI_Comm_f2c"},
	501: {name: "MPI_Comm_fromint"},
	502: {name: "MPI_Comm_toint", on: onComm, object: 0},
	503: {name: "MPI_Errhandler_c2f"},
	504: {name: "MPI_Errhandler_f2c"},
	505: {name: "MPI_Errhandler_fromint"},
	506: {name: "MPI_Errhandler_toint"},
	507: {name: "MPI_File_c2f"},
	508: {name: "MPI_File_f2c"},
	509: {name: "MPI_File_fromint"},
	510: {name: "MPI_File_toint"},
	511: {name: "MPI_Group_c2f"},
	512: {name: "MPI_Group_f2c"},
	513: {name: "MPI_Group_fromint"},
	514: {name: "MPI_Group_toint"},
	515: {name: "MPI_Info_c2f"},
	516: {name: "MPI_Info_f2c"},
	517: {name: "MPI_Info_fromint"},
	518: {name: "MPI_Info_toint"},
	519: {name: "MPI_Message_c2f"},
	520: {name: "MPI_Message_f2c"},
	521: {name: "MPI_Message_fromint"},
	522: {name: "MPI_Message_toint"},
	523: {name: "MPI_Op_c2f"},
	524: {name: "MPI_Op_f2c"},
	525: {name: "MPI_Op_fromint"},
	526: {name: "MPI_Op_toint"},
	527: {name: "MPI_Request_c2f"},
	528: {name: "MPI_Request_f2c"},
	529: {name: "MPI_Request_fromint"},
	530: {name: "MPI_Request_toint"},
	531: {name: "MPI_Session_c2f"},
	532: {name: "MPI_Session_f2c"},
	533: {name: "MPI_Session_fromint"},
	534: {name: "MPI_Session_toint"},
	535: {name: "MPI_Status_c2f"},
	536: {name: "MPI_Status_c2f08"},
	537: {name: "MPI_Status_f082c"},
	538: {name: "MPI_Status_f082f"},
	539: {name: "MPI_Status_f2c"},
	540: {name: "MPI_Status_f2f08"},
	541: {name: "MPI_Type_c2f"},
	542: {name: "MPI_Type_f2c"},
	543: {name: "MPI_Type_fromint"},
	544: {name: "MPI_Type_toint"},
	545: {name: "MPI_Win_c2f", on: onWin, object: 0},
	546: {name: "MPI_Win_f2c"},
	547: {name: "MPI_Win_fromint"},
	548: {name: "MPI_Win_toint", on: onWin, object: 0},
	549: {name: "MPII_Comm_get_attr", on: onComm, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupComm(abi.Comm(a[0]))
		if err != nil {
			return err
		}
		if a[3] == 0 {
			return abi.Null("flag")
		}
		return l.BindingCommGetAttr(p0, int(a[1]), a[2], abi.IntAt(a[3], false), int(a[4]))
	}},
	550: {name: "MPII_Comm_set_attr", on: onComm, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupComm(abi.Comm(a[0]))
		if err != nil {
			return err
		}
		return l.BindingCommSetAttr(p0, int(a[1]), a[2], int(a[3]))
	}},
	551: {name: "MPII_Errhandler_set_cxx", serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupErrhandler(abi.Errhandler(a[0]))
		if err != nil {
			return err
		}
		return l.BindingErrhandlerSetCxx(p0, a[1], a[2])
	}},
	552: {name: "MPII_Grequest_set_lang_f77", serve: func(l *Library, a *abi.Args) error {
		return l.BindingGrequestSetLangF77(abi.Request(a[0]))
	}},
	553: {name: "MPII_Keyval_set_proxy", serve: func(l *Library, a *abi.Args) error {
		return l.BindingKeyvalSetProxy(int(a[0]), a[1], a[2])
	}},
	554: {name: "MPII_Op_set_cxx", serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupOp(abi.Op(a[0]))
		if err != nil {
			return err
		}
		return l.BindingOpSetCxx(p0, a[1])
	}},
	555: {name: "MPII_Type_get_attr", serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupDatatype(abi.Datatype(a[0]))
		if err != nil {
			return err
		}
		if a[3] == 0 {
			return abi.Null("flag")
		}
		return l.BindingTypeGetAttr(p0, int(a[1]), a[2], abi.IntAt(a[3], false), int(a[4]))
	}},
	556: {name: "MPII_Type_set_attr", serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupDatatype(abi.Datatype(a[0]))
		if err != nil {
			return err
		}
		return l.BindingTypeSetAttr(p0, int(a[1]), a[2], int(a[3]))
	}},
	557: {name: "MPII_Win_get_attr", on: onWin, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupWin(abi.Win(a[0]))
		if err != nil {
			return err
		}
		if a[3] == 0 {
			return abi.Null("flag")
		}
		return l.BindingWinGetAttr(p0, int(a[1]), a[2], abi.IntAt(a[3], false), int(a[4]))
	}},
	558: {name: "MPII_Win_set_attr", on: onWin, object: 0, serve: func(l *Library, a *abi.Args) error {
		p0, err := l.lookupWin(abi.Win(a[0]))
		if err != nil {
			return err
		}
		return l.BindingWinSetAttr(p0, int(a[1]), a[2], int(a[3]))
	}},
	559: {name: "MPIX_File_create_errhandler_x", on: onFile},
	560: {name: "MPI_File_call_errhandler", on: onFile},
	561: {name: "MPI_File_close", on: onFile},
	562: {name: "MPI_File_create_errhandler", on: onFile},
	563: {name: "MPI_File_delete", on: onFile},
	564: {name: "MPI_File_get_amode", on: onFile},
	565: {name: "MPI_File_get_atomicity", on: onFile},
	566: {name: "MPI_File_get_byte_offset", on: onFile},
	567: {name: "MPI_File_get_errhandler", on: onFile},
	568: {name: "MPI_File_get_group", on: onFile},
	569: {name: "MPI_File_get_info", on: onFile},
	570: {name: "MPI_File_get_position", on: onFile},
	571: {name: "MPI_File_get_position_shared", on: onFile},
	572: {name: "MPI_File_get_size", on: onFile},
	573: {name: "MPI_File_get_type_extent", on: onFile},
	574: {name: "MPI_File_get_type_extent_c", on: onFile},
	575: {name: "MPI_File_get_view", on: onFile},
	576: {name: "MPI_File_iread", on: onFile},
	577: {name: "MPI_File_iread_c", on: onFile},
	578: {name: "MPI_File_iread_all", on: onFile},
	579: {name: "MPI_File_iread_all_c", on: onFile},
	580: {name: "MPI_File_iread_at", on: onFile},
	581: {name: "MPI_File_iread_at_c", on: onFile},
	582: {name: "MPI_File_iread_at_all", on: onFile},
	583: {name: "MPI_File_iread_at_all_c", on: onFile},
	584: {name: "MPI_File_iread_shared", on: onFile},
	585: {name: "MPI_File_iread_shared_c", on: onFile},
	586: {name: "MPI_File_iwrite", on: onFile},
	587: {name: "MPI_File_iwrite_c", on: onFile},
	588: {name: "MPI_File_iwrite_all", on: onFile},
	589: {name: "MPI_File_iwrite_all_c", on: onFile},
	590: {name: "MPI_File_iwrite_at", on: onFile},
	591: {name: "MPI_File_iwrite_at_c", on: onFile},
	592: {name: "MPI_File_iwrite_at_all", on: onFile},
	593: {name: "MPI_File_iwrite_at_all_c", on: onFile},
	594: {name: "MPI_File_iwrite_shared", on: onFile},
	595: {name: "MPI_File_iwrite_shared_c", on: onFile},
	596: {name: "MPI_File_open", on: onFile},
	597: {name: "MPI_File_preallocate", on: onFile},
	598: {name: "MPI_File_read", on: onFile},
	599: {name: "MPI_File_read_c", on: onFile},
	600: {name: "MPI_File_read_all", on: onFile},
	601: {name: "MPI_File_read_all_c", on: onFile},
	602: {name: "MPI_File_read_all_begin", on: onFile},
	603: {name: "MPI_File_read_all_begin_c", on: onFile},
	604: {name: "MPI_File_read_all_end", on: onFile},
	605: {name: "MPI_File_read_at", on: onFile},
	606: {name: "MPI_File_read_at_c", on: onFile},
	607: {name: "MPI_File_read_at_all", on: onFile},
	608: {name: "MPI_File_read_at_all_c", on: onFile},
	609: {name: "MPI_File_read_at_all_begin", on: onFile},
	610: {name: "MPI_File_read_at_all_begin_c", on: onFile},
	611: {name: "MPI_File_read_at_all_end", on: onFile},
	612: {name: "MPI_File_read_ordered", on: onFile},
	613: {name: "MPI_File_read_ordered_c", on: onFile},
	614: {name: "MPI_File_read_ordered_begin", on: onFile},
	615: {name: "MPI_File_read_ordered_begin_c", on: onFile},
	616: {name: "MPI_File_read_ordered_end", on: onFile},
	617: {name: "MPI_File_read_shared", on: onFile},
	618: {name: "MPI_File_read_shared_c", on: onFile},
	619: {name: "MPI_File_seek", on: onFile},
	620: {name: "MPI_File_seek_shared", on: onFile},
	621: {name: "MPI_File_set_atomicity", on: onFile},
	622: {name: "MPI_File_set_errhandler", on: onFile},
	623: {name: "MPI_File_set_info", on: onFile},
	624: {name: "MPI_File_set_size", on: onFile},
	625: {name: "MPI_File_set_view", on: onFile},
	626: {name: "MPI_File_sync", on: onFile},
	627: {name: "MPI_File_write", on: onFile},
	628: {name: "MPI_File_write_c", on: onFile},
	629: {name: "MPI_File_write_all", on: onFile},
	630: {name: "MPI_File_write_all_c", on: onFile},
	631: {name: "MPI_File_write_all_begin", on: onFile},
	632: {name: "MPI_File_write_all_begin_c", on: onFile},
	633: {name: "MPI_File_write_all_end", on: onFile},
	634: {name: "MPI_File_write_at", on: onFile},
	635: {name: "MPI_File_write_at_c", on: onFile},
	636: {name: "MPI_File_write_at_all", on: onFile},
	637: {name: "MPI_File_write_at_all_c", on: onFile},
	638: {name: "MPI_File_write_at_all_begin", on: onFile},
	639: {name: "MPI_File_write_at_all_begin_c", on: onFile},
	640: {name: "MPI_File_write_at_all_end", on: onFile},
	641: {name: "MPI_File_write_ordered", on: onFile},
	642: {name: "MPI_File_write_ordered_c", on: onFile},
	643: {name: "MPI_File_write_ordered_begin", on: onFile},
	644: {name: "MPI_File_write_ordered_begin_c", on: onFile},
	645: {name: "MPI_File_write_ordered_end", on: onFile},
	646: {name: "MPI_File_write_shared", on: onFile},
	647: {name: "MPI_File_write_shared_c", on: onFile},
	648: {name: "MPI_Register_datarep", on: onFile},
	649: {name: "MPI_Register_datarep_c", on: onFile},
	650: {name: "MPI_Close_port"},
	651: {name: "MPI_Comm_accept", on: onComm, object: 3},
	652: {name: "MPI_Comm_connect", on: onComm, object: 3},
	653: {name: "MPI_Comm_join"},
	654: {name: "MPI_Comm_spawn", on: onComm, object: 5},
	655: {name: "MPI_Comm_spawn_multiple", on: onComm, object: 6},
	656: {name: "MPI_Lookup_name"},
	657: {name: "MPI_Open_port"},
	658: {name: "MPI_Publish_name"},
	659: {name: "MPI_Unpublish_name"},
	660: {name: "MPIX_Session_create_errhandler_x", on: onNothing},
	661: {name: "MPI_Group_from_session_pset", on: onNothing},
	662: {name: "MPI_Session_attach_buffer", on: onNothing},
	663: {name: "MPI_Session_attach_buffer_c", on: onNothing},
	664: {name: "MPI_Session_call_errhandler", on: onNothing},
	665: {name: "MPI_Session_create_errhandler", on: onNothing},
	666: {name: "MPI_Session_detach_buffer", on: onNothing},
	667: {name: "MPI_Session_detach_buffer_c", on: onNothing},
	668: {name: "MPI_Session_finalize", on: onNothing},
	669: {name: "MPI_Session_flush_buffer", on: onNothing},
	670: {name: "MPI_Session_get_errhandler", on: onNothing},
	671: {name: "MPI_Session_get_info", on: onNothing},
	672: {name: "MPI_Session_get_nth_pset", on: onNothing},
	673: {name: "MPI_Session_get_num_psets", on: onNothing},
	674: {name: "MPI_Session_get_pset_info", on: onNothing},
	675: {name: "MPI_Session_iflush_buffer", on: onNothing},
	676: {name: "MPI_Session_init", on: onNothing},
	677: {name: "MPI_Session_set_errhandler", on: onNothing},
	678: {name: "MPI_T_category_changed", on: onNothing},
	679: {name: "MPI_T_category_get_categories", on: onNothing},
	680: {name: "MPI_T_category_get_cvars", on: onNothing},
	681: {name: "MPI_T_category_get_events", on: onNothing},
	682: {name: "MPI_T_category_get_index", on: onNothing},
	683: {name: "MPI_T_category_get_info", on: onNothing},
	684: {name: "MPI_T_category_get_num", on: onNothing},
	685: {name: "MPI_T_category_get_num_events", on: onNothing},
	686: {name: "MPI_T_category_get_pvars", on: onNothing},
	687: {name: "MPI_T_cvar_get_index", on: onNothing},
	688: {name: "MPI_T_cvar_get_info", on: onNothing},
	689: {name: "MPI_T_cvar_get_num", on: onNothing},
	690: {name: "MPI_T_cvar_handle_alloc", on: onNothing},
	691: {name: "MPI_T_cvar_handle_free", on: onNothing},
	692: {name: "MPI_T_cvar_read", on: onNothing},
	693: {name: "MPI_T_cvar_write", on: onNothing},
	694: {name: "MPI_T_enum_get_info", on: onNothing},
	695: {name: "MPI_T_enum_get_item", on: onNothing},
	696: {name: "MPI_T_event_callback_get_info", on: onNothing},
	697: {name: "MPI_T_event_callback_set_info", on: onNothing},
	698: {name: "MPI_T_event_copy", on: onNothing},
	699: {name: "MPI_T_event_get_index", on: onNothing},
	700: {name: "MPI_T_event_get_info", on: onNothing},
	701: {name: "MPI_T_event_get_num", on: onNothing},
	702: {name: "MPI_T_event_get_source", on: onNothing},
	703: {name: "MPI_T_event_get_timestamp", on: onNothing},
	704: {name: "MPI_T_event_handle_alloc", on: onNothing},
	705: {name: "MPI_T_event_handle_free", on: onNothing},
	706: {name: "MPI_T_event_handle_get_info", on: onNothing},
	707: {name: "MPI_T_event_handle_set_info", on: onNothing},
	708: {name: "MPI_T_event_read", on: onNothing},
	709: {name: "MPI_T_event_register_callback", on: onNothing},
	710: {name: "MPI_T_event_set_dropped_handler", on: onNothing},
	711: {name: "MPI_T_finalize", on: onNothing},
	712: {name: "MPI_T_init_thread", on: onNothing},
	713: {name: "MPI_T_pvar_get_index", on: onNothing},
	714: {name: "MPI_T_pvar_get_info", on: onNothing},
	715: {name: "MPI_T_pvar_get_num", on: onNothing},
	716: {name: "MPI_T_pvar_handle_alloc", on: onNothing},
	717: {name: "MPI_T_pvar_handle_free", on: onNothing},
	718: {name: "MPI_T_pvar_read", on: onNothing},
	719: {name: "MPI_T_pvar_readreset", on: onNothing},
	720: {name: "MPI_T_pvar_reset", on: onNothing},
	721: {name: "MPI_T_pvar_session_create", on: onNothing},
	722: {name: "MPI_T_pvar_session_free", on: onNothing},
	723: {name: "MPI_T_pvar_start", on: onNothing},
	724: {name: "MPI_T_pvar_stop", on: onNothing},
	725: {name: "MPI_T_pvar_write", on: onNothing},
	726: {name: "MPI_T_source_get_info", on: onNothing},
	727: {name: "MPI_T_source_get_num", on: onNothing},
	728: {name: "MPI_T_source_get_timestamp", on: onNothing},
	729: {name: "MPIX_Allreduce_enqueue"},
	730: {name: "MPIX_Allreduce_enqueue_c"},
	731: {name: "MPIX_Async_get_state"},
	732: {name: "MPIX_Async_spawn"},
	733: {name: "MPIX_Async_start"},
	734: {name: "MPIX_Comm_get_stream"},
	735: {name: "MPIX_Comm_test_threadcomm"},
	736: {name: "MPIX_Delete_error_class"},
	737: {name: "MPIX_Delete_error_code"},
	738: {name: "MPIX_Delete_error_string"},
	739: {name: "MPIX_Grequest_class_allocate"},
	740: {name: "MPIX_Grequest_class_create"},
	741: {name: "MPIX_Grequest_start"},
	742: {name: "MPIX_Info_set_hex"},
	743: {name: "MPIX_Irecv_enqueue"},
	744: {name: "MPIX_Irecv_enqueue_c"},
	745: {name: "MPIX_Isend_enqueue"},
	746: {name: "MPIX_Isend_enqueue_c"},
	747: {name: "MPIX_Recv_enqueue"},
	748: {name: "MPIX_Recv_enqueue_c"},
	749: {name: "MPIX_Request_is_complete"},
	750: {name: "MPIX_Send_enqueue"},
	751: {name: "MPIX_Send_enqueue_c"},
	752: {name: "MPIX_Start_progress_thread"},
	753: {name: "MPIX_Stop_progress_thread"},
	754: {name: "MPIX_Stream_comm_create"},
	755: {name: "MPIX_Stream_comm_create_multiplex"},
	756: {name: "MPIX_Stream_create"},
	757: {name: "MPIX_Stream_free"},
	758: {name: "MPIX_Stream_irecv"},
	759: {name: "MPIX_Stream_irecv_c"},
	760: {name: "MPIX_Stream_isend"},
	761: {name: "MPIX_Stream_isend_c"},
	762: {name: "MPIX_Stream_progress"},
	763: {name: "MPIX_Stream_recv"},
	764: {name: "MPIX_Stream_recv_c"},
	765: {name: "MPIX_Stream_send"},
	766: {name: "MPIX_Stream_send_c"},
	767: {name: "MPIX_Threadcomm_finish"},
	768: {name: "MPIX_Threadcomm_free"},
	769: {name: "MPIX_Threadcomm_init"},
	770: {name: "MPIX_Threadcomm_start"},
	771: {name: "MPIX_Type_iov"},
	772: {name: "MPIX_Type_iov_len"},
	773: {name: "MPIX_Wait_enqueue"},
	774: {name: "MPIX_Waitall_enqueue"},
}
