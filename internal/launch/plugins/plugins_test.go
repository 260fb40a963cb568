package plugins

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/railyard-mpi/railyard/btl"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestTheNameIsFoundAnywhereInAnExecutable(t *testing.T) {
	path := filepath.Join(t.TempDir(), "program")
	for _, at := range []int{0, blockSize - len(variable), blockSize - 1, blockSize, 2*blockSize - 5} {
		for name, want := range map[string]bool{variable: true, variable[:len(variable)-1]: false} {
			if err := os.WriteFile(path, append(make([]byte, at), name...), 0o600); err != nil {
				t.Fatal(err)
			}
			if got, err := WillCall(path); got != want || err != nil {
				t.Errorf("with %q at %d: got %v, %v", name, at, got, err)
			}
		}
	}
}

func serve(t *testing.T, answer func(*Line, Hello)) *Server {
	t.Helper()
	s, err := Serve(answer, func(err error) { t.Error(err) })
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	name, value, _ := strings.Cut(s.Env(), "=")
	t.Setenv(name, value)
	return s
}

func TestOnlyACallerWithThePasswordIsHeard(t *testing.T) {
	s := serve(t, func(l *Line, hello Hello) { _ = l.Reply(Answer{Ranks: len(hello.Settings["udp"])}) })
	if _, err := dial(strings.Repeat("x", passwordSize), s.listener.Addr().String(), Hello{}); err == nil {
		t.Error("a stranger is answered")
	}
	call, err := Dial([]btl.Transport{{Name: "udp", Settings: make([]btl.Setting, 2)}}, nil)
	if err != nil || call.Ranks != 2 {
		t.Fatalf("got %+v, %v", call, err)
	}
	call.Close()
}

func TestACallThatIsNotAnsweredEndsWhenTheCommandGoes(t *testing.T) {
	heard, ended := make(chan struct{}), make(chan error)
	s := serve(t, func(*Line, Hello) { close(heard) })
	go func() {
		_, err := Dial(nil, nil)
		ended <- err
	}()
	<-heard
	s.Close()
	if err := <-ended; err == nil || !strings.Contains(err.Error(), "has gone") {
		t.Errorf("got %v", err)
	}
}
