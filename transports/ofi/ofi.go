// Package ofi carries frames and remote memory over libfabric, the interface to
// InfiniBand, RoCE, EFA, Slingshot and Omni-Path. Importing it registers it:
//
//	import _ "github.com/railyard-mpi/railyard/transports/ofi"
//
// It loads libfabric 1.17 or later at run time, so building needs no C compiler,
// but a program that imports it is dynamically linked. It works on Linux.
//
// By default it is used only on RDMA hardware, in a job of several machines, and
// tcp stands by. Elsewhere the library is not even loaded. Named in
// RAILYARD_TRANSPORTS, it takes any provider, and honours FI_PROVIDER.
//
// # Settings
//
//	RAILYARD_OFI_PROVIDER   the provider, such as verbs or tcp
//	RAILYARD_OFI_DOMAINS    the domains to open a rail on, whatever RAILYARD_INTERFACES says
//	RAILYARD_OFI_LIBRARY    the name or path of the library (libfabric.so.1)
package ofi

import "github.com/railyard-mpi/railyard/btl"

// The keys of the settings.
const (
	providerSetting = "provider"
	domainsSetting  = "domains"
	librarySetting  = "library"
)

func init() { btl.Register(Transport()) }

// Transport returns the transport named "ofi".
func Transport() btl.Transport {
	return btl.Transport{
		Name:    "ofi",
		Summary: "libfabric's reliable datagrams and RMA, with a rail for each domain",
		Settings: []btl.Setting{
			{Key: providerSetting, Usage: "libfabric provider, such as verbs or tcp; by default the best one"},
			{Key: domainsSetting, Usage: "domains to use (mlx5_0,mlx5_1); by default those on the allowed interfaces"},
			{Key: librarySetting, Usage: "name or path of the libfabric library", Default: "libfabric.so.1"},
		},
		Open: open,
	}
}
