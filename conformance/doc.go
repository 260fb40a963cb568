// Package conformance proves a transport, and the stack on top of it.
//
// A transport's own tests need two calls:
//
//	var harness = conformance.Harness{New: udp.Transport}
//
//	func TestMain(m *testing.M) {
//		conformance.Serve(harness)
//		m.Run()
//	}
//
//	func TestConformance(t *testing.T) { conformance.Test(t, harness) }
//
// The contract cases play the stack's part and hold the transport's modules to
// package btl, sentence by sentence. The stack cases run MPI programs over the
// transport: at every protocol threshold, with and without injected faults, on
// two rails, in one process and across several.
//
// [Run] returns the same results as data, and [Main] makes a command like
// `railyard conform` for any transport. The package does not import testing.
package conformance
