// Package cma copies between processes by Linux's cross-memory attach:
// process_vm_readv and process_vm_writev.
package cma
