package main

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/railyard-mpi/railyard/internal/testing/guest/plan"
)

func TestMistakesAreNamed(t *testing.T) {
	for args, want := range map[string]string{
		"":               "name a scenario: roce, xpmem, yama1, yama3",
		"yama2":          `there is no scenario "yama2"`,
		"yama1 -run x":   "flags come first",
		"xpmem":          "needs -module",
		"-run ( yama1":   "-run: ",
		"-scale 0 yama1": "-scale must be",
	} {
		if _, _, err := parse(strings.Fields(args)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", args, err, want)
		}
	}
	o, names, err := parse(strings.Fields("-scale 2 yama1 roce -- /bin/railyard -h"))
	if err != nil || len(names) != 2 || len(o.command) != 2 || !slices.Contains(o.conform("shm").Args, "1m0s") {
		t.Errorf("got %+v, %q, %v", o, names, err)
	}
}

func TestOnlyTheGuestsLastWordPasses(t *testing.T) {
	for console, want := range map[string]bool{
		"$ step\r\n" + plan.Passed + "\r\nreboot: Power down\r\n": true,
		strings.Repeat("x", 1<<17) + "\r\n" + plan.Passed:         true,
		"3 passed, 0 failed\r\nKernel panic\r\n":                  false,
		"$ echo " + plan.Passed + "\r\n":                          false,
	} {
		if got := relay(io.Discard, strings.NewReader(console)); got != want {
			t.Errorf("%.40q: got %v", console, got)
		}
	}
}

func TestInitramfsIsNewc(t *testing.T) {
	var a initramfs
	a.add("/init", modeFile, []byte("hello"))
	got := string(a.finish())
	want := "070701" + "00000001" + "000081ed" + "00000000" + "00000000" + "00000001" + "00000000" + "00000005" +
		strings.Repeat("00000000", 4) + "00000005" + "00000000" + "init\x00\x00" + "hello\x00\x00\x00" + "070701"
	if !strings.HasPrefix(got, want) || !strings.HasSuffix(got, "TRAILER!!!\x00\x00\x00\x00") {
		t.Errorf("got %q", got)
	}
}

// writeModule writes an ELF file that holds only a module's information.
func writeModule(t *testing.T, file string, fields ...string) {
	const names, headerSize, sectionSize = "\x00.modinfo\x00", 64, 64
	info := strings.Join(fields, "\x00")
	const start = headerSize + 3*sectionSize
	header := elf.Header64{Version: 1, Shoff: headerSize, Shentsize: sectionSize, Shnum: 3, Shstrndx: 1}
	copy(header.Ident[:], elf.ELFMAG+"\x02\x01\x01")
	var b bytes.Buffer
	for _, part := range []any{header, []elf.Section64{
		{},
		{Type: uint32(elf.SHT_STRTAB), Off: start, Size: uint64(len(names))},
		{Name: 1, Type: uint32(elf.SHT_PROGBITS), Off: uint64(start + len(names)), Size: uint64(len(info))},
	}, []byte(names + info)} {
		if err := binary.Write(&b, binary.LittleEndian, part); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.WriteFile(file, b.Bytes(), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestKernelAndItsModules(t *testing.T) {
	dir := t.TempDir()
	at := func(name string) string { return filepath.Join(dir, name) }
	if _, err := findKernel(t.Context(), dir, ""); err == nil || !strings.Contains(err.Error(), "no vmlinuz") {
		t.Errorf("an empty directory: %v", err)
	}
	if err := os.WriteFile(at("vmlinuz-6.1.0-1-amd64"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	writeModule(t, at("top.ko"), "depends=mid-dle,base", "vermagic=6.1.0-1-amd64 SMP")
	writeModule(t, at("mid-dle.ko"), "depends=base")
	writeModule(t, at("base.ko"), "depends=", "vermagic=6.1.0-2-amd64 SMP")

	k, err := findKernel(t.Context(), dir, at("top.ko"))
	if err != nil {
		t.Fatal(err)
	}
	if got, err := k.loadOrder([]string{"top", "mid_dle"}); err != nil || !slices.Equal(got, []string{at("base.ko"), at("mid-dle.ko"), at("top.ko")}) {
		t.Errorf("the order is %q, %v", got, err)
	}
	if _, err := k.loadOrder([]string{"absent"}); err == nil {
		t.Error("a missing module went unnoticed")
	}
	for file, want := range map[string]string{"base.ko": "was built for Linux 6.1.0-2-amd64", "vmlinuz-6.1.0-1-amd64": "not a kernel module"} {
		if _, err := findKernel(t.Context(), dir, at(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", file, err, want)
		}
	}
}
