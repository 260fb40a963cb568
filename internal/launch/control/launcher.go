package control

// A Launcher is what a rank can tell railyard run, beyond what it tells any bootstrap.
// Its methods may be called from any goroutine. They report no error, since a
// launcher that has gone has no use for what they say.
type Launcher interface {
	// OnQuestion has dump called, from any goroutine, when the launcher asks what this
	// rank is doing. What dump returns must fit one message.
	OnQuestion(dump func() []byte)
	// OnPulse is like OnQuestion, for the launcher's regular check that this rank makes progress.
	OnPulse(pulse func() []byte)
	// Tracer returns the function that sends the launcher a batch of events, or nil if
	// the launcher wants none.
	Tracer() func(batch []byte)

	// Saving says whether this rank answers SIGTERM by saving a checkpoint.
	Saving(on bool)
	// Futile says whether starting the job again would be of no use.
	Futile(is bool)
	// Erred says why this rank is about to exit, though the job may go on.
	Erred(reason string)
	// GivenUp asks the launcher to end a rank that this one has given up.
	GivenUp(rank int, incarnation uint32, reason string)
}

// NoLauncher is the Launcher of a job that railyard run did not start. It does nothing.
type NoLauncher struct{}

// OnQuestion implements Launcher.
func (NoLauncher) OnQuestion(func() []byte) {}

// OnPulse implements Launcher.
func (NoLauncher) OnPulse(func() []byte) {}

// Tracer implements Launcher.
func (NoLauncher) Tracer() func([]byte) { return nil }

// Saving implements Launcher.
func (NoLauncher) Saving(bool) {}

// Futile implements Launcher.
func (NoLauncher) Futile(bool) {}

// Erred implements Launcher.
func (NoLauncher) Erred(string) {}

// GivenUp implements Launcher.
func (NoLauncher) GivenUp(int, uint32, string) {}
