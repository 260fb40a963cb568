package match

import "github.com/railyard-mpi/railyard/internal/slab"

// Posted holds the receives that wait for a message, each under its key with
// its wildcards. The zero value is empty.
type Posted struct {
	queue
	posts    uint64
	patterns [4]int // how many receives have each pattern
}

// Add queues a receive, under an id of the caller's choice.
func (q *Posted) Add(t *Entries, k Key, id uint32) slab.Ref {
	r := t.New()
	e := t.At(r)
	q.posts++
	e.Key, e.Size, e.ID = k, q.posts, id
	q.patterns[k.pattern()&3]++
	q.push(t, r, e)
	return r
}

// Remove withdraws a receive.
func (q *Posted) Remove(t *Entries, r slab.Ref) {
	e := t.At(r)
	q.patterns[e.Key.pattern()&3]--
	q.remove(t, r, e)
	t.Free(r)
}

// Take removes the oldest receive that fits a message, and returns its id.
func (q *Posted) Take(t *Entries, message Key) (id uint32, ok bool) {
	r := q.oldest
	if r == 0 {
		return 0, false
	}
	if k := t.At(r).Key; k != message && !k.Fits(message) {
		if r = q.search(t, message); r == 0 {
			return 0, false
		}
	}
	id = t.At(r).ID
	q.Remove(t, r)
	return id, true
}

func (q *Posted) search(t *Entries, message Key) (oldest slab.Ref) {
	for p, wild := range wildcards {
		if q.patterns[p] == 0 {
			continue
		}
		r := q.find(t, message|wild, exact)
		if r != 0 && (oldest == 0 || t.At(r).Size < t.At(oldest).Size) {
			oldest = r
		}
	}
	return oldest
}
