// Package memfd makes and maps anonymous files whose size is sealed, so that no
// holder can make another's mapping fault. They exist only on Linux.
package memfd
