package binding

import (
	"cmp"
	"fmt"
	"io/fs"
	"math"
	"slices"
	"strconv"
	"strings"
)

// A machine holds the CPUs that ranks may use. No part of it is empty, and the parts of one socket
// are neighbours.
type (
	machine []node
	node    []core // a NUMA node
	core    []int  // its threads, which Linux calls CPUs
)

func (n node) cpus() []int { return slices.Concat(n...) }

// A place says where a CPU is. A socket and a core go by the number of their first CPU.
type place struct{ node, socket, core int }

// readMachine arranges the CPUs as sys, which is /sys/devices/system, describes them. Where that
// says nothing, a CPU is a core of its own, in node 0.
func readMachine(sys fs.FS, cpus []int) machine {
	cpus = slices.Sorted(slices.Values(cpus))
	nodes := readNodes(sys, cpus)
	sockets := readSiblings(sys, cpus, "core_siblings_list")
	cores := readSiblings(sys, cpus, "thread_siblings_list")
	places := make(map[int]place, len(cpus))
	for _, cpu := range cpus {
		places[cpu] = place{nodes[cpu], sockets[cpu], cores[cpu]}
	}
	slices.SortStableFunc(cpus, func(a, b int) int {
		p, q := places[a], places[b]
		return cmp.Or(p.node-q.node, p.socket-q.socket, p.core-q.core)
	})

	var m machine
	for i, cpu := range cpus {
		if i == 0 || places[cpu].node != places[cpus[i-1]].node {
			m = append(m, nil)
		}
		n := &m[len(m)-1]
		if i == 0 || places[cpu] != places[cpus[i-1]] {
			*n = append(*n, nil)
		}
		c := &(*n)[len(*n)-1]
		*c = append(*c, cpu)
	}
	// Some machines number their nodes across the sockets in turn.
	slices.SortStableFunc(m, func(a, b node) int { return sockets[a[0][0]] - sockets[b[0][0]] })
	return m
}

// readNodes returns the NUMA node of each of the sorted CPUs that has one.
func readNodes(sys fs.FS, cpus []int) map[int]int {
	nodes := make(map[int]int, len(cpus))
	entries, _ := fs.ReadDir(sys, "node") // a kernel without NUMA has none
	for _, entry := range entries {
		if number, err := strconv.Atoi(strings.TrimPrefix(entry.Name(), "node")); err == nil {
			_, listed := readList(sys, "node/"+entry.Name()+"/cpulist", cpus)
			for _, cpu := range listed {
				nodes[cpu] = number
			}
		}
	}
	return nodes
}

// readSiblings returns, for each of the sorted CPUs, the first CPU that a file of its
// topology lists with it. It reads one file for each such group.
func readSiblings(sys fs.FS, cpus []int, file string) map[int]int {
	first := make(map[int]int, len(cpus))
	for _, cpu := range cpus {
		if _, known := first[cpu]; known {
			continue
		}
		first[cpu] = cpu
		lowest, siblings := readList(sys, fmt.Sprintf("cpu/cpu%d/topology/%s", cpu, file), cpus)
		for _, sibling := range siblings {
			first[sibling] = lowest
		}
	}
	return first
}

// readList reads a file such as "0-3,8". It returns the lowest number in it, and those of the
// sorted CPUs that it lists. What cannot be read lists none.
func readList(sys fs.FS, name string, cpus []int) (lowest int, listed []int) {
	lowest = math.MaxInt
	text, _ := fs.ReadFile(sys, name)
	for item := range strings.SplitSeq(strings.TrimSpace(string(text)), ",") {
		from, to, _ := strings.Cut(item, "-")
		low, lowErr := strconv.Atoi(from)
		high, highErr := strconv.Atoi(cmp.Or(to, from))
		if lowErr != nil || highErr != nil {
			continue
		}
		lowest = min(lowest, low)
		for i, _ := slices.BinarySearch(cpus, low); i < len(cpus) && cpus[i] <= high; i++ {
			listed = append(listed, cpus[i])
		}
	}
	return lowest, listed
}
