package ofi

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"unsafe"

	"github.com/ebitengine/purego"

	"github.com/railyard-mpi/railyard/internal/testing/testenv"
)

// fakeVariable tells the test binary's children where the fake libfabric has been built.
const fakeVariable = "OFI_TEST_FAKE"

// fakes lists the fake's providers and domains, under the names that the tests know them by.
var fakes = map[string][2]string{
	"verbs":        {"verbs", "mlx5_0"},
	"verbs-2":      {"verbs", "mlx5_0,mlx5_1"},
	"efa":          {"efa", "efa0-rdm"}, // it emulates writes
	"efa-emulated": {"efa", "oldefa0-rdm"},
	"efa-new":      {"efa", "newefa0-rdm"},
	"cxi":          {"cxi", "cxi0"},
	"opx":          {"opx", "hfi1_0"},
	"psm2":         {"psm2", "hfi1_1"}, // it does not abort
	"omni-path":    {"", "hfi1_0"},
}

// builtFake is the directory that TestMain is to remove.
var builtFake string

var buildFake = sync.OnceValue(func() (err error) {
	if os.Getenv(fakeVariable) != "" {
		return nil
	}
	if builtFake, err = os.MkdirTemp("", "fake-libfabric"); err != nil {
		return err
	}
	library := filepath.Join(builtFake, "libfabric.so")
	sources, _ := filepath.Glob("testdata/fake/*.c")
	cc := exec.Command("cc", append([]string{"-shared", "-fPIC", "-fvisibility=hidden", "-pthread", "-o", library}, sources...)...)
	if out, err := cc.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, out)
	}
	// What a library has been told of its cache goes by its name.
	if err := os.Symlink(library, library+".cxi"); err != nil {
		return err
	}
	return os.Setenv(fakeVariable, library)
})

func needFake(t testing.TB) {
	t.Helper()
	if err := buildFake(); err != nil {
		testenv.Unavailable(t, "a C compiler and libfabric's headers: "+err.Error())
	}
}

// settingsOf returns the settings for one of the fakes, or else for a provider of the real library.
func settingsOf(name string) map[string]string {
	fake, ok := fakes[name]
	if !ok {
		return map[string]string{providerSetting: name, librarySetting: library()}
	}
	path := os.Getenv(fakeVariable)
	if name == "cxi" {
		path += ".cxi"
	}
	return map[string]string{providerSetting: fake[0], domainsSetting: fake[1], librarySetting: path}
}

// fakeNumber returns one of the numbers of testdata/fake/fake.h. A test that uses one cannot be parallel.
func fakeNumber(t *testing.T, name string) *atomic.Int64 {
	t.Helper()
	needFake(t)
	handle, err := purego.Dlopen(os.Getenv(fakeVariable), purego.RTLD_NOW|purego.RTLD_LOCAL)
	must(t, err)
	address, err := purego.Dlsym(handle, "fake_"+name)
	must(t, err)
	return *(**atomic.Int64)(unsafe.Pointer(&address))
}

// setFault sets one until the end of the test.
func setFault(t *testing.T, name string, value int64) {
	t.Helper()
	n := fakeNumber(t, name)
	n.Store(value)
	t.Cleanup(func() { n.Store(0) })
}
