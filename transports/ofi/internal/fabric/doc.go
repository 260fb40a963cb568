// Package fabric calls libfabric from Go, without a C compiler. It offers one
// thing: a reliable datagram [Endpoint] with messages and RMA.
//
// It is unsafe by nature, and holds to three rules. The library allocates every
// structure that it may extend, and Go reads only their leading fields, whose
// offsets a test compares with the C headers. Go memory that C sees during a
// call is on the heap, which does not move. Memory that C sees after a call is
// mapped outside the Go heap, or is on it, and kept alive by the caller for as long as it may be written.
package fabric
