package pmi

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	// maxChunk bounds a value, because Slurm takes each request with one read
	// of 1,024 bytes.
	maxChunk = 512
	// minChunk is the shortest limit on values that a launcher may set.
	minChunk = 16
	// abortTimeout bounds the write of an abort.
	abortTimeout = 5 * time.Second
)

// encoding has no space, at which Hydra cuts a value, and no "=".
var encoding = base64.RawURLEncoding

// Every chunk of a value begins with one of these, so none is empty.
const (
	moreChunks = "m"
	lastChunk  = "z"
)

// A Conn is the socket to the launcher.
type Conn interface {
	io.ReadWriteCloser
	SetDeadline(time.Time) error
}

// A Client is one rank's side of the conversation. Its methods may be called
// from many goroutines.
type Client struct {
	conn  Conn
	space string // the job's key-value space
	chunk int    // encoded bytes in each value

	mu     sync.Mutex
	lines  Reader
	broken error // a request went unanswered, so no later answer can be trusted
}

// Open starts the conversation. It takes over conn, even if it fails.
func Open(ctx context.Context, conn Conn) (*Client, error) {
	c := &Client{conn: conn, lines: NewReader(conn)}
	if err := c.greet(ctx); err != nil {
		conn.Close()
		return nil, err
	}
	return c, nil
}

func (c *Client) greet(ctx context.Context) error {
	if _, err := c.call(ctx, "init pmi_version=1 pmi_subversion=1", "response_to_init"); err != nil {
		return err
	}
	maxes, err := c.call(ctx, "get_maxes", "maxes")
	if err != nil {
		return err
	}
	limit, err := strconv.Atoi(maxes["vallen_max"])
	if err != nil || limit < minChunk {
		return fmt.Errorf("PMI: the launcher limits values to %q bytes; %d are needed", maxes["vallen_max"], minChunk)
	}
	c.chunk = min(limit-1, maxChunk) - len(lastChunk) // the limit counts C's final zero
	name, err := c.call(ctx, "get_my_kvsname", "my_kvsname")
	c.space = name["kvsname"]
	return err
}

// call sends a request, with one write, and reads its answer.
func (c *Client) call(ctx context.Context, request, want string) (Line, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	name, _, _ := strings.Cut(request, " ")
	if c.broken != nil {
		return nil, c.broken
	}
	if err := ctx.Err(); err != nil {
		return nil, fmt.Errorf("PMI %s: %w", name, err)
	}
	stop := context.AfterFunc(ctx, func() { _ = c.conn.SetDeadline(time.Unix(0, 1)) })
	var answer Line
	_, err := io.WriteString(c.conn, "cmd="+request+"\n")
	if err == nil {
		answer, err = c.lines.Read()
	}
	switch {
	case !stop():
		err = ctx.Err()
	case errors.Is(err, io.EOF):
		err = fmt.Errorf("the launcher hung up: %w", io.ErrUnexpectedEOF)
	case err == nil && answer["cmd"] != want:
		err = fmt.Errorf("the launcher answered %.60q", answer["cmd"])
	}
	if err != nil {
		c.broken = fmt.Errorf("PMI %s: %w", name, err)
		return nil, c.broken
	}
	if rc, given := answer["rc"]; given && rc != "0" {
		return nil, fmt.Errorf("PMI %s: the launcher refused with code %s: %s", name, rc, answer["msg"])
	}
	return answer, nil
}

// Put stores any bytes under a short key without spaces. Other ranks can read
// them after the next barrier.
func (c *Client) Put(ctx context.Context, key string, value []byte) error {
	text := encoding.EncodeToString(value)
	for i, mark := 0, moreChunks; mark == moreChunks; i++ {
		n := min(len(text), c.chunk)
		if n == len(text) {
			mark = lastChunk
		}
		request := fmt.Sprintf("put kvsname=%s key=%s-%d value=%s%s", c.space, key, i, mark, text[:n])
		if _, err := c.call(ctx, request, "put_result"); err != nil {
			return err
		}
		text = text[n:]
	}
	return nil
}

// Get returns what Put stored under key, if that is at most limit bytes.
func (c *Client) Get(ctx context.Context, key string, limit int) ([]byte, error) {
	var text []byte
	for i := 0; ; i++ {
		answer, err := c.call(ctx, fmt.Sprintf("get kvsname=%s key=%s-%d", c.space, key, i), "get_result")
		if err != nil {
			return nil, err
		}
		chunk, last := strings.CutPrefix(answer["value"], lastChunk)
		if !last {
			var more bool
			chunk, more = strings.CutPrefix(chunk, moreChunks)
			if !more || chunk == "" {
				return nil, fmt.Errorf("PMI get: the value of %s is malformed", key)
			}
		}
		text = append(text, chunk...)
		if len(text) > encoding.EncodedLen(limit) {
			return nil, fmt.Errorf("PMI get: the value of %s is longer than %d bytes", key, limit)
		}
		if last {
			value, err := encoding.AppendDecode(nil, text)
			if err != nil {
				return nil, fmt.Errorf("PMI get: the value of %s is malformed: %w", key, err)
			}
			return value, nil
		}
	}
}

// Barrier returns once every rank has called it.
func (c *Client) Barrier(ctx context.Context) error {
	_, err := c.call(ctx, "barrier_in", "barrier_out")
	return err
}

// Finalize ends the conversation in good order, and closes the socket.
func (c *Client) Finalize(ctx context.Context) error {
	defer c.conn.Close()
	_, err := c.call(ctx, "finalize", "finalize_ack")
	return err
}

// Abort asks the launcher to end the job, and closes the socket. It does not
// wait for a call that is under way, which then fails.
func (c *Client) Abort(code int) error {
	defer c.conn.Close()
	_ = c.conn.SetDeadline(time.Now().Add(abortTimeout))
	if _, err := fmt.Fprintf(c.conn, "cmd=abort exitcode=%d\n", code); err != nil {
		return fmt.Errorf("PMI abort: %w", err)
	}
	return nil
}

// Close hangs up without a word, which the launcher takes for a failure.
func (c *Client) Close() error { return c.conn.Close() }
