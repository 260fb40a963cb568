package regcache

// An idleList holds entries that nobody holds, in the order of their release.
type idleList[R Registration] struct {
	oldest, newest *entry[R]
	len            int
	bytes          uintptr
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
	l.bytes += e.size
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
	l.bytes -= e.size
}
