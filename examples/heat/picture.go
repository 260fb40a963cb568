package main

import (
	"bytes"
	"image"
	"image/color"
	"image/png"
	"os"

	"github.com/railyard-mpi/railyard/examples/heat/solver"
)

// writePicture draws one pixel for each cell, from black through red and yellow
// to white.
func writePicture(path string, r solver.Result) error {
	level := func(x float64) uint8 { return uint8(255 * max(0, min(x, 1))) }
	picture := image.NewRGBA(image.Rect(0, 0, r.Size, r.Size))
	for i, t := range r.Grid {
		picture.SetRGBA(i%r.Size, i/r.Size, color.RGBA{R: level(3 * t), G: level(3*t - 1), B: level(3*t - 2), A: 255})
	}
	var file bytes.Buffer
	if err := png.Encode(&file, picture); err != nil {
		return err
	}
	return os.WriteFile(path, file.Bytes(), 0o666)
}
