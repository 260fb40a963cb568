package architecture

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/railyard-mpi/railyard"

// layers gives each public package the others that it may depend on, directly or
// through internal ones. A name that ends in a slash stands for those below it.
var layers = map[string][]string{
	"btl":                nil,
	"btl/":               {"btl", "btl/"},
	"transports/":        {"btl", "btl/"},
	"bml":                {"btl"},
	"pml":                {"bml", "btl", "transports/"},
	"bootstrap":          {"btl/"},
	"bootstrap/":         {"bootstrap", "btl/"},
	"startup":            upToMPI[1:],
	"mpi":                upToMPI[1:],
	"mpi/mpitest":        upToMPI,
	"metrics":            upToMPI,
	"arrayfile":          upToMPI,
	"ckpt/store":         nil,
	"ckpt/store/s3":      nil,
	"ckpt/store/gocloud": nil,
	"ckpt":               append([]string{"ckpt/store"}, upToMPI...),
	"conformance":        append([]string{"ckpt", "ckpt/store"}, upToMPI...),
	"examples/":          append([]string{"examples/", "startup", "arrayfile", "ckpt", "ckpt/store", "ckpt/store/s3"}, upToMPI...),
	"cmd/":               append([]string{"conformance", "ckpt", "ckpt/store", "ckpt/store/s3", "bootstrap/"}, upToMPI...),
}

var upToMPI = []string{"mpi", "pml", "bml", "btl", "btl/", "bootstrap", "transports/"}

// layerOf returns the key of layers that a package falls under, or "".
func layerOf(pkg string) string {
	if _, ok := layers[pkg]; ok {
		return pkg
	}
	if top, _, nested := strings.Cut(pkg, "/"); nested {
		if _, ok := layers[top+"/"]; ok {
			return top + "/"
		}
	}
	return ""
}

func isInternal(pkg string) bool { return slices.Contains(strings.Split(pkg, "/"), "internal") }

// dependencies returns every package of the module with all that it depends on,
// the module's own named from its root.
func dependencies(t *testing.T, goos string) map[string][]string {
	t.Helper()
	return list(t, goos, `{{join .Deps " "}}`, module+"/...")
}

// list returns the words that go list prints in a format for each package, the module's own
// named from its root.
func list(t *testing.T, goos, format string, args ...string) map[string][]string {
	t.Helper()
	cmd := exec.Command("go", append([]string{"list", "-f", "{{.ImportPath}} " + format}, args...)...)
	cmd.Env, cmd.Stderr = append(os.Environ(), "GOOS="+goos, "CGO_ENABLED=0"), t.Output()
	out, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	all := make(map[string][]string)
	for line := range strings.Lines(strings.ReplaceAll(string(out), module+"/", "")) {
		fields := strings.Fields(line)
		all[fields[0]] = fields[1:]
	}
	return all
}

func TestImportsPointDown(t *testing.T) {
	for _, goos := range []string{"linux", "darwin"} {
		all := dependencies(t, goos)
		for pkg, deps := range all {
			if isInternal(pkg) {
				continue // it counts towards whichever public package uses it
			}
			layer := layerOf(pkg)
			if layer == "" {
				t.Errorf("%s is public and in no layer: add it here and to DESIGN.md", pkg)
				continue
			}
			for _, dep := range deps {
				if _, ours := all[dep]; ours && !isInternal(dep) && !slices.Contains(layers[layer], layerOf(dep)) {
					t.Errorf("on %s, %s depends on %s", goos, pkg, dep)
				}
			}
		}
	}
}

func TestPackagesStayLight(t *testing.T) {
	all := dependencies(t, "linux")
	for _, dep := range all["btl"] {
		top, _, _ := strings.Cut(dep, "/")
		if _, ours := all[dep]; ours || strings.Contains(top, ".") && dep != "github.com/bits-and-blooms/bitset" {
			t.Errorf("btl depends on %s, and so must every transport", dep)
		}
	}
	const purego, prometheus = "github.com/ebitengine/purego", "github.com/prometheus/client_golang/prometheus"
	if !slices.Contains(all["transports/ofi"], purego) || !slices.Contains(all["metrics"], prometheus) {
		t.Error("a module that this test looks for has another name now")
	}
	for pkg, unwanted := range map[string][]string{
		"pml":          {"transports/shm", "transports/tcp"}, // it needs only self
		"mpi":          {purego, prometheus},                 // purego makes a binary dynamic
		"ckpt":         {purego, prometheus},
		"cmd/railyard": {"testing", prometheus},
	} {
		for _, dep := range unwanted {
			if len(all[pkg]) == 0 || slices.Contains(all[pkg], dep) {
				t.Errorf("%s is missing, or depends on %s", pkg, dep)
			}
		}
	}
}

func TestOnlyWhatImportsADriverLinksAClientOfObjectStorage(t *testing.T) {
	const driver = "ckpt/store/internal/cdk" // both drivers have it
	isClient := func(dep string) bool {
		return strings.HasPrefix(dep, "gocloud.dev") || strings.HasPrefix(dep, "github.com/aws/")
	}
	all := dependencies(t, "linux")
	if !slices.Contains(all["cmd/railyard"], "ckpt/store/s3") || !slices.ContainsFunc(all["cmd/railyard"], isClient) {
		t.Error("the command lacks the driver for S3")
	}
	for pkg, deps := range all {
		may := pkg == driver || slices.Contains([]string{"ckpt/store/s3", "ckpt/store/gocloud", "cmd/railyard"}, pkg) ||
			strings.HasPrefix(pkg, "examples/") && slices.Contains(deps, driver)
		if at := slices.IndexFunc(deps, isClient); at >= 0 && !may {
			t.Errorf("%s depends on %s", pkg, deps[at])
		}
	}
	if at := slices.IndexFunc(all["ckpt/store/gocloud"], func(dep string) bool { return strings.HasPrefix(dep, "github.com/aws/") }); at >= 0 {
		t.Errorf("the driver for any scheme depends on %s", all["ckpt/store/gocloud"][at])
	}
}
