// Package match pairs messages with receives by MPI's rules, at a cost that
// does not grow with the number of either.
//
// Both sides are queues in order of arrival. A search looks at the oldest entries
// first, where the answer nearly always is. Only when it is not does the queue
// bring a hash index up to date, so each entry is indexed at most once for each
// kind of search, and an orderly program never hashes at all.
package match

// golden is 2^64 over the golden ratio, for hashing.
const golden = 0x9e3779b97f4a7c15

// Any is the wildcard in either half of a Key.
const Any = 1<<32 - 1

// A Key is a source and a tag.
type Key uint64

// KeyOf returns the key of a source and a tag, either of which may be Any.
func KeyOf(source, tag uint32) Key { return Key(source)<<32 | Key(tag) }

// Source returns the key's source.
func (k Key) Source() uint32 { return uint32(k >> 32) }

// Tag returns the key's tag.
func (k Key) Tag() uint32 { return uint32(k) }

// Fits reports whether a receive with this key takes a message.
func (k Key) Fits(message Key) bool { return k == message|wildcards[k.pattern()&3] }

// A pattern says which halves of a key are wildcards.
type pattern uint8

const (
	exact pattern = iota
	anyTag
	anySource
	anyBoth
)

// wildcards holds, for each pattern, the bits that turn a key into it.
var wildcards = [4]Key{anyTag: Any, anySource: Any << 32, anyBoth: Any<<32 | Any}

func (k Key) pattern() pattern {
	var p pattern
	if k.Tag() == Any {
		p |= anyTag
	}
	if k.Source() == Any {
		p |= anySource
	}
	return p
}
