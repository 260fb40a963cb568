package datatype

// A signature says what packed bytes mean. The data of a type is its signature some whole
// number of times, so that only a struct of different types needs a new one.
type signature struct {
	size     int    // in packed bytes
	external int    // the size in external32, which is never more
	elements int    // as MPI_Get_elements counts them
	basic    *Basic // the predefined type whose signature this is, if any
	terms    []term // nil for a single element
}

// A term is a signature so many times.
type term struct {
	*signature
	count int
}

// A termList joins the signatures of several types, in order, into one.
type termList []term

func (l *termList) add(t *Type) {
	if t.size == 0 {
		return
	}
	count := t.size / t.signature.size
	if last := len(*l) - 1; last >= 0 && (*l)[last].signature == t.signature {
		(*l)[last].count += count
		return
	}
	*l = append(*l, term{t.signature, count})
}

func (l termList) joined() *signature {
	switch len(l) {
	case 0:
		return nil
	case 1:
		return l[0].signature
	}
	return newSignature(l)
}

func newSignature(terms []term) *signature {
	s := &signature{terms: terms}
	for _, t := range terms {
		s.size += t.count * t.size
		s.external += t.count * t.external
		s.elements += t.count * t.elements
	}
	return s
}

// Elements returns how many basic elements there are in so many packed bytes, and false if
// those end inside an element.
func (t *Type) Elements(bytes int) (int, bool) {
	return t.signature.convert(bytes, sizeOf, elementsOf)
}

// BytesOf returns the packed size of so many basic elements, and false if the type has no
// data or the size overflows.
func (t *Type) BytesOf(elements int) (int, bool) {
	return t.signature.convert(elements, elementsOf, sizeOf)
}

func sizeOf(s *signature) int     { return s.size }
func elementsOf(s *signature) int { return s.elements }

// convert takes the start of an endless repetition of the signature, of length n by one
// measure, and returns its length by another.
func (s *signature) convert(n int, from, to func(*signature) int) (int, bool) {
	if s == nil {
		return 0, n == 0
	}
	var a arithmetic
	result := 0
	for {
		result = a.add(result, a.mul(n/from(s), to(s)))
		n %= from(s)
		if n == 0 || s.terms == nil {
			return result, n == 0 && !a.overflow
		}
		for _, t := range s.terms {
			s = t.signature
			if n < t.count*from(s) {
				break
			}
			n -= t.count * from(s)
			result = a.add(result, t.count*to(s))
		}
	}
}
