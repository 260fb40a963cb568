package bootstrap

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"strings"
	"time"

	"go.uber.org/atomic"

	"github.com/railyard-mpi/railyard/btl/socket"
	"github.com/railyard-mpi/railyard/internal/launch/control"
)

// The variables of a job that has no launcher.
const (
	rankVariable       = "RAILYARD_RANK"
	sizeVariable       = "RAILYARD_SIZE"
	rootVariable       = "RAILYARD_ROOT"
	secretVariable     = "RAILYARD_SECRET"
	secretFileVariable = "RAILYARD_SECRET_FILE"
	recoverVariable    = "RAILYARD_RECOVER"
	triesVariable      = "RAILYARD_REPLAY_TRIES"
	// indexVariable is the number of a pod in a Kubernetes Indexed Job.
	indexVariable = "JOB_COMPLETION_INDEX"
)

// The default and the limit of triesVariable, as in the table of settings.
const defaultTries, maxTries = 10, 1 << 16

// spareDescriptors is what the root needs besides one for each guest.
const spareDescriptors = 32

// partingTimeout bounds the exchange in which ranks learn why a job cannot start.
const partingTimeout = 2 * time.Second

// A rootSource exchanges cards at rank 0, the root, to which every other rank is
// a guest. They always speak TLS. No connection outlives the fence, so the
// root is then a rank like any. A job that replaces ranks keeps its connections,
// in a hub and in stays, which are built on this.
type rootSource struct {
	job     Job
	address string
	key     [32]byte
	cards   [][]byte

	// These are the root's.
	listener  net.Listener
	gathering *gathering
	mark      uint64 // tells its own call from that of another rank 0

	// begun is set by exchange, or by an abort that comes first.
	begun  atomic.Bool
	active context.Context // ends with Abort or Close
	end    context.CancelCauseFunc
}

func joinRoot(ctx context.Context, e environment) (Bootstrap, error) {
	rankName, secretName := e.either(rankVariable, indexVariable), e.either(secretVariable, secretFileVariable)
	if err := e.needAll(rankName, sizeVariable, rootVariable, secretName); err != nil {
		return nil, err
	}
	job, err := e.place(rankName, sizeVariable)
	if err != nil {
		return nil, err
	}
	address, loopback, err := control.ParseRoot(e.get(rootVariable))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", rootVariable, err)
	}
	if job.Secret, err = e.secret(ctx); err != nil {
		return nil, err
	}
	job.OneMachine = loopback.IsValid() || job.Size == 1
	job.Replaces = strings.EqualFold(strings.Join(strings.Fields(e.get(recoverVariable)), ""), "replay")
	tries := defaultTries
	if job.Replaces && e.hasAny(triesVariable) {
		if tries, err = e.number(triesVariable, 0, maxTries); err != nil {
			return nil, err
		}
	}

	s := newRootSource(job, address)
	if job.Rank == 0 && job.Size > 1 {
		// Any other address may be a service's or a NAT's, and not this host's own.
		local := address[strings.LastIndexByte(address, ':'):]
		if loopback.IsValid() {
			local = s.address
		}
		if s.listener, err = socket.Listen(ctx, net.ListenConfig{}, local); err != nil {
			s.release(err)
			return nil, fmt.Errorf("rank 0 cannot listen for %s=%s (is there a second rank 0, or another job?): %w", rootVariable, s.address, err)
		}
	}
	switch {
	case !job.Replaces:
		return &ordered{job: job, source: s}, nil
	case job.Rank == 0:
		return openHub(s, tries), nil
	}
	return beginStay(ctx, s)
}

func newRootSource(job Job, address string) *rootSource {
	s := &rootSource{job: job, address: address, key: rootKey(job.Secret)}
	if job.Rank == 0 {
		s.gathering, s.mark = newGathering(job.Size), rand.Uint64()
	}
	s.active, s.end = context.WithCancelCause(context.Background())
	return s
}

// rootKey derives a key that opens no connection but the root's.
func rootKey(secret []byte) [32]byte {
	mac := hmac.New(sha256.New, secret)
	mac.Write([]byte("railyard root"))
	return [32]byte(mac.Sum(nil))
}

func (s *rootSource) exchange(ctx context.Context, card []byte) (err error) {
	if s.begun.Swap(true) {
		return errEnded
	}
	ctx, release := bounded(ctx)
	defer release()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(s.active, func() { cancel(context.Cause(s.active)) })()
	switch {
	case s.job.Size == 1:
		s.cards = [][]byte{card}
	case s.job.Rank == 0:
		s.cards, err = s.gather(ctx, card)
	default:
		s.cards, err = s.visit(ctx, card)
	}
	return err
}

func (s *rootSource) card(_ context.Context, rank int) ([]byte, error) { return s.cards[rank], nil }

// abort fails the fence for all who have come to it. Before the fence it spends a
// moment on telling them, so that they need not wait for their time-out. After the
// fence there is nobody to tell.
func (s *rootSource) abort(code int, reason string) error {
	how := control.Aborted(code, reason)
	defer s.release(errors.New(how))
	if s.begun.Swap(true) || s.job.Size == 1 {
		return nil
	}
	if why := fmt.Errorf("rank %d %s", s.job.Rank, how); s.job.Rank == 0 {
		s.turnAway(why)
	} else {
		s.excuse(why)
	}
	return nil
}

func (s *rootSource) leave(context.Context) error {
	s.release(errors.New(control.LeftEarly))
	return nil
}

func (s *rootSource) release(why error) {
	s.end(why)
	if s.listener != nil {
		s.listener.Close()
	}
}

// givingUp says why this rank's wait under ctx has ended.
func (s *rootSource) givingUp(ctx context.Context) error {
	switch cause := context.Cause(ctx); {
	case errors.Is(cause, context.DeadlineExceeded):
		return explained{fmt.Sprintf("rank %d timed out", s.job.Rank), cause}
	case errors.Is(cause, context.Cause(s.active)):
		return fmt.Errorf("rank %d %w", s.job.Rank, cause)
	default:
		return explained{fmt.Sprintf("rank %d stopped waiting (%v)", s.job.Rank, cause), ctx.Err()}
	}
}

// An explained error has a cause for errors.Is, and better words than the cause's.
type explained struct {
	text  string
	cause error
}

func (e explained) Error() string { return e.text }
func (e explained) Unwrap() error { return e.cause }
