package replay

import "fmt"

// A StepKind says what a step does. A step is work that all ranks do together and
// that no replacement can repeat, such as taking a checkpoint. It talks only on
// communicators that are excluded from replay. Unless it is Fragile, its work comes before
// Replayer.Enter, and is tried again after a death.
//
// The steps divide the run into epochs, each with its own numbers for messages and
// outcomes. A replacement runs the epochs before Restoring again, skipping the steps
// between them. From there it goes straight to the epoch after the last Saving.
type StepKind uint8

// The kinds of step.
const (
	// Opening and Closing keep every log.
	Opening StepKind = iota
	Closing
	// Restoring happens at most once. What was logged before it is kept for good.
	Restoring
	// Saving has committed a checkpoint of a cut, so the logs since Restoring go.
	Saving
	// Leaving never ends: the ranks close their engines, and the logs go with them.
	Leaving
)

// Fragile reports whether a death inside such a step ends the job.
func (k StepKind) Fragile() bool { return k >= Saving }

// String says what a job is doing in such a step.
func (k StepKind) String() string {
	if names := [...]string{"opening its checkpoints", "closing its checkpoints", "restoring", "saving", "leaving"}; int(k) < len(names) {
		return names[k]
	}
	return fmt.Sprintf("StepKind(%d)", uint8(k))
}

// A Step describes a step that has been entered.
type Step struct {
	// Past says that the job did this step before this rank was replaced. The
	// caller must reach the same state by itself, and then Leave.
	Past bool
	// Note is what the latest step of Restoring or Saving gave to Leave.
	Note uint64
	// Deaths counts the replacements so far. In a fragile step it is the same on
	// every rank.
	Deaths uint64
}
