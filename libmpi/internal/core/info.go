package core

import (
	"sync"

	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/fault"
	"github.com/railyard-mpi/railyard/libmpi/internal/handle"
	"github.com/railyard-mpi/railyard/libmpi/internal/info"
)

// maxInfoKey is the length of the longest key in either ABI.
const maxInfoKey = 255

// An Info is an info object.
type Info struct {
	mu    sync.Mutex
	pairs info.Pairs
}

type infos struct {
	table *handle.Table[abi.Info, Info]
	env   func() *Info
}

func (is *infos) init() {
	is.table = handle.NewTable[abi.Info, Info](handle.Info)
	is.env = sync.OnceValue(func() *Info { return &Info{pairs: describeProcess(nil)} })
}

func (l *Library) lookupInfo(h abi.Info) (*Info, error) {
	switch h {
	case abi.INFO_ENV:
		return l.infos.env(), nil
	case abi.INFO_NULL:
		return nil, fault.New(abi.ERR_INFO, "the info is MPI_INFO_NULL")
	}
	if i := l.infos.table.Get(h); i != nil {
		return i, nil
	}
	return nil, fault.New(abi.ERR_INFO, "%#x is no info, or has been freed", h)
}

// hints returns a copy of what an info holds, which is nothing for MPI_INFO_NULL.
func (l *Library) hints(h abi.Info) (info.Pairs, error) {
	if h == abi.INFO_NULL {
		return info.Pairs{}, nil
	}
	i, err := l.lookupInfo(h)
	if err != nil {
		return info.Pairs{}, err
	}
	return i.clone(), nil
}

// ignoreHints checks the handle of hints that nothing acts on.
func (l *Library) ignoreHints(h abi.Info) (err error) {
	if h != abi.INFO_NULL {
		_, err = l.lookupInfo(h)
	}
	return err
}

// newInfo gives the program an info with a copy of pairs.
func (l *Library) newInfo(pairs info.Pairs, out *abi.Info) error {
	h, err := l.infos.table.Add(&Info{pairs: pairs.Clone()})
	if err == nil {
		*out = h
	}
	return err
}

func (i *Info) clone() info.Pairs {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.pairs.Clone()
}

func (i *Info) set(key, value string) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.pairs.Set(key, value)
}

// find returns the value of a key, and sets flag to whether there is one.
func (i *Info) find(key string, flag abi.Int) (value string, found bool, err error) {
	if err := checkInfoKey(key); err != nil {
		return "", false, err
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	value, found = i.pairs.Get(key)
	flag.SetBool(found)
	return value, found, nil
}

func checkInfoKey(key string) error {
	if key == "" || len(key) > maxInfoKey {
		return fault.New(abi.ERR_INFO_KEY, "the key has %d bytes, and must have from 1 to %d", len(key), maxInfoKey)
	}
	return nil
}

// InfoCreate is MPI_Info_create.
func (l *Library) InfoCreate(out *abi.Info) error { return l.newInfo(info.Pairs{}, out) }

// InfoDup is MPI_Info_dup.
func (l *Library) InfoDup(i *Info, out *abi.Info) error { return l.newInfo(i.clone(), out) }

// InfoFree is MPI_Info_free.
func (l *Library) InfoFree(h *abi.Info) error {
	if *h == abi.INFO_ENV {
		return fault.New(abi.ERR_INFO, "MPI_INFO_ENV cannot be freed")
	}
	if _, err := l.lookupInfo(*h); err != nil {
		return err
	}
	l.infos.table.Remove(*h)
	*h = abi.INFO_NULL
	return nil
}

// InfoSet is MPI_Info_set.
func (l *Library) InfoSet(i *Info, key, value string) error {
	if err := checkInfoKey(key); err != nil {
		return err
	}
	if len(value) > abi.MAX_INFO_VAL {
		return fault.New(abi.ERR_INFO_VALUE, "the value of %q has %d bytes, and MPI_MAX_INFO_VAL is %d", key, len(value), abi.MAX_INFO_VAL)
	}
	i.set(key, value)
	return nil
}

// InfoDelete is MPI_Info_delete.
func (l *Library) InfoDelete(i *Info, key string) error {
	if err := checkInfoKey(key); err != nil {
		return err
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	found := i.pairs.Delete(key)
	if !found {
		return fault.New(abi.ERR_INFO_NOKEY, "the info has no key %q", key)
	}
	return nil
}

// InfoGet is MPI_Info_get. Its length leaves out the final zero.
func (l *Library) InfoGet(i *Info, key string, length int, out abi.Text, flag abi.Int) error {
	if length < 0 {
		return fault.New(abi.ERR_ARG, "valuelen is %d, which is negative", length)
	}
	value, found, err := i.find(key, flag)
	if found {
		_, err = out.Write(value, length+1)
	}
	return err
}

// InfoGetString is MPI_Info_get_string. Its length counts the final zero.
func (l *Library) InfoGetString(i *Info, key string, length abi.Int, out abi.Text, flag abi.Int) error {
	if length.Get() < 0 {
		return fault.New(abi.ERR_ARG, "buflen is %d, which is negative", length.Get())
	}
	value, found, err := i.find(key, flag)
	if found {
		_, err = out.Write(value, length.Get())
		length.Set(len(value) + 1)
	}
	return err
}

// InfoGetValuelen is MPI_Info_get_valuelen.
func (l *Library) InfoGetValuelen(i *Info, key string, length, flag abi.Int) error {
	value, found, err := i.find(key, flag)
	if found {
		length.Set(len(value))
	}
	return err
}

// InfoGetNkeys is MPI_Info_get_nkeys.
func (l *Library) InfoGetNkeys(i *Info, count abi.Int) error {
	i.mu.Lock()
	defer i.mu.Unlock()
	count.Set(i.pairs.Len())
	return nil
}

// InfoGetNthkey is MPI_Info_get_nthkey.
func (l *Library) InfoGetNthkey(i *Info, n int, out abi.Text) error {
	i.mu.Lock()
	defer i.mu.Unlock()
	if n < 0 || n >= i.pairs.Len() {
		return fault.New(abi.ERR_ARG, "an info of %d keys has no key number %d", i.pairs.Len(), n)
	}
	_, err := out.Write(i.pairs.Key(n), maxInfoKey+1)
	return err
}
