//go:build !nos3

package main

// The directory of railyard ckpt may be a URL. The tag nos3 leaves that out, and with it two
// fifths of the binary, which the ranks of railyard bench would otherwise load and initialize.
import _ "github.com/railyard-mpi/railyard/ckpt/store/s3"
