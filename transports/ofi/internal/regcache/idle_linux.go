package regcache

// An idleList holds entries that nobody holds, in the order of their release.
type idleList[R Registration] struct {
	oldest, newest *entry[R]
	len, bytes     int
}

func (l *idleList[R]) push(e *entry[R]) {
	e.older = l.newest
	if l.newest == nil {
		l.oldest = e
	} else {
		l.newest.newer = e
	}
	l.newest = e
	l.len++
	l.bytes += len(e.buf)
}

func (l *idleList[R]) remove(e *entry[R]) {
	if e.older == nil {
		l.oldest = e.newer
	} else {
		e.older.newer = e.newer
	}
	if e.newer == nil {
		l.newest = e.older
	} else {
		e.newer.older = e.older
	}
	e.older, e.newer = nil, nil
	l.len--
	l.bytes -= len(e.buf)
}
