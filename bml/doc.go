// Package bml manages rails. It opens the transports, works out which rails
// reach each peer, chooses a path for each frame, and takes a failed path out
// of use until it heals.
//
// Programs meet this package only through [Config], [Event] and the state that
// `railyard info` shows. [Manager] is driven by package pml, under its lock.
//
// # Slow is not dead
//
// A path fails on an error from its module, or for silence while another path
// to the same peer answers. A peer fails on proof, or when every path has been
// silent for the peer timeout, counted only while this rank itself runs. A peer
// that can reach this rank's memory fails on proof alone.
package bml
