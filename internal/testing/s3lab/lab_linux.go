package s3lab

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.uber.org/atomic"

	"github.com/railyard-mpi/railyard/internal/testing/netlab"
	"github.com/railyard-mpi/railyard/internal/testing/testenv"
)

// The credentials that the server accepts.
const (
	AccessKey = "railyard-test"
	SecretKey = "railyard-test-secret"
)

// The namespace is the lab's alone, so SeaweedFS has its usual ports.
const (
	server = "http://127.0.0.1:8333"
	filer  = "http://127.0.0.1:8888"
)

// insideVariable names the test for which a process was started in a namespace.
const insideVariable = "S3LAB_TEST"

// A Lab is a running server.
type Lab struct{ buckets atomic.Int64 }

// Run runs the body of a top-level test with a server. It is a long test.
func Run(t *testing.T, body func(*testing.T, *Lab)) {
	t.Helper()
	testenv.Long(t)
	weed, err := exec.LookPath("weed")
	if err != nil {
		testenv.Unavailable(t, "weed is missing: install SeaweedFS, as conda-forge's seaweedfs")
	}
	if os.Getenv(insideVariable) != t.Name() {
		runInside(t)
		return
	}
	startServer(t, weed)
	body(t, new(Lab))
}

// runInside runs the test again in a namespace.
func runInside(t *testing.T) {
	pattern := "^" + regexp.QuoteMeta(t.Name()) + "$"
	if _, subtests, ok := strings.Cut(flag.Lookup("test.run").Value.String(), "/"); ok {
		pattern += "/" + subtests
	}
	executable, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	var output bytes.Buffer
	cmd := exec.CommandContext(t.Context(), executable, "-test.v", "-test.run="+pattern)
	if deadline, ok := t.Deadline(); ok {
		cmd.Args = append(cmd.Args, fmt.Sprint("-test.timeout=", time.Until(deadline)*9/10))
	}
	cmd.Env, cmd.Stdout, cmd.Stderr = environment(t.Name()), &output, &output
	if err = netlab.NewHost(t).Start(cmd); err == nil {
		err = cmd.Wait()
	}
	t.Log("in the namespace:\n" + output.String())
	switch {
	case err != nil:
		t.Fatal(err)
	case strings.Contains(output.String(), "\n--- SKIP: "):
		t.SkipNow()
	}
}

func environment(test string) []string {
	env := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(strings.ToUpper(variable), "=")
		return strings.HasPrefix(name, "AWS_") || slices.Contains([]string{"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"}, name)
	})
	return append(env, insideVariable+"="+test, "AWS_ACCESS_KEY_ID="+AccessKey, "AWS_SECRET_ACCESS_KEY="+SecretKey,
		"AWS_EC2_METADATA_DISABLED=true", "AWS_CONFIG_FILE="+os.DevNull, "AWS_SHARED_CREDENTIALS_FILE="+os.DevNull)
}

func startServer(t *testing.T, weed string) {
	dir := t.TempDir()
	identities := fmt.Sprintf(`{"identities": [{"name": "test", "credentials": [{"accessKey": %q, "secretKey": %q}],
		"actions": ["Admin", "Read", "Write", "List"]}, {"name": "anonymous", "actions": ["Write:first", "Write:second"]}]}`, AccessKey, SecretKey)
	if err := os.WriteFile(filepath.Join(dir, "s3.json"), []byte(identities), 0o600); err != nil {
		t.Fatal(err)
	}
	log, err := os.Create(filepath.Join(dir, "log"))
	if err != nil {
		t.Fatal(err)
	}
	program, err := os.Open(weed)
	if err != nil {
		t.Fatal(err)
	}
	defer program.Close()
	// Its parts talk by sockets with fixed names in /tmp, where those of two labs would be taken for
	// each other. So its own directory is its /tmp, which may hide the program.
	const script = `mount --bind . /tmp && cd /tmp && exec /proc/self/fd/3 "$@"`
	cmd := exec.CommandContext(t.Context(), "sh", "-c", script, "sh", "server", "-dir=.", "-ip=127.0.0.1", "-s3", "-s3.config=s3.json", "-s3.port.iceberg=0",
		"-master.peers=none", "-master.volumeSizeLimitMB=1024", "-volume.max=1000", "-volume.minFreeSpace=0")
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = dir, log, log, []*os.File{program}
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Unshareflags: syscall.CLONE_NEWNS}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = cmd.Wait(), log.Close() }) // the end of the test's context kills it
	// It answers before it can store anything. For its first 15 seconds it stores only in one bucket.
	for _, bucket := range []string{"first", "second"} {
		if err := awaitBucket(t, bucket); err != nil {
			text, _ := os.ReadFile(log.Name())
			t.Fatalf("SeaweedFS has not started: %v\n%s", err, text)
		}
	}
}

// awaitBucket returns once an object can be put in a new bucket.
func awaitBucket(t *testing.T, name string) error {
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(100 * time.Millisecond) {
		_ = request(t, http.MethodPost, filer+"/buckets/"+name+"/", nil) // the next request tells
		err := request(t, http.MethodPut, server+"/"+name+"/probe", nil)
		if err == nil || time.Now().After(deadline) {
			return err
		}
	}
}

// request asks SeaweedFS by a way that needs no credentials, and decodes any answer into result.
func request(t *testing.T, method, url string, result *listing) error {
	var body string
	if method == http.MethodPut {
		body = strings.Repeat("x", 1<<16)
	}
	r, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	if err != nil {
		return err
	}
	r.Header.Set("Accept", "application/json")
	r.Close = true
	response, err := (&http.Client{Timeout: time.Minute}).Do(r)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	switch {
	case response.StatusCode == http.StatusNotFound && result != nil:
		return nil
	case response.StatusCode >= http.StatusMultipleChoices:
		return fmt.Errorf("%s %s: %s", method, url, response.Status)
	case result != nil:
		return json.NewDecoder(response.Body).Decode(result)
	}
	return nil
}

// A listing is the filer's of one directory.
type listing struct {
	Entries []struct {
		FullPath string
		Mode     os.FileMode
	}
}
