package core

import (
	"cmp"
	"slices"
	"strings"

	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/fault"
	"github.com/railyard-mpi/railyard/libmpi/internal/info"
	"github.com/railyard-mpi/railyard/mpi"
)

// The node is the only part of the hardware that Railyard knows ranks to be confined to.
const (
	resourceKey  = "mpi_hw_resource_type"
	nodeResource = "railyard://node"
)

// nodeNames are the values of resourceKey that mean the node, in lower case.
var nodeNames = []string{nodeResource, "mpi_shared_memory", "hwloc://machine", "machine"}

// CommSplitType is MPI_Comm_split_type.
func (l *Library) CommSplitType(c *Comm, splitType, key int, h abi.Info, out *abi.Comm) error {
	hints, refusal := l.hints(h)
	byNode := false
	switch splitType {
	case abi.UNDEFINED:
	case abi.MPIX_COMM_TYPE_NEIGHBORHOOD: // Railyard knows no switches or file systems, so no rank is in one
	case abi.COMM_TYPE_SHARED:
		byNode = true
	case abi.COMM_TYPE_HW_GUIDED, abi.COMM_TYPE_RESOURCE_GUIDED:
		resource, _ := hints.Get(resourceKey)
		byNode = slices.Contains(nodeNames, strings.ToLower(resource))
	case abi.COMM_TYPE_HW_UNGUIDED: // it must give a smaller communicator, or none
		byNode = slices.ContainsFunc(slices.Concat(c.group().Members(), c.remoteGroup().Members()), l.isOnAnotherNode)
	default:
		refusal = fault.New(abi.ERR_ARG, "%d is no split type", splitType)
	}
	color := mpi.Undefined
	if byNode && refusal == nil {
		color = 0 // the first rank of the world on this node
		for l.isOnAnotherNode(color) {
			color++
		}
	}
	m, err := c.mpi.Split(l.ctx, color, key)
	if m != nil && splitType == abi.COMM_TYPE_HW_UNGUIDED && h != abi.INFO_NULL {
		if i, err := l.lookupInfo(h); err == nil {
			i.set(resourceKey, nodeResource)
		}
	}
	return l.giveComm(c, m, cmp.Or(refusal, err), out)
}

func (l *Library) isOnAnotherNode(worldRank int) bool {
	return l.rt.Node(worldRank) != l.rt.Node(l.rt.World().Rank())
}

// GetHwResourceInfo is MPI_Get_hw_resource_info.
func (l *Library) GetHwResourceInfo(out *abi.Info) error {
	return l.newInfo(info.Pairs{}.With(nodeResource, "true"), out)
}
