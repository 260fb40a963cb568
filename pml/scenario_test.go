package pml_test

// This file runs the scripts in testdata/scenarios. Each tells a story of real engines, called A,
// B and C. No frame arrives, and no time passes, unless a line says so. A script begins with its rails:
//
//	rail NAME best-effort|sound|durable [standby]     all but a durable one have checksums
//	start [ranks=2] [eager=N] [pipeline=N] [chunk=N] [unexpected=N]     the limits of pml.Config
//
// The program of a rank makes calls on the world, and names them. None holds the script up.
//
//	A Isend NAME to=B size=N [tag=N] [times=N]     likewise Issend, and Irecv with from=B
//	A Get NAME from=B region=N size=N              B Attach NAME size=N, B Detach NAME region=N
//	A Cancel NAME, A Revoke, A Close NAME, A Quiesce NAME, A Resume
//
// Every frame that is sent must have a line. It takes the oldest frame in its direction, says
// what that must be, and decides its fate. The kind and the fields are those of package wire, in
// lower case, with rail, payload (its length) and acknow besides. Give the fields that matter.
//
//	deliver A->B KIND [FIELD=VALUE...] [times=N|all]
//	lose, damage or repeat ...     it never arrives, has a bit of its payload flipped, or arrives twice
//	delay ..., and release ...     it is put aside, and arrives later
//	alter ... into FIELD=N         it arrives with another value, as if A had a bug
//	break RAIL at A                A's module reports that its paths on the rail have failed
//	pass 25ms                      time passes; every frame so far must have had its line
//
// The other lines only check.
//
//	quiet [A->B]                   nothing else has been sent, at all or in that direction
//	pending NAME..., done NAME...  calls are not complete, or have succeeded
//	failed NAME ErrX ['TEXT']      a call has failed with that cause
//	received NAME SOURCE           a call has succeeded, with the bytes of that Isend or Attach
//	captured A SOURCE...           A's cut holds just those messages
//	stats A FIELD=N...             of pml.Stats
//
// To write one, add lines until it fails: the failure lists the frames that are in flight.

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/plumbing"
	"github.com/railyard-mpi/railyard/pml"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

func TestScenarios(t *testing.T) {
	commands := make(map[string]func(*testscript.TestScript, bool, []string))
	for verb, command := range scenarioCommands {
		commands[verb] = func(ts *testscript.TestScript, negated bool, words []string) {
			s := ts.Value(scenarioKey{}).(*scenario)
			s.ts, s.failed = ts, true
			if negated {
				ts.Fatalf("a scenario's line cannot be negated")
			}
			l := &line{ts, verb, words}
			command(s, l)
			l.finish()
			s.settle()
			s.failed = false
		}
	}
	testscript.Run(t, testscript.Params{Dir: "testdata/scenarios", Cmds: commands, Setup: func(env *testscript.Env) error {
		s := &scenario{calls: make(map[string][]*call)}
		env.Values[scenarioKey{}] = s
		env.Defer(func() { s.end(env.T()) })
		return nil
	}})
}

var scenarioCommands = map[string]func(*scenario, *line){
	"rail":     (*scenario).addRail,
	"start":    (*scenario).start,
	"A":        (*scenario).call,
	"B":        (*scenario).call,
	"C":        (*scenario).call,
	"deliver":  inFlight((*scenario).arrive),
	"lose":     inFlight(func(*scenario, *frame) {}),
	"damage":   inFlight((*scenario).damage),
	"repeat":   inFlight((*scenario).repeat),
	"delay":    inFlight(func(s *scenario, f *frame) { s.delayed = append(s.delayed, f) }),
	"release":  func(s *scenario, l *line) { s.takeEach(&s.delayed, l, (*scenario).arrive) },
	"alter":    (*scenario).alter,
	"break":    (*scenario).breakRail,
	"pass":     (*scenario).pass,
	"quiet":    (*scenario).quiet,
	"pending":  (*scenario).pending,
	"done":     (*scenario).done,
	"failed":   (*scenario).failedWith,
	"received": (*scenario).received,
	"captured": (*scenario).captured,
	"stats":    (*scenario).stats,
}

type scenarioKey struct{}

// A scenario is the state of one script.
type scenario struct {
	ts     *testscript.TestScript
	failed bool // a line has begun, and has not ended

	turns             turns
	rails             []btl.Info
	ranks             []*rank
	inFlight, delayed []*frame
	calls             map[string][]*call // a name stands for several after times=N
}

type rank struct {
	*pml.Engine
	rails  map[string]*heldRail
	window *pml.Window
	cut    *pml.Cut
}

// A call is one that a rank's program has made.
type call struct {
	request pml.Request // zero if the call blocks
	buf     []byte
	data    []byte // what buf held at first, if it is there to be read
	done    bool
	err     error
}

// A line is a command that is being read. What is left of it in the end is a mistake.
type line struct {
	ts    *testscript.TestScript
	verb  string
	words []string
}

// word takes the next word.
func (l *line) word() string {
	if len(l.words) == 0 {
		l.ts.Fatalf("the line is cut short")
	}
	word := l.words[0]
	l.words = l.words[1:]
	return word
}

// rest takes all the words.
func (l *line) rest() []string {
	words := l.words
	l.words = nil
	return words
}

// option takes the word name=value, wherever it is, and returns the value.
func (l *line) option(name, otherwise string) string {
	for i, word := range l.words {
		if value, ok := strings.CutPrefix(word, name+"="); ok {
			l.words = slices.Delete(l.words, i, i+1)
			return value
		}
	}
	return otherwise
}

func (l *line) number(name string, otherwise int) int {
	n, err := strconv.Atoi(l.option(name, strconv.Itoa(otherwise)))
	l.ts.Check(err)
	return n
}

func (l *line) finish() {
	if len(l.words) > 0 {
		l.ts.Fatalf("%q means nothing here", l.words)
	}
}

// lookUp returns the entry of a table that a script has named.
func lookUp[T any](s *scenario, table map[string]T, name string) T {
	entry, ok := table[name]
	if !ok {
		s.ts.Fatalf("%q is unknown", name)
	}
	return entry
}

func (s *scenario) rankNumber(name string) int {
	n := slices.Index([]string{"A", "B", "C"}, name)
	if n < 0 || n >= len(s.ranks) {
		s.ts.Fatalf("no rank %q has been started", name)
	}
	return n
}

func (s *scenario) rank(name string) *rank { return s.ranks[s.rankNumber(name)] }

// The job.

func (s *scenario) addRail(l *line) {
	info := btl.Info{Rail: l.word(), Priority: 2, Polled: true, MaxPayload: 4096}
	info.Delivery = lookUp(s, map[string]btl.Delivery{"best-effort": btl.BestEffort, "sound": btl.Sound, "durable": btl.Durable}, l.word())
	info.Intact = info.Delivery == btl.Durable
	if len(l.words) > 0 {
		info.Priority = lookUp(s, map[string]int{"standby": 1}, l.word())
	}
	s.rails = append(s.rails, info)
}

func (s *scenario) start(l *line) {
	cfg := pml.Config{
		Rails:      bml.Config{Size: l.number("ranks", 2), Secret: []byte("secret")},
		EagerLimit: l.number("eager", 0), PipelineLimit: l.number("pipeline", 0), ChunkSize: l.number("chunk", 0),
		UnexpectedLimit: l.number("unexpected", 0),
		Internal:        plumbing.Config{Scheduler: &s.turns},
	}
	var cards [][]byte
	for n := range cfg.Rails.Size {
		r := &rank{rails: make(map[string]*heldRail)}
		var modules []btl.Module
		for _, info := range s.rails {
			r.rails[info.Rail] = &heldRail{info: info, rank: n, sent: &s.inFlight}
			modules = append(modules, r.rails[info.Rail])
		}
		open := func(context.Context, *btl.Config) ([]btl.Module, error) { return modules, nil }
		cfg.Rails.Rank = n
		cfg.Rails.Transports = []bml.Use{{Transport: btl.Transport{Name: "held", Open: open}}}
		var err error
		r.Engine, err = pml.New(context.Background(), cfg)
		s.ts.Check(err)
		s.ranks = append(s.ranks, r)
		cards = append(cards, r.Card())
	}
	for _, r := range s.ranks {
		s.ts.Check(r.AddPeers(cards...))
	}
}

// settle lets every rank do all that it can before a frame arrives or time passes.
func (s *scenario) settle() {
	for range 2 { // what a goroutine does in its turn may leave more for progress
		for _, r := range s.ranks {
			r.Progress()
		}
		s.runGoroutines()
	}
}

func (s *scenario) runGoroutines() {
	for rounds := 0; s.turns.run(); rounds++ {
		if rounds == 1000 {
			s.ts.Fatalf("a goroutine never comes to rest")
		}
	}
}

// pass leaves the engines to their background goroutines, as a program does that computes.
func (s *scenario) pass(l *line) {
	s.requireNone(s.inFlight)
	d, err := time.ParseDuration(l.word())
	s.ts.Check(err)
	for end := s.turns.now + d; s.turns.now < end; {
		s.turns.now += min(time.Millisecond, end-s.turns.now)
		s.runGoroutines()
	}
}

func (s *scenario) end(t testscript.T) {
	if s.failed {
		return // an engine may be locked
	}
	unstated := s.inFlight
	for _, r := range s.ranks {
		r.Abort()
	}
	s.runGoroutines()
	if len(unstated) > 0 {
		t.Fatal(fmt.Sprintf("testdata/scenarios/%s.txt: at its end, frames have no line:%s", s.ts.Name(), list(unstated)))
	}
}

// The programs.

func (s *scenario) call(l *line) {
	r, ctx := s.rank(l.verb), context.Background()
	world := r.World()
	switch method := l.word(); method {
	case "Isend", "Issend":
		mode := map[string]pml.Mode{"Isend": pml.Standard, "Issend": pml.Synchronous}[method]
		name, to, size, tag := l.word(), s.rankNumber(l.option("to", "")), l.number("size", 0), l.number("tag", 0)
		for range l.number("times", 1) {
			c := s.newSource(name, size)
			c.request = world.Isend(c.buf, pml.Layout{}, to, tag, mode)
		}
	case "Irecv":
		name, from, size, tag := l.word(), s.rankNumber(l.option("from", "")), l.number("size", 0), l.number("tag", 0)
		for range l.number("times", 1) {
			c := s.newCall(name, size)
			c.request = world.Irecv(c.buf, pml.Layout{}, from, tag)
		}
	case "Cancel":
		for _, c := range lookUp(s, s.calls, l.word()) {
			c.request.Cancel()
		}
	case "Revoke":
		world.Revoke()
	case "Attach":
		_, err := s.window(r).Attach(s.newSource(l.word(), l.number("size", 0)).buf)
		s.ts.Check(err)
	case "Get":
		c := s.newCall(l.word(), l.number("size", 0))
		from, region := s.rankNumber(l.option("from", "")), uint64(l.number("region", 0))
		c.request = s.window(r).Start(&pml.Access{Action: pml.Get, Rank: from, Region: region, Buf: c.buf})
	case "Detach":
		name, region := l.word(), uint64(l.number("region", 0))
		s.block(name, func() error { return r.window.Detach(ctx, region) })
	case "Quiesce":
		s.block(l.word(), func() (err error) {
			r.cut, err = r.Checkpointer().Quiesce(ctx, world, pml.CutOptions{})
			return err
		})
	case "Resume":
		s.cutOf(r).Resume()
	case "Close":
		s.block(l.word(), func() error { return r.Close(ctx) })
	default:
		s.ts.Fatalf("%q is unknown", method)
	}
}

func (s *scenario) newCall(name string, size int) *call {
	c := &call{buf: make([]byte, size)}
	s.calls[name] = append(s.calls[name], c)
	return c
}

// newSource is newCall for a buffer that is to be read. Its bytes are like no other's.
func (s *scenario) newSource(name string, size int) *call {
	c := s.newCall(name, size)
	var seed [32]byte
	copy(seed[:], fmt.Sprint(len(s.calls[name]), name))
	_, _ = rand.NewChaCha8(seed).Read(c.buf)
	c.data = bytes.Clone(c.buf)
	return c
}

// block makes a call that blocks, in a goroutine of its own.
func (s *scenario) block(name string, f func() error) {
	c := s.newCall(name, 0)
	s.turns.Go(func() {
		c.err = f()
		c.done = true
	})
}

func (s *scenario) window(r *rank) *pml.Window {
	if r.window == nil {
		var err error
		r.window, err = r.World().AddWindow(pml.Layout{}, nil)
		s.ts.Check(err)
	}
	return r.window
}

func (s *scenario) cutOf(r *rank) *pml.Cut {
	if r.cut == nil {
		s.ts.Fatalf("the rank has taken no cut")
	}
	return r.cut
}

// The frames.

// take removes the oldest frame in a direction, which must have the kind and the fields.
func (s *scenario) take(frames *[]*frame, direction, kind string, wanted []string) *frame {
	i := slices.IndexFunc(*frames, func(f *frame) bool { return f.direction() == direction })
	if i < 0 {
		s.ts.Fatalf("there is no frame %s, only:%s", direction, list(*frames))
	}
	f := (*frames)[i]
	if f.kind().String() != kind {
		s.ts.Fatalf("the next frame %s is no %s:%s", direction, kind, list(*frames))
	}
	fields := f.fields()
	for _, want := range wanted {
		name, _, _ := strings.Cut(want, "=")
		if got, ok := fields[name]; !ok || name+"="+got != want {
			s.ts.Fatalf("the next frame %s does not have %s:%s", direction, want, list(*frames))
		}
	}
	*frames = slices.Delete(*frames, i, i+1)
	return f
}

func list(frames []*frame) string {
	var b strings.Builder
	for _, f := range frames {
		fmt.Fprint(&b, "\n\t", f)
	}
	return b.String()
}

func (s *scenario) arrive(f *frame) {
	m := s.ranks[f.to].rails[f.rail]
	m.due = append(m.due, func() { m.sink.Frame(f.from, f.header, f.payload) })
	m.sink.Wake()
	s.settle()
}

// inFlight returns the command that gives a fate to frames in flight.
func inFlight(fate func(*scenario, *frame)) func(*scenario, *line) {
	return func(s *scenario, l *line) { s.takeEach(&s.inFlight, l, fate) }
}

// takeEach takes as many frames as the line says, one at a time.
func (s *scenario) takeEach(frames *[]*frame, l *line, fate func(*scenario, *frame)) {
	direction := l.word()
	times := len(going(*frames, direction))
	if text := l.option("times", "1"); text != "all" {
		var err error
		times, err = strconv.Atoi(text)
		s.ts.Check(err)
	}
	kind, wanted := l.word(), l.rest()
	for range max(times, 1) {
		fate(s, s.take(frames, direction, kind, wanted))
	}
}

func going(frames []*frame, direction string) []*frame {
	return slices.DeleteFunc(slices.Clone(frames), func(f *frame) bool { return f.direction() != direction })
}

func (s *scenario) damage(f *frame) {
	if len(f.payload) == 0 {
		s.ts.Fatalf("the frame has no payload")
	}
	f.payload[0] ^= 1
	s.arrive(f)
}

func (s *scenario) repeat(f *frame) {
	s.arrive(f)
	s.arrive(f)
}

func (s *scenario) alter(l *line) {
	direction, kind, words := l.word(), l.word(), l.rest()
	into := slices.Index(words, "into")
	if into < 0 || into != len(words)-2 {
		s.ts.Fatalf("the line must end in: into FIELD=N")
	}
	f := s.take(&s.inFlight, direction, kind, words[:into])
	name, text, _ := strings.Cut(words[into+1], "=")
	value, err := strconv.ParseUint(text, 10, 64)
	s.ts.Check(err)
	body := f.body()
	if _, ok := f.fields()[name]; !ok || !body.IsValid() {
		s.ts.Fatalf("the frame's body has no field %q", name)
	}
	body.FieldByNameFunc(func(field string) bool { return strings.EqualFold(field, name) }).SetUint(value)
	altered := body.Interface().(interface{ Encode() wire.Frame }).Encode()
	copy(f.header[wire.PrefixSize:], new(wire.Buffer).Build(0, 0, &altered)[wire.PrefixSize:])
	s.arrive(f)
}

func (s *scenario) breakRail(l *line) {
	name := l.word()
	if l.word() != "at" {
		s.ts.Fatalf("the line must be: break RAIL at RANK")
	}
	m := lookUp(s, s.rank(l.word()).rails, name)
	for peer := range s.ranks {
		if peer != m.rank {
			m.due = append(m.due, func() { m.sink.Fail(peer, errors.New("the script has broken it")) })
		}
	}
}

// The checks.

func (s *scenario) quiet(l *line) {
	if len(l.words) == 0 {
		s.requireNone(s.inFlight)
		return
	}
	direction := l.word()
	from, to, _ := strings.Cut(direction, "->")
	if s.rank(from) == s.rank(to) {
		s.ts.Fatalf("%q is no direction", direction)
	}
	s.requireNone(going(s.inFlight, direction))
}

func (s *scenario) requireNone(frames []*frame) {
	if len(frames) > 0 {
		s.ts.Fatalf("frames have no line:%s", list(frames))
	}
}

// look finds out whether a call is complete. The program then takes a send's buffer back.
func (c *call) look() {
	if !c.request.Active() || !c.request.Ready() {
		return
	}
	_, c.err = c.request.Wait(context.Background())
	c.done = true
	if c.data != nil {
		clear(c.buf)
	}
}

// complete returns the calls of a name, which must have ended with an error that is want.
func (s *scenario) complete(name string, want error) []*call {
	calls := lookUp(s, s.calls, name)
	for _, c := range calls {
		c.look()
		if !c.done {
			s.ts.Fatalf("%s is pending, with these frames in flight:%s", name, list(s.inFlight))
		}
		if !errors.Is(c.err, want) {
			s.ts.Fatalf("%s has ended with the error %v", name, c.err)
		}
	}
	return calls
}

func (s *scenario) pending(l *line) {
	for _, name := range l.rest() {
		for _, c := range lookUp(s, s.calls, name) {
			c.look()
			if c.done {
				s.ts.Fatalf("%s has ended, with the error %v", name, c.err)
			}
		}
	}
}

func (s *scenario) done(l *line) {
	for _, name := range l.rest() {
		s.complete(name, nil)
	}
}

var causes = map[string]error{
	"ErrCancelled": pml.ErrCancelled, "ErrClosed": pml.ErrClosed, "ErrDetached": pml.ErrDetached, "ErrGivenUp": pml.ErrGivenUp,
	"ErrPeerClosed": pml.ErrPeerClosed, "ErrPeerFailed": pml.ErrPeerFailed, "ErrRevoked": pml.ErrRevoked, "ErrUnfinished": pml.ErrUnfinished,
}

func (s *scenario) failedWith(l *line) {
	name, cause, text := l.word(), lookUp(s, causes, l.word()), strings.Join(l.rest(), " ")
	for _, c := range s.complete(name, cause) {
		if !strings.Contains(c.err.Error(), text) {
			s.ts.Fatalf("%s has ended with the error %v", name, c.err)
		}
	}
}

func (s *scenario) received(l *line) {
	name, source := l.word(), l.word()
	if !slices.EqualFunc(s.complete(name, nil), lookUp(s, s.calls, source), func(got, sent *call) bool { return bytes.Equal(got.buf, sent.data) }) {
		s.ts.Fatalf("%s does not have the bytes of %s", name, source)
	}
}

func (s *scenario) captured(l *line) {
	var got, want [][]byte
	s.ts.Check(s.cutOf(s.rank(l.word())).Capture(func(_ pml.Envelope, payload []byte) error {
		got = append(got, bytes.Clone(payload))
		return nil
	}))
	for _, name := range l.rest() {
		for _, c := range lookUp(s, s.calls, name) {
			want = append(want, c.data)
		}
	}
	if !slices.EqualFunc(got, want, bytes.Equal) {
		s.ts.Fatalf("the cut holds %x, want %x", got, want)
	}
}

func (s *scenario) stats(l *line) {
	stats := s.rank(l.word()).Stats()
	for _, want := range l.rest() {
		name, _, _ := strings.Cut(want, "=")
		if fmt.Sprint(name, "=", reflect.ValueOf(stats).FieldByName(name)) != want {
			s.ts.Fatalf("the stats do not have %s: %+v", want, stats)
		}
	}
}
