package binding

import (
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

// A layout is a made-up machine: where each CPU is, with the cores numbered in their true order.
type layout map[int]place

// build numbers the CPUs as Linux does on x86: the first thread of every core before any second.
func build(sockets, nodesInSocket, coresInNode int, threads func(core int) int) layout {
	l := make(layout)
	for thread := range 8 {
		for c := range sockets * nodesInSocket * coresInNode {
			if thread < threads(c) {
				l[len(l)] = place{node: c / coresInNode, socket: c / coresInNode / nodesInSocket, core: c}
			}
		}
	}
	return l
}

func each(threads int) func(int) int { return func(int) int { return threads } }

func (l layout) cpus() []int { return slices.Sorted(maps.Keys(l)) }

// sysfs also has a node of memory alone, and files that are no nodes.
func (l layout) sysfs() fstest.MapFS {
	nodes, sockets, cores := map[int][]int{}, map[int][]int{}, map[int][]int{}
	for _, cpu := range l.cpus() {
		p := l[cpu]
		nodes[p.node], sockets[p.socket], cores[p.core] = append(nodes[p.node], cpu), append(sockets[p.socket], cpu), append(cores[p.core], cpu)
	}
	sys := fstest.MapFS{"node/node99/cpulist": listFile(nil), "node/online": listFile([]int{0, 99})}
	for number, cpus := range nodes {
		sys[fmt.Sprintf("node/node%d/cpulist", number)] = listFile(cpus)
	}
	for file, groups := range map[string]map[int][]int{"core_siblings_list": sockets, "thread_siblings_list": cores} {
		for _, cpus := range groups {
			list := listFile(cpus)
			for _, cpu := range cpus {
				sys[fmt.Sprintf("cpu/cpu%d/topology/%s", cpu, file)] = list
			}
		}
	}
	return sys
}

func listFile(cpus []int) *fstest.MapFile {
	var items []string
	for len(cpus) > 0 {
		n := 1
		for n < len(cpus) && cpus[n] == cpus[0]+n {
			n++
		}
		item := fmt.Sprint(cpus[0])
		if n > 1 {
			item += fmt.Sprint("-", cpus[n-1])
		}
		items, cpus = append(items, item), cpus[n:]
	}
	return &fstest.MapFile{Data: []byte(strings.Join(items, ",") + "\n")}
}

func TestReadMachine(t *testing.T) {
	two := build(2, 1, 2, each(2))
	withoutNUMA := two.sysfs()
	maps.DeleteFunc(withoutNUMA, func(name string, _ *fstest.MapFile) bool { return strings.HasPrefix(name, "node") })
	alternating := layout{0: {0, 0, 0}, 1: {1, 1, 2}, 2: {2, 0, 1}, 3: {3, 1, 3}}
	junk := fstest.MapFS{"node/node1/cpulist": {Data: []byte("x,-,3-1,2-99999999999\n")}}
	for _, c := range []struct {
		what string
		sys  fs.FS
		cpus []int
		want string
	}{
		{"two sockets", two.sysfs(), two.cpus(), "[[[0 4] [1 5]] [[2 6] [3 7]]]"},
		{"some of their CPUs", two.sysfs(), []int{7, 6, 3}, "[[[6] [3 7]]]"},
		{"a kernel without NUMA", withoutNUMA, two.cpus(), "[[[0 4] [1 5] [2 6] [3 7]]]"},
		{"nodes that alternate between sockets", alternating.sysfs(), alternating.cpus(), "[[[0]] [[2]] [[1]] [[3]]]"},
		{"no sysfs", fstest.MapFS{}, []int{0, 1, 5}, "[[[0] [1] [5]]]"},
		{"junk", junk, []int{0, 1, 2}, "[[[0] [1]] [[2]]]"},
	} {
		if got := fmt.Sprint(readMachine(c.sys, c.cpus)); got != c.want {
			t.Errorf("%s: got %s, want %s", c.what, got, c.want)
		}
	}
}

// countingFS counts the files that are opened.
type countingFS struct {
	fs.FS
	opened int
}

func (c *countingFS) Open(name string) (fs.File, error) {
	c.opened++
	return c.FS.Open(name)
}

func TestReadingTakesAFileForEachCore(t *testing.T) {
	l := build(2, 4, 32, each(2))
	sys := &countingFS{FS: l.sysfs()}
	readMachine(sys, l.cpus())
	if most := 256 + 16; sys.opened > most {
		t.Errorf("it opened %d files, want at most %d", sys.opened, most)
	}
}
