package plugins

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"time"
)

// passwordTime is how long a caller has to give the password.
const passwordTime = time.Minute

// A Server is the command's end of the line.
type Server struct {
	listener net.Listener
	password string
	stop     context.CancelFunc
	calls    sync.WaitGroup
}

// Serve calls answer for each call, on a goroutine of its own. The line stays open until the
// program hangs up or the server is closed, so a program that gets no answer waits. If no more
// calls can be taken, it calls fail.
func Serve(answer func(*Line, Hello), fail func(error)) (*Server, error) {
	address := "@railyard-" + rand.Text() // an abstract name, which goes with the process
	if runtime.GOOS != "linux" {
		address = filepath.Join(os.TempDir(), address[1:])
	}
	listener, err := net.Listen("unix", address)
	if err != nil {
		return nil, fmt.Errorf("there is no socket on which to ask the program for its transports: %w", err)
	}
	ctx, stop := context.WithCancel(context.Background())
	s := &Server{listener: listener, password: rand.Text()[:passwordSize], stop: stop}
	s.calls.Go(func() {
		for {
			conn, err := listener.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			}
			if err != nil {
				fail(fmt.Errorf("asking the program for its transports: %w", err))
				return
			}
			s.calls.Go(func() { s.take(ctx, newLine(conn), answer) })
		}
	})
	return s, nil
}

func (s *Server) take(ctx context.Context, l *Line, answer func(*Line, Hello)) {
	defer l.Close()
	defer context.AfterFunc(ctx, l.Close)()
	if !s.admits(l.conn) {
		return
	}
	hello, err := receive[Hello](l)
	if err != nil {
		return // the caller has died, which the launcher reports
	}
	answer(l, hello)
	_, _ = io.Copy(io.Discard, l.conn) // it only waits for the end
}

func (s *Server) admits(conn net.Conn) bool {
	given := make([]byte, passwordSize)
	_ = conn.SetReadDeadline(time.Now().Add(passwordTime)) // it fails only once conn is closed
	_, err := io.ReadFull(conn, given)
	_ = conn.SetReadDeadline(time.Time{})
	return err == nil && subtle.ConstantTimeCompare(given, []byte(s.password)) == 1
}

// Reply tells the caller how to go on.
func (l *Line) Reply(a Answer) error { return send(l, a) }

// Env returns the variable that leads a program to the server, as NAME=VALUE.
func (s *Server) Env() string { return variable + "=" + s.password + s.listener.Addr().String() }

// Close hangs up on every caller, and waits for the calls of answer. It is for when the
// program's processes have gone.
func (s *Server) Close() {
	_ = s.listener.Close() // nothing more is wanted of it
	s.stop()
	s.calls.Wait()
}
