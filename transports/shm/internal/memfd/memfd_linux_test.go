package memfd

import (
	"testing"

	"golang.org/x/sys/unix"
)

func TestOnlyFilesOfSealedSizeAreAdopted(t *testing.T) {
	loose, err := unix.MemfdCreate("loose", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		t.Fatal(err)
	}
	defer unix.Close(loose)
	if _, err := Adopt(loose); err == nil {
		t.Error("a file that can shrink was adopted")
	}

	sealed, err := Create("sealed", 8192)
	if err != nil {
		t.Fatal(err)
	}
	defer sealed.Close()
	if unix.Ftruncate(sealed.Descriptor(), 0) == nil {
		t.Error("a sealed file shrank")
	}
	adopted, err := Adopt(sealed.Descriptor())
	if err != nil || adopted.Size() != 8192 {
		t.Fatalf("Adopt returned %+v, %v", adopted, err)
	}
	if _, err := adopted.Map(4096, 4097); err == nil {
		t.Error("a mapping goes past the end of the file")
	}
}
