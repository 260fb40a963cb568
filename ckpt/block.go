package ckpt

import "github.com/railyard-mpi/railyard/internal/block"

// A Block is one rank's part of a global array of up to 32 dimensions. The ranks'
// blocks must cover the array and not overlap; some may be empty. It is the same type as
// arrayfile.Block, with these fields, all of type []int:
//
//	Global  the size of the whole array
//	Offset  where the block starts in it, without the ghost cells
//	Size    how far it goes, without the ghost cells
//	Ghost   the width of the ghost cells on either side; nil means none
//
// The rank holds it in a row-major slice that has Ghost[d] + Size[d] + Ghost[d]
// elements along dimension d. When a checkpoint is restored onto other blocks, a
// ghost cell inside the array gets its owner's value. One outside it gets the value
// saved by the block next to it, or is left alone if that had no such cell.
type Block = block.Block
