package plugins

import (
	"bytes"
	"errors"
	"io"
	"os"
)

const blockSize = 1 << 20

// WillCall reports whether an executable has the code that calls the command. Any other must
// not be run to find out, since it would do its work. That goes for a script too, and for a
// program that was built with an earlier Railyard.
func WillCall(executable string) (bool, error) {
	file, err := os.Open(executable)
	if err != nil {
		return false, err
	}
	defer file.Close()
	// Each block is read behind the end of the last, in case the name lies across the two.
	buf := make([]byte, len(variable)+blockSize)
	for {
		n, err := io.ReadFull(file, buf[len(variable):])
		switch {
		case bytes.Contains(buf[:len(variable)+n], []byte(variable)):
			return true, nil
		case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
			return false, nil
		case err != nil:
			return false, err
		}
		copy(buf, buf[blockSize:])
	}
}
