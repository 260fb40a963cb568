//go:build !race

package kernel

const hasVectors = true
