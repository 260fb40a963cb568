// Package regcache keeps registrations for as long as their memory is likely to be used again,
// since making one pins pages and programs the NIC.
//
// A registration goes stale when the pages behind its addresses are replaced, and a NIC would
// then move the wrong bytes without a word. A provider's own cache watches the C library for that,
// and cannot see Go. This one needs no watching, since it serves only memory that cannot have changed:
//
//   - Go's, if its object has been alive ever since. A hold keeps it so. Between holds a weak pointer
//     tells, since a strong one to one row would keep a whole grid of garbage from the collector.
//   - Any other, for as long as the caller who first asked for it holds it.
package regcache
