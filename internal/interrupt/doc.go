// Package interrupt catches SIGINT, but only for as long as the program has no use for it.
//
// Package os/signal cannot do that. It tells every listener of a signal, and none of them whether
// there is another. So this package has the Go runtime give the signal up, and installs a handler of
// its own. When the program calls signal.Notify or signal.Ignore for SIGINT, the runtime replaces
// that handler, and from then on all is as if this package had never been called. A signal.Reset
// that comes before either leaves SIGINT ignored.
//
// The handler is a few instructions of assembly that write to an eventfd. It is safe on any thread
// and at any time: it runs no Go code, uses no stack, and changes only registers that a C function
// may change. The eventfd is never closed.
//
// It catches nothing except on Linux, on amd64 and arm64.
package interrupt
