// Package netlab gives tests two hosts joined by two rails, and ways to break
// those rails. A host is a network namespace, and a rail is a veth pair.
//
// It needs Linux, root, iproute2 and nftables. The namespaces have no names and
// no link to the machine's own network, and every process started in them dies
// with the test. So nothing is left behind, however the test ends.
package netlab
