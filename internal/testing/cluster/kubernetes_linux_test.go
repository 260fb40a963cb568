package cluster

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/internal/testing/netlab"
	"github.com/railyard-mpi/railyard/internal/testing/testenv"
)

// buildImage makes stand-ins for the two base images out of this machine's shell and C library,
// since it has no registry, and builds the Containerfile on them. The toolchain and its caches
// are mounted, which spares copying and compiling.
const buildImage = `source=$1 goroot=$2 cache=$3 modules=$4
	mkdir -p base/tmp; chmod 1777 base/tmp
	cp --parents --dereference /bin/sh $(ldd /bin/sh | grep -o '/[^ ]*') base
	libc=$(ldd /bin/sh | grep -o '/[^ ]*/libc\.so\.6')
	cp --parents --dereference "${libc%/*}/libdl.so.2" "${libc%/*}/libpthread.so.0" base
	container=$(buildah from scratch)
	buildah copy --quiet $container base /
	buildah commit --quiet $container base
	buildah config --env PATH="$goroot/bin:/bin" --env GOCACHE="$cache" --env GOMODCACHE="$modules" --env GOPROXY=off $container
	buildah commit --quiet $container go
	buildah build --pull-never --build-arg GO_IMAGE=localhost/go --build-arg BASE_IMAGE=localhost/base --build-arg SOURCE="$source" \
		--volume "$goroot:$goroot:ro" --volume "$cache:$cache" --volume "$modules:$modules" \
		--file "$source/deploy/Containerfile" --tag heat "$source"`

func TestKubernetesImageRunsAJob(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	need(t, "buildah", "buildah")
	source, err := filepath.Abs("../../..")
	if err != nil {
		t.Fatal(err)
	}
	paths, err := exec.CommandContext(t.Context(), "go", "env", "GOROOT", "GOCACHE", "GOMODCACHE").Output()
	if err != nil {
		t.Fatal(err)
	}
	m := newMachine(t)
	const buildah = `export BUILDAH_ISOLATION=chroot
		buildah() { command buildah --root "$HOME/images" --runroot /run/images --storage-driver vfs "$@"; }
		`
	m.run(buildah+buildImage, append([]string{source}, strings.Split(strings.TrimSpace(string(paths)), "\n")...)...).succeed()
	job := m.run(buildah + `container=$(buildah from --pull-never localhost/heat)
		buildah run $container sh -c 'while read -r name id _; do echo $name $id; done </proc/self/status' | grep Uid
		entrypoint=$(buildah inspect --type image --format '{{index .OCIv1.Config.Entrypoint 0}}' localhost/heat)
		buildah run $container "$entrypoint" run -n 4 --recover replay --ckpt-dir /tmp/ckpt /program` + plate)
	wantAll(t, job.succeed(), "Uid: 65532", "on 4 ranks", digestOf(t, 64, 50))
}

// An apiServer is Kubernetes' own, with no controllers and no nodes.
type apiServer struct {
	t      *testing.T
	client *http.Client
}

const apiToken = "known-to-this-test-alone"

// With no controllers there is no service account for that admission plug-in to find.
const startAPIServer = `cd "$0"
	openssl genrsa -out accounts.key 2048
	echo "$1,tester,1,system:masters" >tokens.csv
	etcd --data-dir etcd --listen-client-urls http://127.0.0.1:2379 --advertise-client-urls http://127.0.0.1:2379 --listen-peer-urls http://127.0.0.1:2380 &
	exec kube-apiserver --etcd-servers http://127.0.0.1:2379 --bind-address 127.0.0.1 --secure-port 6443 --cert-dir . \
		--advertise-address "$2" --endpoint-reconciler-type none --service-cluster-ip-range 10.78.0.0/24 \
		--token-auth-file tokens.csv --authorization-mode RBAC --disable-admission-plugins ServiceAccount \
		--service-account-issuer test --service-account-key-file accounts.key --service-account-signing-key-file accounts.key`

func newAPIServer(t *testing.T) *apiServer {
	need(t, "util-linux and openssl", "unshare", "openssl")
	path := systemPath
	for _, program := range []string{"etcd", "kube-apiserver"} {
		found, err := exec.LookPath(program)
		if err != nil {
			testenv.Unavailable(t, program+" is not in PATH: install conda-forge's kubernetes-server and etcd")
		}
		path = filepath.Dir(found) + ":" + path
	}
	h, _ := newHosts(t)
	dir := t.TempDir()
	cmd := command(t, "unshare", "--pid", "--fork", "--kill-child", "sh", "-ec", startAPIServer, dir, apiToken, netlab.Address(0, 0))
	cmd.Env = []string{"PATH=" + path}
	server := h.start(cmd)
	server.await("Serving securely")

	certificates, err := os.ReadFile(filepath.Join(dir, "apiserver.crt"))
	if err != nil {
		t.Fatal(err)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certificates)
	s := &apiServer{t, &http.Client{Transport: &http.Transport{
		TLSClientConfig:   &tls.Config{RootCAs: roots},
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, network, address string) (conn net.Conn, err error) {
			h.Do(func() { conn, err = new(net.Dialer).DialContext(ctx, network, address) })
			return conn, err
		},
	}}}
	for {
		if status, _ := s.request(http.MethodGet, "/readyz", ""); status == http.StatusOK {
			return s
		}
		select {
		case <-server.ended:
			t.Fatalf("the server has ended: %v\n%v", server.err, server)
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// request returns the status, and the answer behind any warnings.
func (s *apiServer) request(method, path, yaml string) (status int, answer string) {
	s.t.Helper()
	request, err := http.NewRequestWithContext(s.t.Context(), method, "https://127.0.0.1:6443"+path, strings.NewReader(yaml))
	if err != nil {
		s.t.Fatal(err)
	}
	request.Header.Set("Authorization", "Bearer "+apiToken)
	request.Header.Set("Content-Type", "application/yaml")
	response, err := s.client.Do(request)
	if err != nil {
		s.t.Fatal(err)
	}
	defer response.Body.Close()
	var text bytes.Buffer
	for _, warning := range response.Header.Values("Warning") {
		fmt.Fprintln(&text, "Warning:", warning)
	}
	if _, err := io.Copy(&text, response.Body); err != nil {
		s.t.Fatal(err)
	}
	return response.StatusCode, text.String()
}

// create returns the server's refusal of an object, or its warnings, or "".
func (s *apiServer) create(object string) (complaint string) {
	s.t.Helper()
	collection := map[string]string{
		"Namespace":             "/api/v1/namespaces",
		"Service":               "/api/v1/namespaces/strict/services",
		"PersistentVolumeClaim": "/api/v1/namespaces/strict/persistentvolumeclaims",
		"Pod":                   "/api/v1/namespaces/strict/pods",
		"Job":                   "/apis/batch/v1/namespaces/strict/jobs",
	}[manifest{s.t, object}.field(`(?m)^kind: (\w+)`)]
	status, answer := s.request(http.MethodPost, collection+"?fieldValidation=Strict", object)
	if status == http.StatusCreated && !strings.HasPrefix(answer, "Warning:") {
		return ""
	}
	return fmt.Sprint(status, " ", answer)
}

const strictNamespace = `apiVersion: v1
kind: Namespace
metadata:
  name: strict
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
`

func TestKubernetesAcceptsTheManifest(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	server := newAPIServer(t)
	objects := strings.Split(readManifest(t).text, "\n---\n")
	job := objects[len(objects)-1]
	// Pod Security only warns of a Job. It refuses pods, which no controller makes here.
	_, podSpec, _ := strings.Cut(job, "\n  template:\n")
	pod := "apiVersion: v1\nkind: Pod\nmetadata:\n  name: heat-0" + strings.ReplaceAll("\n"+podSpec, "\n    ", "\n")

	if complaint := server.create(strictNamespace); complaint != "" {
		t.Fatal(complaint)
	}
	for _, c := range []struct{ object, right, wrong, want string }{
		{job, "tolerationSeconds:", "tolerationSecond:", "unknown field"},
		{job, "restartPolicy: Never", "restartPolicy: OnFailure", "is invalid"},
		{pod, "allowPrivilegeEscalation: false", "allowPrivilegeEscalation: true", "violates PodSecurity"},
	} {
		wantAll(t, server.create(strings.Replace(c.object, c.right, c.wrong, 1)), c.want)
	}
	for _, object := range append(objects, pod) {
		if complaint := server.create(object); complaint != "" {
			t.Errorf("%s\n%s", complaint, object)
		}
	}
}
