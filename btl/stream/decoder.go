package stream

import "github.com/railyard-mpi/railyard/btl"

const (
	// scratchSize is enough for two frames of 64 KiB in one read.
	scratchSize = 128<<10 + slack
	// headSize is enough for any frame's prefix and header.
	headSize = prefixSize + btl.MaxHeader
	// peekSize is enough for that of a bulk frame, and for the small frames before it.
	peekSize = 8 * headSize
	// peekFrames is how many small frames, such as acks, may come between bulk
	// ones before the decoder stops expecting more of those.
	peekFrames = 8
	// keepScratch is the part of a frame from which it is cheaper for a decoder
	// to keep the scratch buffer, and leave another, than to copy the part out.
	keepScratch = 16 << 10
)

// A receiver is the part of a btl.Sink that takes frames.
type receiver interface {
	Frame(from int, header, payload []byte)
	Place(from int, header []byte, size int) []byte
	Placing(from int, header []byte, size, stored int)
	Placed(from int, header []byte, size int)
}

// An intake is what decoders share if they never run at once.
type intake struct {
	to         receiver
	shelf      *shelf
	maxPayload int
	// placing says that bulk payloads go where the receiver's Place says.
	placing bool
	// scratch takes every read that has no better place. It keeps nothing from
	// one read to the next.
	scratch []byte
}

// A decoder turns one connection's bytes into frames. It does no I/O: its owner
// asks for space, reads into that, and says how much came. Between reads it is
// at the start of a frame, or holds the first part of one, or is placing a
// payload, and never two of these.
type decoder struct {
	*intake
	from int

	// held[start:] is the first part of a frame, of which need bytes must be
	// there before anything can be done with it.
	held        []byte
	start, need int

	// The frame being placed lacks left bytes of its size.
	header     []byte
	size, left int

	// While peek is positive, bulk frames are expected, so a read takes no more
	// into scratch than peekSize.
	peek   int
	direct int // the length of the first slice that space returned
}

// space says where the next read goes: into direct, which may be empty, and then
// into rest. It is good for one read.
func (d *decoder) space() (direct, rest []byte) {
	rest = d.scratch
	if d.peek > 0 {
		rest = rest[:peekSize]
	}
	switch {
	case d.left > 0:
		direct = d.place()
		if direct == nil {
			unused := d.scratch[peekSize:]
			direct = unused[:min(d.left, len(unused))]
		}
	case d.held != nil:
		direct = d.held[len(d.held) : d.start+d.need]
	}
	d.direct = len(direct)
	return direct, rest
}

// filled hands up what the n bytes of a read complete. After an error the
// decoder must only be released.
func (d *decoder) filled(n int) error {
	direct := min(n, d.direct)
	switch {
	case direct == 0:
	case d.left > 0:
		d.advance(direct)
	default:
		d.held = d.held[:len(d.held)+direct]
		if err := d.resume(); err != nil {
			return err
		}
	}
	return d.feed(d.scratch[:n-direct])
}

// feed decodes bytes that lie in scratch.
func (d *decoder) feed(data []byte) error {
	for len(data) > 0 {
		var (
			used int
			err  error
		)
		switch {
		case d.left > 0:
			used = min(d.left, len(data))
			copy(d.place(), data[:used])
			d.advance(used)
		case d.held != nil:
			used = min(d.start+d.need-len(d.held), len(data))
			d.held = append(d.held, data[:used]...)
			err = d.resume()
		default:
			if used, err = d.step(data); used == 0 && err == nil {
				d.hold(data)
				return nil
			}
		}
		if err != nil {
			return err
		}
		data = data[used:]
	}
	return nil
}

// step hands up the frame at the start of data, or begins to place it. If it can
// do neither it uses no byte, and sets need.
func (d *decoder) step(data []byte) (used int, err error) {
	if len(data) < prefixSize {
		d.need = prefixSize
		return 0, nil
	}
	p, err := parsePrefix(data, d.maxPayload)
	if err != nil {
		return 0, err
	}
	head := prefixSize + p.header
	end := head + p.payload
	place := p.bulk && d.placing
	switch {
	case place:
		d.peek = peekFrames
	case d.peek > 0 && end <= peekSize:
		d.peek--
	default:
		d.peek = 0
	}
	switch {
	case len(data) >= end:
		d.to.Frame(d.from, data[prefixSize:head:head], data[head:end:end])
		return end, nil
	case !place:
		d.need = end
	case len(data) < head:
		d.need = head
	default:
		d.header = append(d.header[:0], data[prefixSize:head]...)
		d.size, d.left = p.payload, p.payload
		return head, nil
	}
	return 0, nil
}

// hold keeps the first part of a frame, with which scratch ends.
func (d *decoder) hold(part []byte) {
	if len(part) < keepScratch || d.need > cap(part) {
		d.held = append(d.shelf.get(d.need), part...)
		return
	}
	d.start = cap(d.scratch) - cap(part)
	d.held = d.scratch[:d.start+len(part)]
	d.scratch = d.shelf.get(len(d.scratch))[:len(d.scratch)]
}

// resume goes on with the held part, if enough of it has come.
func (d *decoder) resume() error {
	part := d.held[d.start:]
	if len(part) < d.need {
		return nil
	}
	used, err := d.step(part)
	if used > 0 || err != nil {
		d.release()
		return err
	}
	d.held = d.shelf.grow(d.held, d.need-len(part))
	return nil
}

// place returns where the rest of the payload goes, or nil for nowhere.
func (d *decoder) place() []byte {
	if to := d.to.Place(d.from, d.header, d.size); len(to) >= d.size {
		return to[d.size-d.left : d.size]
	}
	return nil
}

func (d *decoder) advance(n int) {
	d.left -= n
	if d.left == 0 {
		d.to.Placed(d.from, d.header, d.size)
	} else {
		d.to.Placing(d.from, d.header, d.size, d.size-d.left)
	}
}

func (d *decoder) release() {
	d.shelf.put(d.held)
	d.held, d.start = nil, 0
}
