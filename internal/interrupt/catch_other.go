//go:build !linux || !(amd64 || arm64)

package interrupt

// Catch does nothing here.
func Catch(func()) (release func()) { return func() {} }
