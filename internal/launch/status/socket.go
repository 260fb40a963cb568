package status

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"time"
)

// This file carries a report from a launcher to the command. To connect is to ask,
// so the launcher reads nothing. Each end makes sure that the other is its own user's.

const (
	// Patience is how long a launcher waits for its ranks' answers.
	Patience = 2 * time.Second
	// exchangeTimeout bounds all the rest, at either end.
	exchangeTimeout = 10 * time.Second
	// acceptPause follows a failure to accept, such as a lack of descriptors.
	acceptPause = 100 * time.Millisecond
	// maxReport holds the longest answer of each rank of the largest job.
	maxReport = 512 << 20
)

// A Job is a launcher that can be asked.
type Job struct {
	PID     int    `json:"pid"`
	Command string `json:"command"`

	socket string
}

// Serve answers railyard status with what report returns, one caller at a time, until
// stop is called. That ends report's context, and waits for it.
func Serve(report func(context.Context) (Report, error)) (stop func(), err error) {
	l, err := listen()
	if err != nil {
		return nil, err
	}
	return serve(l, os.Geteuid(), report), nil
}

func serve(l *net.UnixListener, user int, report func(context.Context) (Report, error)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	serving.Go(func() {
		for ctx.Err() == nil {
			if conn, err := l.AcceptUnix(); err == nil {
				answer(ctx, conn, user, report)
				continue
			}
			select {
			case <-time.After(acceptPause):
			case <-ctx.Done():
			}
		}
	})
	return func() {
		cancel()
		l.Close()
		serving.Wait()
	}
}

func answer(ctx context.Context, conn *net.UnixConn, user int, report func(context.Context) (Report, error)) {
	defer conn.Close()
	if checkPeer(conn, user) != nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, Patience+exchangeTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if r, err := report(ctx); err == nil {
		_ = json.NewEncoder(conn).Encode(r) // the caller need not wait for it
	}
}

// Ask returns the report of the launcher with a process id.
func Ask(ctx context.Context, pid int) (Report, error) {
	jobs, err := Jobs()
	if err != nil {
		return Report{}, err
	}
	// Anybody can give a socket any name, so more than one may claim the process.
	err = fmt.Errorf("process %d is no railyard run of this user that has started its ranks", pid)
	for _, job := range slices.DeleteFunc(jobs, func(j Job) bool { return j.PID != pid }) {
		var r Report
		if r, err = job.ask(ctx, os.Geteuid()); err == nil {
			return r, nil
		}
	}
	return Report{}, err
}

func (j Job) ask(ctx context.Context, user int) (r Report, err error) {
	ctx, cancel := context.WithTimeout(ctx, Patience+exchangeTimeout)
	defer cancel()
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: j.socket})
	if err == nil {
		defer conn.Close()
		defer context.AfterFunc(ctx, func() { conn.Close() })()
		if err = checkPeer(conn, user); err == nil {
			err = json.NewDecoder(io.LimitReader(conn, maxReport)).Decode(&r)
		}
	}
	switch {
	case err == nil:
		return r, nil
	case ctx.Err() != nil:
		return Report{}, fmt.Errorf("job %d did not answer (is it suspended?): %w", j.PID, ctx.Err())
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return Report{}, fmt.Errorf("job %d ended before it had answered", j.PID)
	}
	return Report{}, fmt.Errorf("asking job %d: %w", j.PID, err)
}
