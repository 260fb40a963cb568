// Package architecture holds the tests that keep the repository in the shape
// that DESIGN.md and README.md describe.
package architecture
