// Package stage holds the buffers that a libfabric provider is given in place of
// the program's own. An endpoint cannot cancel the operations of one peer, so a
// buffer that it has been given may be out for ever. These can be written off.
package stage
