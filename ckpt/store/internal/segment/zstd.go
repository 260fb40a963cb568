package segment

import (
	"slices"

	"github.com/klauspost/compress/zstd"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/fault"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/format"
)

// A Compressor compresses one piece at a time, on the caller's goroutine. A nil one compresses nothing.
type Compressor struct {
	encoder         *zstd.Encoder
	shuffled, frame []byte
}

// NewCompressor returns one that favours speed. Its frames have no checksum, since the part has its own.
func NewCompressor() (*Compressor, error) {
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
		zstd.WithEncoderCRC(false), zstd.WithLowerEncoderMem(true), zstd.WithWindowSize(256<<10),
		// Floating-point numbers seldom repeat, but their exponents do take few values.
		zstd.WithAllLitEntropyCompression(true))
	return &Compressor{encoder: encoder}, err
}

// compress returns a piece as it is to be stored, valid until the next call. It stays raw if
// compressing saves too little to be worth decoding.
func (c *Compressor) compress(piece []byte) (codec string, stored []byte) {
	if c == nil {
		return format.Raw, piece
	}
	codec, input := format.Zstd, piece
	if numeric(piece) {
		c.shuffled = resized(c.shuffled, len(piece))
		shuffle(c.shuffled, piece)
		codec, input = format.Shuffled, c.shuffled
	}
	c.frame = c.encoder.EncodeAll(input, c.frame[:0])
	if len(c.frame) >= len(piece)-len(piece)/32 {
		return format.Raw, piece
	}
	return codec, c.frame
}

func resized(buf []byte, size int) []byte { return slices.Grow(buf[:0], size)[:size] }

// A decompressor is ready for use when it is zero.
type decompressor struct{ decoder *zstd.Decoder }

// decompress fills out, and stops as soon as the frame would give more.
func (d *decompressor) decompress(out, frame []byte) (err error) {
	if d.decoder == nil {
		d.decoder, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true),
			zstd.WithDecoderMaxMemory(format.MaxBlockSize))
		if err != nil {
			return err
		}
	}
	got, err := d.decoder.DecodeAll(frame, out[:0:len(out)])
	switch {
	case err != nil:
		return fault.Damaged("a compressed segment of %d bytes: %w", len(out), err)
	case len(got) != len(out):
		return fault.Damaged("a compressed segment gives %d bytes, and %d are recorded", len(got), len(out))
	}
	copy(out, got) // they are the same memory, unless the decoder wanted room to spare
	return nil
}
