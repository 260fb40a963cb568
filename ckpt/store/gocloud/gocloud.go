// Package gocloud lets a checkpoint directory be a URL of any scheme that the program has
// registered with gocloud.dev/blob. Import it beside the package for that scheme:
//
//	import (
//		_ "github.com/railyard-mpi/railyard/ckpt/store/gocloud"
//		_ "gocloud.dev/blob/gcsblob"
//	)
//
// The directory may then be gs://bucket/job7. For S3, import package ckpt/store/s3 instead.
package gocloud

import (
	"context"
	"fmt"
	"sync"

	"gocloud.dev/blob"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/cdk"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/object"
)

func init() { object.Register(object.AnyScheme, open) }

// opened has each bucket that the process has opened, by its URL. The Kit's clients are made
// to be shared, and each opening of mem:// would give another, empty bucket.
var opened struct {
	sync.Mutex
	buckets map[string]*blob.Bucket
}

func open(ctx context.Context, a object.Address) (object.Bucket, error) {
	u, mux := a.Bucket, blob.DefaultURLMux()
	if !mux.ValidBucketScheme(u.Scheme) {
		return nil, fmt.Errorf("the program imports no package of gocloud.dev/blob for %s://; it has those for %q", u.Scheme, mux.BucketSchemes())
	}
	if u.Scheme == "file" {
		// The path is in the keys. A file that is made in TMPDIR may be on another file system.
		parameters := u.Query()
		parameters.Set("no_tmp_dir", "true")
		u.Path, u.RawQuery = "/", parameters.Encode()
	}
	opened.Lock()
	defer opened.Unlock()
	b := opened.buckets[u.String()]
	if b == nil {
		var err error
		// A client may keep the context, to renew its credentials with.
		if b, err = mux.OpenBucketURL(context.WithoutCancel(ctx), &u); err != nil {
			return nil, err
		}
		if opened.buckets == nil {
			opened.buckets = make(map[string]*blob.Bucket)
		}
		opened.buckets[u.String()] = b
	}
	return cdk.Bucket{Blob: b, Address: a, Kind: cdk.Kind}, nil
}
