//go:build !linux

// Command boot is the first process of a Linux guest.
package main

import "log"

func main() { log.Fatal("boot runs only in a Linux guest") }
