package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
)

// A post joins ranks that are goroutines. It buffers nothing: a send ends only
// when it has been received, so a protocol that needs buffering hangs here.
type post struct {
	size      int
	mu        sync.Mutex
	sends     []*parcel
	receives  []*parcel
	abandoned chan struct{}
	abandon   func()
}

type parcel struct {
	post              *post
	channel, from, to int
	data              []byte
	exact             bool // a receive that brings its own buffer
	done              chan struct{}
	err               error
}

func newPost(size int) *post {
	p := &post{size: size, abandoned: make(chan struct{})}
	p.abandon = sync.OnceFunc(func() { close(p.abandoned) })
	return p
}

func (p *post) add(list *[]*parcel, x *parcel) *parcel {
	p.mu.Lock()
	defer p.mu.Unlock()
	x.post, x.done, *list = p, make(chan struct{}), append(*list, x)
	for i, r := range p.receives {
		j := slices.IndexFunc(p.sends, func(s *parcel) bool {
			return s.channel == r.channel && s.to == r.to && (s.from == r.from || r.from == Anyone)
		})
		if j < 0 {
			continue
		}
		s := p.sends[j]
		if r.exact && len(r.data) != len(s.data) {
			r.err = fmt.Errorf("%d bytes came where %d were due", len(s.data), len(r.data))
		} else {
			r.data, r.from = append(r.data[:0], s.data...), s.from
		}
		close(r.done)
		close(s.done)
		p.receives, p.sends = slices.Delete(p.receives, i, i+1), slices.Delete(p.sends, j, j+1)
		break
	}
	return x
}

func (x *parcel) Wait(ctx context.Context) error {
	select {
	case <-x.done:
		return x.err
	case <-x.post.abandoned:
	case <-ctx.Done():
	}
	x.post.mu.Lock()
	defer x.post.mu.Unlock()
	for _, list := range []*[]*parcel{&x.post.sends, &x.post.receives} {
		*list = slices.DeleteFunc(*list, func(y *parcel) bool { return y == x })
	}
	return errors.Join(errors.New("withdrawn"), ctx.Err())
}

// A member is one rank's Group.
type member struct {
	*post
	rank int
}

func (m member) Rank() int { return m.rank }
func (m member) Size() int { return m.size }
func (m member) Abandon()  { m.abandon() }

func (m member) Send(channel, to int, data []byte) Transfer {
	return m.add(&m.sends, &parcel{channel: channel, from: m.rank, to: to, data: data})
}

func (m member) Receive(channel, from int, into []byte) Transfer {
	return m.add(&m.receives, &parcel{channel: channel, from: from, to: m.rank, data: into, exact: true})
}

func (m member) Take(ctx context.Context, channel, from int) ([]byte, int, error) {
	x := m.add(&m.receives, &parcel{channel: channel, from: from, to: m.rank})
	if err := x.Wait(ctx); err != nil {
		return nil, 0, err
	}
	return x.data, x.from, nil
}
