package conformance

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/railyard-mpi/railyard/conformance/internal/check"
)

// jobVariable holds the job of a process that the suite has started.
const jobVariable = "RAILYARD_CONFORMANCE_JOB"

// verdictMark starts a line of output that is a verdict, and not the
// transport's own chatter.
const verdictMark = "conformance-verdict: "

// served is the registry of the harnesses that this program can run when it is
// started again. Its keys are their names.
var served sync.Map

func isServed(name string) bool {
	_, ok := served.Load(name)
	return ok
}

func isWorker() bool { return os.Getenv(jobVariable) != "" }

// Serve lets the suite run the harnesses in processes of their own, which it
// makes by starting this program again with the same arguments. Call it first
// in TestMain or main. In such a process Serve does its part and exits; in any
// other it returns at once.
func Serve(harnesses ...Harness) {
	byName := make(map[string]Harness)
	for _, h := range harnesses {
		if h, err := h.resolve(); err == nil { // Run reports the error
			byName[h.Name] = h
			served.Store(h.Name, true)
		}
	}
	if !isWorker() {
		return
	}
	var j job
	if err := json.Unmarshal([]byte(os.Getenv(jobVariable)), &j); err != nil {
		fmt.Fprintf(os.Stderr, "conformance: %s does not hold a job: %v\n", jobVariable, err)
		os.Exit(2)
	}
	h, ok := byName[j.Harness]
	if !ok {
		return // a later call has it
	}
	j.run(context.Background(), h, func(v verdict) {
		v.Detail = clip(v.Detail)
		line, _ := json.Marshal(v) // it holds only text and numbers
		fmt.Printf("\n%s%s\n", verdictMark, line)
		// The job is stopped once this has been read. If the process exited before, its peers'
		// word on that might be read first, and taken for the cause.
		if v.Status == check.Fail {
			time.Sleep(j.Timeout)
		}
	})
	os.Exit(0)
}
