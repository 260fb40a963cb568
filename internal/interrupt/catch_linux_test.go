//go:build amd64 || arm64

package interrupt

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// raise returns when the handler, if there is one, has run.
func raise() {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	_ = unix.Tgkill(os.Getpid(), unix.Gettid(), unix.SIGINT)
}

func TestSIGINTIsCaughtOnlyWhileTheProgramHasNoUseForIt(t *testing.T) {
	const variable, killed, survived = "INTERRUPT_TEST_PROGRAM", "signal: interrupt", "exit status 0"
	caught, own := make(chan struct{}, 8), make(chan os.Signal, 1)
	catch := func() func() { return Catch(func() { caught <- struct{}{} }) }
	expectNoHandler := func() {
		if swapAction(unix.SIGINT, nil).handler == handlerAddress() {
			fmt.Println("the handler is installed")
		}
	}
	programs := map[string]struct {
		run  func()
		want string
	}{
		"caught twice": {want: survived, run: func() {
			catch()
			for range 2 {
				raise()
				<-caught
			}
			if signal.Ignored(unix.SIGINT) {
				fmt.Println("it reads as ignored")
			}
		}},
		"another signal is asked for": {want: survived, run: func() { catch(); signal.Notify(own, unix.SIGTERM); raise(); <-caught }},
		"released":                    {want: killed, run: func() { catch()(); raise() }},
		"released and reset":          {want: killed, run: func() { catch()(); signal.Reset(); raise() }},
		"Notify before":               {want: survived, run: func() { signal.Notify(own, unix.SIGINT); catch(); expectNoHandler(); raise(); <-own }},
		"Notify after":                {want: survived, run: func() { catch(); signal.Notify(own, unix.SIGINT); expectNoHandler(); raise(); <-own }},
		"Notify outlasts the release": {want: survived, run: func() { release := catch(); signal.Notify(own, unix.SIGINT); release(); raise(); <-own }},
		"Notify and Reset":            {want: killed, run: func() { catch(); signal.Notify(own, unix.SIGINT); signal.Reset(); raise() }},
		"NotifyContext and stop": {want: killed, run: func() {
			catch()
			ctx, stop := signal.NotifyContext(context.Background(), unix.SIGINT)
			raise()
			<-ctx.Done()
			stop()
			raise()
		}},
		"ignored before": {want: survived, run: func() { signal.Ignore(unix.SIGINT); release := catch(); expectNoHandler(); release(); raise() }},
		"ignored after":  {want: survived, run: func() { release := catch(); signal.Ignore(unix.SIGINT); expectNoHandler(); release(); raise() }},
		"a child": {want: survived, run: func() {
			catch()
			if err := exec.Command("sh", "-c", "kill -INT $$").Run(); err == nil {
				fmt.Println("the child ignores SIGINT")
			}
		}},
	}
	if p, ok := programs[os.Getenv(variable)]; ok {
		p.run()
		os.Exit(0)
	}
	// A shell has its background jobs ignore SIGINT. A child inherits that, but not a handler.
	signal.Notify(own, unix.SIGINT)
	defer signal.Stop(own)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for name, p := range programs {
		cmd := exec.CommandContext(ctx, os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), variable+"="+name, "GORACE=atexit_sleep_ms=0")
		output, _ := cmd.CombinedOutput()
		if got := cmd.ProcessState.String(); got != p.want || len(output) > 0 {
			t.Errorf("%s: got %s and %q, want %s", name, got, output, p.want)
		}
	}
}
