package value

import "github.com/railyard-mpi/railyard/internal/memory"

// An output is a buffer whose writes fail when there is no memory to grow it, where
// those of a bytes.Buffer would end the process.
type output struct{ data []byte }

// grow makes room for n more bytes.
func (o *output) grow(n int) error {
	const least = 64
	if n <= cap(o.data)-len(o.data) {
		return nil
	}
	larger, err := memory.Make[byte](max(len(o.data)+n, 2*len(o.data)) + least)
	if err != nil {
		return err
	}
	o.data = larger[:copy(larger, o.data)]
	return nil
}

func (o *output) Write(p []byte) (int, error) {
	if err := o.grow(len(p)); err != nil {
		return 0, err
	}
	o.data = append(o.data, p...)
	return len(p), nil
}

func (o *output) WriteByte(b byte) error {
	if err := o.grow(1); err != nil {
		return err
	}
	o.data = append(o.data, b)
	return nil
}

// insert puts p before the byte at an offset.
func (o *output) insert(offset int, p []byte) error {
	if _, err := o.Write(p); err != nil {
		return err
	}
	copy(o.data[offset+len(p):], o.data[offset:])
	copy(o.data[offset:], p)
	return nil
}

// clone is bytes.Clone, but for its error.
func clone(data []byte) ([]byte, error) {
	copied, err := memory.Make[byte](len(data))
	copy(copied, data)
	return copied, err
}
