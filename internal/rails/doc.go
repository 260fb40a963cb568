// Package rails is the machinery of package bml, which says what it does. It is
// apart so that what passes between it and the pml is no promise to users.
//
// A [Manager] has a [Route] to each peer in use, made of one [Path] for each rail.
// Package pml drives it, under its own lock, and is its [Owner].
package rails
