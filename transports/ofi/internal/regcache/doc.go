// Package regcache keeps registrations for as long as their memory is likely to be used again,
// since making one pins pages and programs the NIC.
//
// A registration goes stale when the pages behind its addresses are replaced, and a NIC would
// then move the wrong bytes without a word. A provider's own cache watches the C library for that,
// and cannot see Go. This one needs no watching. It serves only memory that cannot change: Go's,
// which it keeps alive, and any other for as long as the caller who first asked for it holds it.
package regcache
