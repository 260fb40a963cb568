// Package compress wraps any transport, and compresses the payloads of its frames. It pays on
// a link that is slower than the compressor. docs/writing-a-transport.md walks through it.
package compress

import (
	"bytes"
	"compress/flate"
	"fmt"
	"io"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/btl/wrap"
)

// Wrap returns inner with compression, under its name with "flate" in front.
func Wrap(inner btl.Transport) btl.Transport {
	return wrap.Transport(inner, wrap.Wrapper{
		Name:    "flate",
		Summary: "compressed",
		Settings: []btl.Setting{{
			Key: "shortest", Kind: btl.Size, Default: "1k",
			Usage: "shortest payload to compress",
		}},
		HeaderBytes: 1,
		Open:        open,
	})
}

// The wrapper's header byte says what the payload is.
const (
	plain = iota
	deflated
)

// A codec serves one module. Its hooks never overlap, so it needs no lock.
type codec struct {
	shortest int
	writer   *flate.Writer
	source   bytes.Reader
	reader   io.Reader
}

func open(cfg *btl.Config, _ *btl.Info) (wrap.Hooks, error) {
	writer, err := flate.NewWriter(nil, flate.BestSpeed)
	if err != nil {
		return wrap.Hooks{}, err
	}
	c := &codec{shortest: cfg.Settings.Int("shortest"), writer: writer}
	c.reader = flate.NewReader(&c.source)
	return wrap.Hooks{Encode: c.encode, Decode: c.decode}, nil
}

// encode leaves a payload alone unless it shrinks by an eighth. It can then still be placed.
func (c *codec) encode(_ int, own, payload []byte, out *wrap.Buffer) (changed bool) {
	if len(payload) < c.shortest {
		return false
	}
	c.writer.Reset(out)
	_, _ = c.writer.Write(payload) // Close returns the same error
	err := c.writer.Close()
	if err != nil || out.Len() >= len(payload)-len(payload)/8 {
		return false
	}
	own[0] = deflated
	return true
}

// decode trusts neither the flag nor the payload. It is out that limits the result's length.
func (c *codec) decode(_ int, own, payload []byte, out *wrap.Buffer) (changed bool, err error) {
	if own[0] == plain {
		return false, nil
	}
	if own[0] != deflated {
		return false, fmt.Errorf("%d is no known encoding", own[0])
	}
	c.source.Reset(payload)
	if err := c.reader.(flate.Resetter).Reset(&c.source, nil); err != nil {
		return false, err
	}
	_, err = out.ReadFrom(c.reader)
	return true, err
}
