// Package bml is the rail manager. It opens the transports, works out which rails
// reach each peer, chooses a path for each frame, stripes long messages, and takes a
// failed path out of use until it heals.
//
// Each pml.Engine runs one. This package has what a program gives it, which is a
// [Config], and what it tells: an [Event] for each change, and the state of its
// transports, rails and paths.
//
// # Slow is not dead
//
// A path fails on an error from its module, for silence while another path to the
// same peer answers, or when it answers and delivers nothing. A peer fails on proof,
// or when it has been silent or taken nothing for the peer timeout, counted only
// while this rank itself runs. Silence is not held against a peer that can reach
// this rank's memory.
package bml
