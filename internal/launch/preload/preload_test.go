package preload

import (
	"debug/elf"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// The tests of libmpi run real binaries through this package, since those need a C compiler.

func TestTheLibraryJoinsWhatIsPreloaded(t *testing.T) {
	const library = "/p/lib/libmpi.so.12"
	for _, c := range []struct {
		env              []string
		preload, folders string
	}{
		{nil, library, "/p/lib"},
		{[]string{"LD_PRELOAD=", "LD_LIBRARY_PATH="}, library, "/p/lib"},
		{[]string{"LD_PRELOAD=libmpiP.so /a/b.so:c.so", "LD_LIBRARY_PATH=/a:/b"}, "libmpiP.so:/a/b.so:c.so:" + library, "/p/lib:/a:/b"},
		{[]string{"LD_PRELOAD=old.so", "LD_PRELOAD=new.so"}, "new.so:" + library, "/p/lib"},
		{[]string{"LD_PRELOAD=/mpich/libmpi.so.12:a.so libmpich.so libmpi_abi.so.1"}, "a.so:" + library, "/p/lib"},
	} {
		env := add(c.env, library)
		if lookup(env, "LD_PRELOAD") != c.preload || lookup(env, "LD_LIBRARY_PATH") != c.folders {
			t.Errorf("%q became %q", c.env, env)
		}
	}
}

func TestAProgramThatCannotUseTheLibraryIsRefused(t *testing.T) {
	needing := func(names ...string) binary { return binary{machine: elf.EM_X86_64, dynamic: true, needs: names} }
	for _, c := range []struct {
		program       binary
		library, want string
	}{
		{needing("libc.so.6"), mpichName, ""},
		{needing("libc.so.6"), standardName, ""},
		{needing("libmpifort.so.12", "libmpi.so.12", "libmpiP.so.1"), mpichName, ""},
		{needing("libmpich.so.12"), mpichName, ""},
		{needing(standardName), standardName, ""},
		{needing(standardName), mpichName, "another ABI"},
		{needing("libmpichfort.so.12"), standardName, "another ABI"},
		{needing("libc.so.6", "libmpi.so.40"), mpichName, "Open MPI"},
		{needing("libmpi_mpifh.so.40"), mpichName, "Open MPI"},
		{needing("libmpich.so.3"), mpichName, "another MPI"},
		{binary{machine: elf.EM_X86_64}, mpichName, "statically"},
		{binary{machine: elf.EM_AARCH64, dynamic: true}, mpichName, "EM_AARCH64"},
	} {
		err := c.program.accepts(&binary{machine: elf.EM_X86_64, name: c.library})
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v on %s: got %v, want %q", c.program, c.library, err, c.want)
		}
	}
}

func TestAPlaceWithNoUsableLibraryIsRefused(t *testing.T) {
	dir := t.TempDir()
	for _, prefix := range []string{"text", "a b", "a:b", "a;b", "$LIB"} {
		if err := os.MkdirAll(filepath.Join(dir, prefix, "lib"), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(dir, prefix, "lib", mpichName), []byte("text"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for place, want := range map[string]string{
		"absent": "there is no library", "text/lib": "there is no library", "text": "is not Railyard's",
		"text/lib/" + mpichName: "is not Railyard's", "a b": "' '", "a:b": "':'", "a;b": "';'", "$LIB": "'$'",
	} {
		if _, err := Env(nil, filepath.Join(dir, place), "script"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", place, err, want)
		}
	}
}
