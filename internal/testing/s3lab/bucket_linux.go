package s3lab

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"go.uber.org/atomic"
)

// A Bucket is one in the lab's server, with a proxy of its own in front.
type Bucket struct {
	Name string

	t        *testing.T
	endpoint string
	fault    atomic.Pointer[Fault]
}

// A Fault answers a request in the server's place. It may pass it on.
type Fault func(w http.ResponseWriter, r *http.Request, pass http.Handler)

// NewBucket makes an empty bucket, whose proxy lasts as long as the test.
func (l *Lab) NewBucket(t *testing.T) *Bucket {
	t.Helper()
	b := &Bucket{Name: fmt.Sprintf("bucket-%d", l.buckets.Inc()), t: t}
	if err := request(t, http.MethodPost, filer+"/buckets/"+b.Name+"/", nil); err != nil {
		t.Fatal(err)
	}
	target, _ := url.Parse(server)
	transport := new(http.Transport)
	pass := &httputil.ReverseProxy{Transport: transport, ErrorLog: log.New(io.Discard, "", 0), Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(target)
		r.Out.Host = r.In.Host // it is signed
	}}
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if fault := b.fault.Load(); fault != nil && *fault != nil {
			(*fault)(w, r, pass)
		} else {
			pass.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(func() {
		proxy.CloseClientConnections()
		proxy.Close()
		transport.CloseIdleConnections()
	})
	b.endpoint = proxy.URL
	return b
}

// URL returns that of a directory in the bucket. Each of the parameters is NAME=VALUE. With
// lease=1s a job gets in one second after another has been killed.
func (b *Bucket) URL(dir string, parameters ...string) string {
	return fmt.Sprintf("s3://%s/%s?%s", b.Name, dir, strings.Join(append([]string{"endpoint=" + b.endpoint, "use_path_style=true"}, parameters...), "&"))
}

// Inject has a fault answer the requests that come from now on. Nil ends that.
func (b *Bucket) Inject(f Fault) { b.fault.Store(&f) }

// Refuse answers as S3 does when it fails.
func Refuse(w http.ResponseWriter, r *http.Request, status int, code string) {
	_, _ = io.Copy(io.Discard, r.Body) // a client that has gone needs no answer
	w.Header().Set("Content-Type", "application/xml")
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Error><Code>%s</Code><Message>injected</Message></Error>", code)
}

// uploads is where SeaweedFS keeps a bucket's unfinished uploads.
const uploads = "/.uploads"

// Keys lists the bucket's objects.
func (b *Bucket) Keys() []string { return b.keysBelow("") }

func (b *Bucket) keysBelow(dir string) (keys []string) {
	for _, e := range b.list(dir).Entries {
		switch path := strings.TrimPrefix(e.FullPath, "/buckets/"+b.Name); {
		case !e.Mode.IsDir():
			keys = append(keys, path[1:])
		case path != uploads:
			keys = append(keys, b.keysBelow(path)...)
		}
	}
	return keys
}

// Uploads returns how many uploads in parts have been begun, and neither finished nor aborted.
func (b *Bucket) Uploads() int { return len(b.list(uploads).Entries) }

func (b *Bucket) list(dir string) (l listing) {
	address := filer + (&url.URL{Path: "/buckets/" + b.Name + dir + "/", RawQuery: "limit=100000"}).String()
	if err := request(b.t, http.MethodGet, address, &l); err != nil {
		b.t.Error(err)
	}
	return l
}
