// Package heap allocates memory that other processes can map, from one sparse
// memfd. It exists only on Linux.
package heap
