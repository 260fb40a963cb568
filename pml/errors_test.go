package pml_test

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/railyard-mpi/railyard/pml"
)

// refusals has, for each exported call that can fail, a way to make it. Each gets a job of its own.
func refusals(t *testing.T) map[string]func(*pml.Engine) error {
	ctx, none := bounded(t), pml.Layout{}
	ended, cancel := context.WithCancel(ctx)
	cancel()
	const nobody = 9
	wait := func(r pml.Request) error { return errorOf(r.Wait(ctx)) }
	window := func(e *pml.Engine) *pml.Window {
		w, err := e.World().AddWindow(none, nil)
		check(t, err)
		return w
	}
	return map[string]func(*pml.Engine) error{
		"Engine.AddComm":  func(e *pml.Engine) error { return errorOf(e.AddComm(0, nil)) },
		"Engine.AddPeers": func(e *pml.Engine) error { return e.AddPeers(nil) },
		"Engine.Alloc":    func(e *pml.Engine) error { return errorOf(e.Alloc(-1)) },
		"Engine.Free":     func(e *pml.Engine) error { return e.Free(make([]byte, 1)) },
		"Engine.Go":       func(e *pml.Engine) error { return wait(e.Go(nil)) },
		"Engine.Close": func(e *pml.Engine) error {
			e.World().Irecv(nil, none, 0, 0)
			return e.Close(ctx)
		},

		"Comm.Send":            func(e *pml.Engine) error { return e.World().Send(ctx, nil, none, nobody, 0, pml.Standard) },
		"Comm.Send, too late":  func(e *pml.Engine) error { return e.World().Send(ended, nil, none, 0, 0, pml.Standard) },
		"Comm.Isend":           func(e *pml.Engine) error { return wait(e.World().Isend(nil, none, nobody, 0, pml.Standard)) },
		"Comm.Recv":            func(e *pml.Engine) error { return errorOf(e.World().Recv(ctx, nil, none, nobody, 0)) },
		"Comm.Recv, too late":  func(e *pml.Engine) error { return errorOf(e.World().Recv(ended, nil, none, 0, 0)) },
		"Comm.Irecv":           func(e *pml.Engine) error { return wait(e.World().Irecv(nil, none, nobody, 0)) },
		"Comm.Irecv, too late": func(e *pml.Engine) error { return errorOf(e.World().Irecv(nil, none, 0, 0).Wait(ended)) },
		"Comm.Sendrecv": func(e *pml.Engine) error {
			return errorOf(e.World().Sendrecv(ctx, nil, none, nobody, 0, nil, none, 0, 0))
		},
		"Comm.Sendrecv, source": func(e *pml.Engine) error {
			return errorOf(e.World().Sendrecv(ctx, nil, none, 0, 0, nil, none, nobody, 0))
		},
		"Comm.Sendrecv, too late": func(e *pml.Engine) error { return errorOf(e.World().Sendrecv(ended, nil, none, 0, 0, nil, none, 0, 0)) },
		"Comm.Sendrecv, truncated": func(e *pml.Engine) error {
			return errorOf(e.World().Sendrecv(ctx, []byte("long"), none, 0, 0, nil, none, 0, 0))
		},
		"Comm.Discard": func(e *pml.Engine) error { return e.World().Discard(nobody, 0) },
		"Comm.Probe":   func(e *pml.Engine) error { return errorOf(e.World().Probe(ctx, nobody, 0)) },
		"Comm.Iprobe": func(e *pml.Engine) error {
			_, _, err := e.World().Iprobe(nobody, 0)
			return err
		},
		"Comm.Claim": func(e *pml.Engine) error {
			_, _, err := e.World().Claim(ctx, nobody, 0)
			return err
		},
		"Comm.Iclaim": func(e *pml.Engine) error {
			_, _, _, err := e.World().Iclaim(nobody, 0)
			return err
		},
		"Comm.AddWindow": func(e *pml.Engine) error {
			window(e)
			return errorOf(e.World().AddWindow(none, nil))
		},
		"Message.Irecv": func(e *pml.Engine) error {
			check(t, e.World().Send(ctx, []byte("long"), none, 0, 0, pml.Standard))
			m, _, err := e.World().Claim(ctx, 0, 0)
			check(t, err)
			return wait(m.Irecv(nil, none))
		},
		"Persistent.Start": func(e *pml.Engine) error {
			p := e.World().RecvInit(nil, none, 0, 0)
			p.Start()
			return wait(p.Start())
		},
		"pml.WaitAny": func(e *pml.Engine) error {
			r := e.World().Irecv(nil, none, 0, 0)
			return errorOf(pml.WaitAny(ended, 1, func(int) pml.Request { return r }))
		},

		"Window.Detach":  func(e *pml.Engine) error { return window(e).Detach(ctx, 0) },
		"Window.Find":    func(e *pml.Engine) error { return errorOf(window(e).Find(ctx, nobody, 0)) },
		"Window.Publish": func(e *pml.Engine) error { return window(e).Publish(0, 0) },
		"Window.Flush":   func(e *pml.Engine) error { return window(e).Flush(ctx, nobody) },
		"Window.Lock":    func(e *pml.Engine) error { return errorOf(window(e).Lock(ctx, nobody, true)) },
		"Window.Unlock":  func(e *pml.Engine) error { return window(e).Unlock(ctx, 0) },
		"Window.Attach": func(e *pml.Engine) error {
			w := window(e)
			check(t, w.Remove(ctx))
			return errorOf(w.Attach(nil))
		},

		"Checkpointer.Quiesce": func(e *pml.Engine) error { return errorOf(e.Checkpointer().Quiesce(ctx, nil, pml.CutOptions{})) },
		"Checkpointer.Restore": func(e *pml.Engine) error { return e.Checkpointer().Restore([]pml.Envelope{{}}, nil, nil) },
		"Cut.Capture": func(e *pml.Engine) error {
			check(t, e.World().Send(ctx, nil, none, 0, 0, pml.Standard))
			cut, err := e.Checkpointer().Quiesce(ctx, e.World(), pml.CutOptions{})
			check(t, err)
			cut.Resume()
			return cut.Capture(nil)
		},
	}
}

func errorOf[T any](_ T, err error) error { return err }

func requireOp(t *testing.T, err error, want string) {
	t.Helper()
	if e, ok := errors.AsType[*pml.Error](err); !ok || e.Op != want {
		t.Errorf("got %v, want an Error whose Op is %q", err, want)
	}
}

func TestAnErrorHasTheNameOfItsCall(t *testing.T) {
	for name, refusal := range refusals(t) {
		method, _, _ := strings.Cut(name, ",")
		_, want, _ := strings.Cut(method, ".")
		requireOp(t, refusal(newJob(t, 1, nil)[0]), want)
	}
}

func TestTheErrorOfAnAccessHasTheNameOfItsAction(t *testing.T) {
	ctx := bounded(t)
	ended, cancel := context.WithCancel(ctx)
	cancel()
	w, err := newJob(t, 1, nil)[0].World().AddWindow(pml.Layout{}, nil)
	check(t, err)
	for action, want := range []string{pml.Get: "Get", pml.Put: "Put", pml.Load: "Load", pml.Update: "Update", pml.CompareAndSwap: "CompareAndSwap"} {
		a := &pml.Access{Action: pml.Action(action), Rank: 9}
		requireOp(t, w.Do(ctx, a), want)
		requireOp(t, w.Do(ended, a), want)
		requireOp(t, errorOf(w.Start(a).Wait(ctx)), want)
	}
}

func TestEveryMethodThatCanFailHasItsErrorTested(t *testing.T) {
	tested := refusals(t)
	excused := []string{
		"Window.Do", "Window.Start", // these name the action
		"Window.Remove", // it only passes on the errors of its Detach
	}
	fallible := []reflect.Type{reflect.TypeFor[error](), reflect.TypeFor[pml.Request]()}
	for _, receiver := range []reflect.Type{
		reflect.TypeFor[pml.Engine](), reflect.TypeFor[pml.Comm](), reflect.TypeFor[pml.Message](), reflect.TypeFor[pml.Persistent](),
		reflect.TypeFor[pml.Window](), reflect.TypeFor[pml.Checkpointer](), reflect.TypeFor[pml.Cut](),
	} {
		for method := range reflect.PointerTo(receiver).Methods() {
			name, results := receiver.Name()+"."+method.Name, method.Type.NumOut()
			if results > 0 && slices.Contains(fallible, method.Type.Out(results-1)) && tested[name] == nil && !slices.Contains(excused, name) {
				t.Errorf("%s is not among the refusals", name)
			}
		}
	}
}
