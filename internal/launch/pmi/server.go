package pmi

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"strconv"
	"strings"
	"sync"
)

// Limits on what a Server stores.
const (
	maxKey   = 64
	maxValue = 1024
	// maxPuts is for each rank.
	maxPuts = 4096
)

// A Server is the launcher's side of the conversation with the ranks of its machine.
type Server struct {
	size, local int
	arrived     func(fresh map[string]string)

	mu      sync.Mutex
	values  map[string]string
	fresh   map[string]string // what has been put here since the last barrier
	barrier *barrier
	broken  error // why no more barriers can complete
}

// A barrier is one round. Its err is set before done is closed.
type barrier struct {
	arrived int
	done    chan struct{}
	err     error
}

// NewServer returns a server for a job of size ranks on one machine.
func NewServer(size int) (s *Server) {
	s = NewShare(size, size, Mapping([]int{size}), func(map[string]string) { s.Release(nil) })
	return s
}

// NewShare returns a server for local of a job's size ranks. When they are all at a barrier, it calls
// arrived with what they have put since the last, and they wait for [Server.Release].
func NewShare(size, local int, mapping string, arrived func(fresh map[string]string)) *Server {
	s := &Server{
		size: size, local: local, arrived: arrived,
		values: make(map[string]string), fresh: make(map[string]string), barrier: &barrier{done: make(chan struct{})},
	}
	if len(mapping) < maxValue { // without it, a library exchanges host names
		s.values["PMI_process_mapping"] = mapping
	}
	return s
}

// Mapping describes, in Hydra's grammar, machines that have so many ranks each, in blocks.
func Mapping(shares []int) string {
	text := "(vector"
	for first := 0; first < len(shares); {
		n := 1
		for first+n < len(shares) && shares[first+n] == shares[first] {
			n++
		}
		text += fmt.Sprintf(",(%d,%d,%d)", first, n, shares[first])
		first += n
	}
	return text + ")"
}

// An AbortError is a rank's request to end the job.
type AbortError struct{ Code int }

func (e *AbortError) Error() string { return fmt.Sprintf("PMI abort with code %d", e.Code) }

// Serve answers one rank. It returns nil when the rank has finalized, an
// *AbortError if it aborts, and io.EOF if it hangs up.
func (s *Server) Serve(conn io.ReadWriter) error {
	lines, puts := NewReader(conn), 0
	for {
		request, err := lines.Read()
		if err != nil {
			return err
		}
		var answer string
		switch request["cmd"] {
		case "init":
			answer = "response_to_init pmi_version=1 pmi_subversion=1 rc=0"
			if request["pmi_version"] != "1" {
				answer = "response_to_init pmi_version=1 pmi_subversion=1 rc=-1"
			}
		case "get_maxes":
			answer = fmt.Sprintf("maxes kvsname_max=256 keylen_max=%d vallen_max=%d rc=0", maxKey, maxValue)
		case "get_my_kvsname":
			answer = "my_kvsname kvsname=railyard rc=0"
		case "get_appnum":
			answer = "appnum appnum=0 rc=0"
		case "get_universe_size":
			answer = fmt.Sprintf("universe_size size=%d rc=0", s.size)
		case "put":
			puts++
			answer = "put_result " + result(s.put(request["key"], request["value"], puts))
		case "get":
			answer = "get_result " + s.get(request["key"])
		case "barrier_in":
			answer = "barrier_out " + result(s.arrive())
		case "finalize":
			_, _ = io.WriteString(conn, "cmd=finalize_ack rc=0\n") // it need not wait for this
			return nil
		case "abort":
			code, err := strconv.Atoi(request["exitcode"])
			if err != nil {
				code = 1
			}
			return &AbortError{code}
		default:
			return fmt.Errorf("the PMI request %.60q is not served", request["cmd"])
		}
		if _, err := io.WriteString(conn, "cmd="+answer+"\n"); err != nil {
			return err
		}
	}
}

var oneWord = strings.NewReplacer(" ", "_", "=", "_", "\n", "_")

func result(err error) string {
	if err != nil {
		return fmt.Sprintf("rc=-1 msg=%.256s", oneWord.Replace(err.Error()))
	}
	return "rc=0"
}

func (s *Server) put(key, value string, nth int) error {
	if key == "" || len(key) > maxKey || len(value) > maxValue || nth > maxPuts {
		return fmt.Errorf("a rank may put %d values of %d bytes under keys of 1 to %d bytes", maxPuts, maxValue, maxKey)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	key, value = strings.Clone(key), strings.Clone(value) // not the whole line
	s.values[key], s.fresh[key] = value, value
	return nil
}

func (s *Server) get(key string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	value, ok := s.values[key]
	if !ok {
		return result(errors.New("key not found"))
	}
	return "rc=0 value=" + value
}

func (s *Server) arrive() error {
	s.mu.Lock()
	b := s.barrier
	b.arrived++
	var fresh map[string]string
	if b.arrived == s.local && s.broken == nil {
		fresh, s.fresh = s.fresh, make(map[string]string)
	}
	s.mu.Unlock()
	if fresh != nil {
		s.arrived(fresh)
	}
	<-b.done
	return b.err
}

// Release ends the open barrier, with what the ranks of all machines have put.
func (s *Server) Release(values map[string]string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.broken == nil {
		maps.Copy(s.values, values)
		close(s.barrier.done)
		s.barrier = &barrier{done: make(chan struct{})}
	}
}

// Break fails the open barrier and all later ones, because a rank has gone.
func (s *Server) Break(why error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.broken == nil {
		s.broken, s.barrier.err = why, why
		close(s.barrier.done)
	}
}
