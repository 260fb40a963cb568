package s3_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.uber.org/atomic"
	"go.uber.org/goleak"

	"github.com/railyard-mpi/railyard/ckpt/store"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/disk"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/object"
	"github.com/railyard-mpi/railyard/internal/testing/s3lab"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// alone is the group of a job with one rank.
type alone struct{ store.Group }

func (alone) Rank() int { return 0 }
func (alone) Size() int { return 1 }
func (alone) Abandon()  {}

// large takes three parts.
const large = 20 << 20

// A job is one rank, with a bucket.
type job struct {
	*s3lab.Bucket
	t    *testing.T
	cfg  store.Config
	size int
}

func (j *job) state(id uint64) []byte {
	data := make([]byte, j.size)
	_, _ = rand.NewChaCha8([32]byte{byte(id)}).Read(data)
	return data
}

func (j *job) try(f func(*store.Store) error) error {
	s, err := store.Open(j.t.Context(), alone{}, j.cfg)
	if err != nil {
		return err
	}
	return errors.Join(f(s), s.Close(j.t.Context()))
}

func (j *job) run(f func(*store.Store) error) {
	j.t.Helper()
	if err := j.try(f); err != nil {
		j.t.Fatal(err)
	}
}

func (j *job) saveBy(ctx context.Context, s *store.Store) error {
	w := s.Begin()
	return errors.Join(w.Put("state", nil, j.state(w.ID())), w.Commit(ctx))
}

func (j *job) save(s *store.Store) error { return j.saveBy(j.t.Context(), s) }

func (j *job) restoring(id uint64) func(*store.Store) error {
	return func(s *store.Store) error {
		ctx, got := j.t.Context(), make([]byte, j.size)
		c, err := s.Restore(ctx)
		if err != nil {
			return err
		}
		f, err := c.Open(ctx, 0, "state")
		if err == nil {
			_, err = f.ReadAt(got, 0)
		}
		if err == nil && !bytes.Equal(got, j.state(id)) {
			err = fmt.Errorf("checkpoint %d does not have the state of %d", c.ID, id)
		}
		return errors.Join(err, c.Close(ctx))
	}
}

// expect restores from the bucket alone, which must have nothing half written.
func (j *job) expect(id uint64) {
	j.t.Helper()
	j.Inject(nil)
	j.cfg.Cache = ""
	j.run(j.restoring(id))
	if n := j.Uploads(); n > 0 {
		j.t.Errorf("%d uploads are left unfinished", n)
	}
	newer := fmt.Sprintf("/ckpt-%08d", id+1)
	if keys := j.Keys(); slices.ContainsFunc(keys, func(key string) bool { return strings.Contains(key, newer) }) {
		j.t.Errorf("something is left of a later checkpoint: %q", keys)
	}
}

func (j *job) fails(err error, words string, kinds ...error) {
	j.t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) || slices.ContainsFunc(kinds, func(kind error) bool { return !errors.Is(err, kind) }) {
		j.t.Errorf("got %v; want %v, saying %q", err, kinds, words)
	}
}

// injectOn injects a fault into some requests, and returns their count.
func (j *job) injectOn(match func(*http.Request) bool, fault s3lab.Fault) *atomic.Int64 {
	count := new(atomic.Int64)
	j.Inject(func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		if !match(r) {
			pass.ServeHTTP(w, r)
			return
		}
		count.Inc()
		fault(w, r, pass)
	})
	return count
}

func isPart(r *http.Request) bool       { return r.URL.Query().Has("partNumber") }
func isSecondPart(r *http.Request) bool { return r.URL.Query().Get("partNumber") == "2" }
func isAboutCopies(r *http.Request) bool {
	return strings.Contains(r.URL.Path, "/ckpt-") || strings.Contains(r.URL.Query().Get("prefix"), "/ckpt-")
}

func readsData(r *http.Request) bool {
	return r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, ".data")
}

func passing(w http.ResponseWriter, r *http.Request, pass http.Handler) { pass.ServeHTTP(w, r) }

func refusing(status int, code string) s3lab.Fault {
	return func(w http.ResponseWriter, r *http.Request, _ http.Handler) { s3lab.Refuse(w, r, status, code) }
}

func breakingOff(_ http.ResponseWriter, r *http.Request, _ http.Handler) {
	_, _ = io.CopyN(io.Discard, r.Body, r.ContentLength/2)
	panic(http.ErrAbortHandler)
}

func stalling(_ http.ResponseWriter, r *http.Request, _ http.Handler) {
	_, _ = io.Copy(io.Discard, r.Body)
	<-r.Context().Done()
}

// atFirst is a fault for so many requests.
func atFirst(n int64, fault s3lab.Fault) s3lab.Fault {
	var count atomic.Int64
	return func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		if count.Inc() <= n {
			fault(w, r, pass)
		} else {
			pass.ServeHTTP(w, r)
		}
	}
}

func TestObjectsInARealServer(t *testing.T) {
	t.Parallel()
	s3lab.Run(t, func(t *testing.T, lab *s3lab.Lab) {
		for name, test := range map[string]func(*job){
			"requests are few":                     requestsAreFew,
			"a listing has many pages":             aListingHasManyPages,
			"a part is tried again":                aPartIsTriedAgain,
			"a failed flush costs nothing earlier": aFailedFlushCostsNothingEarlier,
			"a slow server is waited for":          aSlowServerIsWaitedFor,
			"a context ends the wait":              aContextEndsTheWait,
			"an outage is no damage":               anOutageIsNoDamage,
			"a broken download goes on":            aBrokenDownloadGoesOn,
			"conditional writes":                   conditionalWrites,
			"mistakes are named":                   mistakesAreNamed,
			"abandoned uploads are cleared":        abandonedUploadsAreCleared,
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				b := lab.NewBucket(t)
				test(&job{b, t, store.Config{Dir: b.URL("some jobs/é+7", "timeout=2s"), Keep: 1, Logger: slog.New(slog.NewTextHandler(t.Output(), nil))}, large})
			})
		}
	})
}

func requestsAreFew(j *job) {
	notOfTheLock := func(r *http.Request) bool { return !strings.Contains(r.URL.String(), "lock.") }
	j.size = 3 * large
	j.run(func(s *store.Store) error {
		parts := j.injectOn(isPart, passing)
		defer func() {
			if parts.Load() != 8 {
				j.t.Errorf("%d bytes went in %d parts", j.size, parts.Load())
			}
		}()
		return j.save(s)
	})
	reads := j.injectOn(readsData, passing)
	j.run(j.restoring(1))
	if reads.Load() > 12 {
		j.t.Errorf("verifying and reading %d bytes took %d requests", j.size, reads.Load())
	}
	j.size = 100
	for cache, limit := range map[string]int64{"": 30, j.t.TempDir(): 8} {
		j.cfg.Cache, j.cfg.FlushEvery = cache, store.Never
		j.run(func(s *store.Store) error {
			err := errors.Join(j.save(s), j.save(s), j.save(s))
			requests := j.injectOn(notOfTheLock, passing)
			err = errors.Join(err, j.save(s))
			j.t.Logf("a save with the cache %q took %d requests", cache, requests.Load())
			if requests.Load() > limit {
				j.t.Error("that is too many")
			}
			return err
		})
	}
}

// The checkpoint and the record of its run come after a thousand other names.
func aListingHasManyPages(j *job) {
	j.size = 100
	j.run(j.save)
	fsys, root, err := object.Open(j.t.Context(), j.cfg.Dir)
	if err != nil {
		j.t.Fatal(err)
	}
	defer fsys.Close()
	for i := range 1010 {
		if err := disk.Touch(fsys, fmt.Sprintf("%s/a-%d", root, i)); err != nil {
			j.t.Fatal(err)
		}
	}
	later := j.injectOn(func(r *http.Request) bool { return r.URL.Query().Has("continuation-token") }, passing)
	j.run(j.restoring(1))
	if later.Load() == 0 {
		j.t.Error("no second page was asked for")
	}
}

func aPartIsTriedAgain(j *job) {
	for i, fault := range []s3lab.Fault{atFirst(3, refusing(http.StatusServiceUnavailable, "SlowDown")), atFirst(2, breakingOff), atFirst(1, stalling)} {
		tries := j.injectOn(isSecondPart, fault)
		j.run(j.save)
		if tries.Load() < 2 {
			j.t.Errorf("fault %d: the part was sent %d times", i, tries.Load())
		}
	}
	j.expect(3)
}

func aFailedFlushCostsNothingEarlier(j *job) {
	j.run(j.save)
	completes := func(r *http.Request) bool { return r.Method == http.MethodPost && r.URL.Query().Has("uploadId") }
	commits := func(r *http.Request) bool {
		return r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, "/manifest")
	}
	writes := func(r *http.Request) bool { return r.Method == http.MethodPut }
	for _, c := range []struct {
		match func(*http.Request) bool
		fault s3lab.Fault
		words string
		kind  error
	}{
		{isSecondPart, refusing(http.StatusInsufficientStorage, "XMinioStorageFull"), "StorageFull", syscall.ENOSPC},
		{writes, refusing(http.StatusForbidden, "QuotaExceeded"), "QuotaExceeded", syscall.ENOSPC},
		{isSecondPart, breakingOff, "UploadPart", store.ErrUnavailable},
		{isSecondPart, stalling, "has not answered", store.ErrUnavailable},
		{completes, refusing(http.StatusInternalServerError, "InternalError"), "InternalError", store.ErrUnavailable},
		{commits, stalling, "has not answered", store.ErrUnavailable},
	} {
		j.cfg.Cache, j.cfg.FlushEvery = j.t.TempDir(), store.Never
		j.run(func(s *store.Store) error {
			defer j.Inject(nil)
			err := errors.Join(j.restoring(1)(s), j.save(s))
			j.injectOn(c.match, c.fault)
			err = errors.Join(err, j.save(s))
			j.fails(s.Flush(j.t.Context()), c.words, c.kind, store.ErrUnavailable)
			return err
		})
		j.expect(1)
	}
}

// trickle passes on bytes at about 3 MiB a second.
type trickle struct{ io.ReadCloser }

func (t trickle) Read(p []byte) (int, error) {
	n, err := t.ReadCloser.Read(p)
	time.Sleep(time.Duration(n) * time.Second / (3 << 20))
	return n, err
}

// Each transfer takes much longer than a stall may last.
func aSlowServerIsWaitedFor(j *job) {
	j.cfg.Dir = j.URL("job", "timeout=1500ms", "part_size=33554432")
	j.Inject(func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		r.Body = trickle{r.Body}
		whole := httptest.NewRecorder()
		pass.ServeHTTP(whole, r)
		for name, values := range whole.Header() {
			w.Header()[name] = values
		}
		w.WriteHeader(whole.Code)
		_, _ = io.Copy(w, trickle{io.NopCloser(whole.Body)})
	})
	j.run(j.save)
	if verdicts, err := (store.Archive{Dir: j.cfg.Dir}).Verify(j.t.Context(), store.All); err != nil || !verdicts[0].Sound() {
		j.t.Errorf("Verify gave %+v, %v", verdicts, err)
	}
}

func aContextEndsTheWait(j *job) {
	j.cfg.Dir = j.URL("job", "timeout=1h")
	j.run(j.save)
	ctx, cancel := context.WithCancel(j.t.Context())
	defer cancel()
	// No part gets through, since SeaweedFS keeps one that arrives after the abort, and does not list it.
	j.injectOn(isPart, func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		cancel()
		stalling(w, r, pass)
	})
	j.fails(j.try(func(s *store.Store) error { return j.saveBy(ctx, s) }), "", context.Canceled)
	if j.Uploads() > 0 {
		j.t.Error("the upload was not aborted")
	}
	j.expect(1)
}

func anOutageIsNoDamage(j *job) {
	j.size, j.cfg.Keep = 1000, 2
	j.run(func(s *store.Store) error { return errors.Join(j.save(s), j.save(s)) })
	ofTheLast := func(r *http.Request) bool { return strings.Contains(r.URL.Path, "/ckpt-00000002") }
	lostGateway := func(w http.ResponseWriter, r *http.Request, _ http.Handler) { http.NotFound(w, r) }
	portal := func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { fmt.Fprint(w, "<html></html>") }
	for i, fault := range []s3lab.Fault{refusing(http.StatusServiceUnavailable, "ServiceUnavailable"), refusing(http.StatusForbidden, "ExpiredToken"), lostGateway, portal} {
		for _, match := range []func(*http.Request) bool{isAboutCopies, ofTheLast, readsData} {
			j.run(func(s *store.Store) error {
				defer j.Inject(nil)
				j.injectOn(match, fault)
				if err := j.restoring(2)(s); !errors.Is(err, store.ErrUnavailable) || errors.Is(err, store.ErrDamaged) {
					j.t.Errorf("fault %d: %v", i, err)
				}
				return nil
			})
		}
	}
	j.expect(2)
}

// cutShort breaks off an answer after a few megabytes.
type cutShort struct {
	http.ResponseWriter
	sent int
	end  func()
}

func (c *cutShort) Write(p []byte) (int, error) {
	c.sent += len(p)
	if c.sent > 3<<20 {
		c.end()
		panic(http.ErrAbortHandler)
	}
	return c.ResponseWriter.Write(p)
}

func aBrokenDownloadGoesOn(j *job) {
	j.run(j.save)
	var breaks atomic.Int64
	j.injectOn(readsData, func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		pass.ServeHTTP(&cutShort{ResponseWriter: w, end: func() {
			if breaks.Inc() == 2 {
				<-r.Context().Done()
			}
		}}, r)
	})
	j.run(j.restoring(1))
	if breaks.Load() < 2 {
		j.t.Errorf("only %d downloads broke", breaks.Load())
	}
}

func conditionalWrites(j *job) {
	j.size = 100
	conditional := func(r *http.Request) bool { return r.Header.Get("If-None-Match") == "*" }
	writes := j.injectOn(conditional, func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		first := httptest.NewRecorder()
		pass.ServeHTTP(first, r)
		if first.Code == http.StatusOK {
			panic(http.ErrAbortHandler) // the answer is lost, so the second try is refused
		}
		w.WriteHeader(first.Code)
		_, _ = first.Body.WriteTo(w)
	})
	j.run(j.save)
	if writes.Load() != 7 {
		j.t.Errorf("there were %d conditional writes, not two for the lock and each manifest, and a probe", writes.Load())
	}
	j.Inject(nil)
	j.run(func(*store.Store) error {
		j.fails(j.try(j.save), "in use by a live job", store.ErrLocked)
		return nil
	})
	j.injectOn(conditional, func(_ http.ResponseWriter, r *http.Request, _ http.Handler) { _, _ = io.Copy(io.Discard, r.Body) })
	j.fails(j.try(j.save), "ignores conditional writes", store.ErrInvalid)
	j.expect(1)
}

func mistakesAreNamed(j *job) {
	right := j.cfg.Dir
	j.cfg.Dir = strings.Replace(right, j.Name, "misspelt", 1)
	j.fails(j.try(j.save), `there is no bucket "misspelt"`, store.ErrInvalid)
	j.cfg.Dir = right + "&anonymous=true"
	j.fails(j.try(j.save), "AccessDenied", fs.ErrPermission)
	j.cfg.Dir = "s3://" + j.Name + "/job"
	j.fails(j.try(j.save), "there is no region", store.ErrInvalid)
	j.cfg.Dir = "s3://" + j.Name + "/job?timeout=1s&use_path_style=true&endpoint=http://me:" + secret + "@127.0.0.1:1"
	err := j.try(j.save)
	j.fails(err, "connection refused", store.ErrUnavailable)
	if strings.Contains(fmt.Sprint(err), secret) {
		j.t.Errorf("the password is in: %v", err)
	}
}

// The job can neither finish its upload nor abort it, as if it had been killed. Another job's
// directory is within this one.
func abandonedUploadsAreCleared(j *job) {
	outer, inner := j.URL("job", "timeout=2s"), j.URL("job/inner", "timeout=2s")
	for _, j.cfg.Dir = range []string{outer, inner} {
		j.injectOn(func(r *http.Request) bool { return isSecondPart(r) || r.Method == http.MethodDelete }, refusing(http.StatusBadRequest, "Gone"))
		j.fails(j.try(j.save), "Gone", store.ErrUnavailable)
	}
	j.Inject(nil)
	for i, dir := range []string{outer, inner} {
		if n := j.Uploads(); n != 2-i {
			j.t.Fatalf("there are %d unfinished uploads, not %d", n, 2-i)
		}
		j.cfg.Dir = dir
		j.run(func(*store.Store) error { return nil })
	}
	if n := j.Uploads(); n > 0 {
		j.t.Errorf("%d uploads are left", n)
	}
}
