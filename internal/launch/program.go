package launch

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/railyard-mpi/railyard/internal/launch/console"
	"github.com/railyard-mpi/railyard/internal/launch/guard"
	"github.com/railyard-mpi/railyard/internal/launch/machine"
	"github.com/railyard-mpi/railyard/internal/launch/protocol"
)

// A program is what the ranks execute.
type program struct {
	// path is the executable, and name its first argument. For a Go package,
	// build sets them.
	path, name string
	// The rest is for a Go package: where to run the go command, what to give
	// it, and a directory, not yet made, for all that it writes.
	dir, target, scratch string
}

// findProgram decides what the user's word means.
func findProgram(word string) (*program, *Failure) {
	path, lookErr := exec.LookPath(word)
	info, statErr := os.Stat(word)
	exists, bare := statErr == nil, !strings.Contains(word, "/")
	p := &program{name: word}
	switch {
	case exists && strings.HasSuffix(word, ".go") && !info.IsDir():
		p.dir, p.target = filepath.Dir(word), "./"+filepath.Base(word)
	case lookErr == nil:
		p.path = path
		return p, nil
	case exists && info.IsDir():
		p.dir, p.target = word, "."
	case exists && bare:
		return nil, protocol.Failed(CodeNotFound, fmt.Errorf("%s is not in PATH: for the file here, write ./%[1]s", word))
	case exists:
		return nil, protocol.Failed(CodeCannotRun, fmt.Errorf("%s is neither an executable nor a Go package", word))
	case bare:
		return nil, protocol.Failed(CodeNotFound, fmt.Errorf("%s is not in PATH, and is not a directory here", word))
	case strings.ContainsAny(word[:1], "./-"):
		return nil, machine.CannotRun(word, errors.Unwrap(statErr))
	default:
		p.target = word // an import path
	}
	scratch, err := filepath.Abs(filepath.Join(os.TempDir(), "railyard-"+rand.Text()))
	if err != nil {
		return nil, protocol.Failed(1, err)
	}
	p.scratch = scratch
	return p, nil
}

// build compiles the package. The executable stays until the job ends, so that
// debuggers find it and a rank can run itself again.
func (p *program) build(ctx context.Context, c *Config, at guard.Post) *Failure {
	if err := os.Mkdir(p.scratch, 0o700); err != nil {
		return protocol.Failed(1, fmt.Errorf("no place to build %s (TMPDIR names one): %w", p.name, err))
	}
	bin := filepath.Join(p.scratch, "bin")
	compiler := exec.Command("go", "build", "-buildvcs=false", "-o", bin+"/", p.target)
	compiler.Dir = p.dir
	compiler.Env = append(slices.Clip(c.Env), "GOTMPDIR="+p.scratch, "TMPDIR="+p.scratch)
	compiler.Stdout, compiler.Stderr = c.Stderr, c.Stderr
	if f, ok := c.Stderr.(*os.File); ok && console.IsTerminal(f) {
		// Through a pipe, since a terminal may stop a background group that writes.
		piped := struct{ *os.File }{f}
		compiler.Stdout, compiler.Stderr = piped, piped
	}
	g, err := at.Start(compiler)
	if err != nil {
		return protocol.Failed(CodeCannotRun, fmt.Errorf("building %s needs the go command: %w", p.name, err))
	}
	if f := p.await(ctx, compiler, g, c.Signals); f != nil {
		return f
	}
	built, _ := os.ReadDir(bin)
	if len(built) != 1 {
		return protocol.Failed(1, fmt.Errorf("%s names %d programs, not one", p.name, len(built)))
	}
	p.path = filepath.Join(bin, built[0].Name())
	p.name = p.path
	return nil
}

// await waits for the compiler, and kills it if the job is ended meanwhile.
func (p *program) await(ctx context.Context, compiler *exec.Cmd, g *guard.Group, signals <-chan os.Signal) *Failure {
	defer g.Sweep()
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		err = compiler.Wait()
	}()
	var f *Failure
	for f == nil {
		select {
		case <-done:
			if err != nil {
				return protocol.Failed(1, fmt.Errorf("building %s failed: %w", p.name, err))
			}
			return nil
		case <-ctx.Done():
			f = cancelled(ctx)
		case s := <-signals:
			if s, _ := s.(syscall.Signal); protocol.EndsJob(s) {
				f = protocol.Interrupted(s)
			} else if s == syscall.SIGTSTP {
				suspend()
			}
		}
	}
	g.Sweep()
	<-done
	return f
}

// cancelled returns the failure of a job whose context has ended. The cause may be one already.
func cancelled(ctx context.Context) *Failure {
	if f, ok := errors.AsType[*Failure](context.Cause(ctx)); ok {
		return f
	}
	return protocol.Failed(1, fmt.Errorf("the job was ended: %w", context.Cause(ctx)))
}
