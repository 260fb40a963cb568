// Package replay is what packages mpi and ckpt say to the pml in order to replace a dead rank.
// It lies below pml, so a type parameter stands for pml's communicator.
package replay

import "context"

// A Replayer is an engine's part in replay. While there is one, a peer's death fails
// no operation of a logged communicator: they wait for its next incarnation, which
// AddPeers brings. A standard send commits when it starts, as it goes into the log.
type Replayer[Comm any] interface {
	// Join is called once, when every rank has been added and before the first send. A
	// replacement waits here until the others have told it what they know of it.
	Join(ctx context.Context) error
	// Exclude leaves a communicator out of replay, as System and every Recovery are. Its
	// messages are not logged, those of a rank that dies are dropped, and an operation
	// fails while its peer is dead. Each member calls it with the pml.CommID before it adds the
	// communicator, since another member's revocation may come at any moment after that.
	Exclude(id uint64)
	// RevokeAfter has an excluded communicator revoked as soon as Deaths is not deaths.
	// Otherwise an operation could wait for a replacement that knows nothing of it.
	RevokeAfter(c Comm, deaths uint64)
	// Forbid says that the program has done something which a replacement could not
	// repeat, as in "the program uses windows". Any later death ends the job.
	Forbid(why string)
	// AwaitReplacements comes before each try at the work of a step that is not fragile. It waits
	// for any replacement that is on its way, as long as Config.Patience allows, and returns
	// Deaths. That is an outcome on c: a replacement gets what its first incarnation did, or else
	// has caught up.
	AwaitReplacements(c Comm) (deaths uint64, err error)
	// Enter begins a step. Every rank must have come to it, as a barrier on a logged
	// communicator shows. For a fragile one it waits as AwaitReplacements does. After an error no step
	// has begun.
	Enter(kind StepKind) (Step, error)
	// Leave ends the step, and returns the number of the epoch that follows. No rank may
	// go on before all have left, as a barrier on a logged communicator shows, and in a
	// step of Saving it comes before Cut.Resume. A step that has failed, on every rank,
	// begins no epoch, and rules replay out until the next checkpoint.
	Leave(note uint64, failure error) (epoch uint32)
	// Crowded reports whether so much has been kept since the last checkpoint that it
	// is time for another.
	Crowded() bool
	// Deaths counts the ranks that this one knows to have died, whether or not they have
	// been replaced yet.
	Deaths() uint64
	// Activity counts the messages that the program has sent on logged communicators, and
	// the receives and probes there that have been reported to it.
	Activity() uint64
	// Receiving returns the memory that the receives on logged communicators may have
	// written, or may yet write, without the program having been told.
	Receiving() (memory [][]byte)
	// Unask forgets the tests and the probes of this epoch, which must all have been in vain.
	// It is for a replacement that finds that it has made them on its way back to the
	// checkpoint, where its first incarnation made them before that.
	Unask()
	// Doubt says whether a replacement that has restored has yet to show that it is in step.
	// While it has, a wait that lasts too long counts as divergence. So does a first message
	// that no other rank has had from its first incarnation, unless Unask comes before that: it might
	// be one that leads up to the checkpoint, and its receiver would take it for new.
	Doubt(bool)
}
