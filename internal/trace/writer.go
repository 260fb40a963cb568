package trace

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"sync"
	"time"
)

// A Source is the process that a batch comes from.
type Source struct {
	// Start counts the times that the whole job has been started again.
	Start       int
	Rank        int
	Incarnation uint32
}

// The tracks of a rank. Operations overlap, so the viewer lays those out itself.
const (
	trackSent = 1 + iota
	trackArrived
)

// markLength is how long the ends of a message are drawn, since an arrow needs a slice
// at each. It is less than any message takes, so the slices of a track never overlap.
const markLength = 20 * time.Nanosecond

// maxQuoted is how many names a Writer remembers as JSON.
const maxQuoted = 1024

// A Writer writes a job's timeline. It is safe for use by many goroutines.
type Writer struct {
	mu     sync.Mutex
	out    *bufio.Writer
	origin time.Duration
	known  map[int]bool // the ranks whose tracks have been named
	quoted map[string][]byte
	count  uint64 // of entries
	lost   uint64
	closed bool
}

// NewWriter starts a timeline, whose time 0 is now.
func NewWriter(out io.Writer) *Writer {
	return &Writer{out: bufio.NewWriterSize(out, 256<<10), origin: MachineTime(), known: make(map[int]bool), quoted: make(map[string][]byte)}
}

// Add writes a batch of events, from a machine whose clock is behind this one's by so much.
// The error is about the batch: Close reports the output's.
func (w *Writer) Add(from Source, behind time.Duration, batch []byte) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.known[from.Rank] && !w.closed {
		w.known[from.Rank] = true
		w.nameTracks(from.Rank)
	}
	for len(batch) > 0 && !w.closed {
		e, rest, err := cut(batch)
		if err != nil {
			return err
		}
		e.Start, e.End = e.Start+behind, e.End+behind
		w.event(from, &e)
		batch = rest
	}
	return nil
}

// entry writes one entry of a track. To a viewer process 0 is the kernel, and a thread
// with the id of a process belongs to it.
func (w *Writer) entry(rank, track int, format string, args ...any) {
	separator := ",\n"
	w.count++
	if w.count == 1 {
		separator = "[\n"
	}
	fmt.Fprintf(w.out, `%s{"pid":%d,"tid":%d,`, separator, rank+1, 1<<20+4*rank+track)
	fmt.Fprintf(w.out, format, args...)
	_ = w.out.WriteByte('}') // Close reports the first error
}

func (w *Writer) nameTracks(rank int) {
	w.entry(rank, trackSent, `"ph":"M","name":"process_name","args":{"name":"rank %d"}`, rank)
	w.entry(rank, trackSent, `"ph":"M","name":"thread_name","args":{"name":"sent"}`)
	w.entry(rank, trackArrived, `"ph":"M","name":"thread_name","args":{"name":"arrived"}`)
}

// microseconds is a time as the format has it.
type microseconds time.Duration

func (t microseconds) String() string { return fmt.Sprintf("%d.%03d", max(t, 0)/1000, max(t, 0)%1000) }

func (w *Writer) event(from Source, e *Event) {
	start, end := microseconds(e.Start-w.origin), microseconds(max(e.Start, e.End)-w.origin)
	args := fmt.Sprintf(`"args":{"peer":%d,"tag":%d,"bytes":%d,"communicator":%s,"failed":%t}`, max(e.Peer, -1), max(e.Tag, -1), e.Size, w.quote(e.Comm), e.Failed)
	const mark = `"ph":"X","cat":"message","name":"%s %d","ts":%v,"dur":%v,%s`
	const arrow = `"ph":%s,"cat":"message","name":"message","id":"%#x","ts":%v`
	peer := Source{from.Start, e.Peer, e.Incarnation}
	switch e.Kind {
	case Sent:
		w.entry(from.Rank, trackSent, mark, "to", e.Peer, start, microseconds(markLength), args)
		w.entry(from.Rank, trackSent, arrow, `"s"`, arrowID(from, peer, e.Number), start)
	case Arrived:
		w.entry(from.Rank, trackArrived, mark, "from", e.Peer, start, microseconds(markLength), args)
		w.entry(from.Rank, trackArrived, arrow, `"f","bp":"e"`, arrowID(peer, from, e.Number), start)
	case Lost:
		w.lost += e.Number
		w.entry(from.Rank, trackSent, `"ph":"i","s":"p","name":"%d events lost","ts":%v`, e.Number, start)
	default:
		name, id := w.quote(map[Kind]string{Send: "send", Receive: "receive", Probe: "probe", Collective: e.Name}[e.Kind]), w.count
		const span = `"ph":"%s","cat":"operation","name":%s,"id2":{"local":"%#x"},"ts":%v`
		w.entry(from.Rank, trackSent, span+",%s", "b", name, id, start, args)
		w.entry(from.Rank, trackSent, span, "e", name, id, end)
	}
}

// arrowID returns the same at both ends of a message. Perfetto takes only a number.
func arrowID(from, to Source, number uint64) (id uint64) {
	for _, word := range [...]uint64{uint64(from.Start), uint64(from.Rank)<<32 | uint64(from.Incarnation), uint64(to.Rank)<<32 | uint64(to.Incarnation), number} {
		id = (id ^ word) * 0x9e3779b97f4a7c15
		id ^= id >> 32
	}
	return id
}

func (w *Writer) quote(name string) []byte {
	quoted, ok := w.quoted[name]
	if !ok {
		if len(w.quoted) == maxQuoted {
			clear(w.quoted)
		}
		quoted, _ = json.Marshal(name) // any string will do
		w.quoted[name] = quoted
	}
	return quoted
}

// Close ends the timeline, and returns how many events the ranks had to drop. Batches
// that come later are ignored.
func (w *Writer) Close() (lost uint64, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.closed {
		w.closed = true
		if w.count == 0 {
			fmt.Fprint(w.out, "[")
		}
		fmt.Fprint(w.out, "\n]\n")
	}
	return w.lost, w.out.Flush()
}
