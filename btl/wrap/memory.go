package wrap

import "github.com/railyard-mpi/railyard/btl"

// memory is the inner module's remote memory. Its buffers come back through the same sink as
// those of frames, so its tokens go through the same loans.
type memory struct {
	btl.Memory
	loans *loans
}

func (m *memory) Get(rank int, buf []byte, key btl.Key, offset int64, token btl.Token) error {
	token = m.loans.passOn(token)
	return m.started(token, m.Memory.Get(rank, buf, key, offset, token))
}

func (m *memory) Put(rank int, buf []byte, key btl.Key, offset int64, token btl.Token) error {
	token = m.loans.passOn(token)
	return m.started(token, m.Memory.Put(rank, buf, key, offset, token))
}

// started passes on the error of a Get or a Put, with which nothing is lent.
func (m *memory) started(token btl.Token, err error) error {
	if err != nil {
		m.loans.settle(token)
	}
	return err
}
