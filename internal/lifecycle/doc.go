// Package lifecycle takes one rank into its job and out of it. Packages mpi and startup
// are its two public faces.
//
// [NewConfig] checks the options and the environment, and [Config.ForEngine] makes a
// pml.Config of them. A [Rank] then finds its bootstrap, opens its engine, exchanges cards,
// passes on what the launcher says, and at last leaves or aborts.
package lifecycle
