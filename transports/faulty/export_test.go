package faulty

// WrapOn is Wrap on the clock of a simulation.
var WrapOn = wrapOn
