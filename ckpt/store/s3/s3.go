// Package s3 lets a checkpoint directory be in Amazon S3, or in a store that speaks its
// protocol. Import it:
//
//	import _ "github.com/railyard-mpi/railyard/ckpt/store/s3"
//
// The directory may then be s3://bucket/job7. The URL takes the parameters of
// gocloud.dev/blob/s3blob, such as region, endpoint and use_path_style, and the credentials
// are found as by any program that uses the AWS SDK.
package s3

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"
	"gocloud.dev/blob/s3blob"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/cdk"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/object"
)

func init() { object.Register(s3blob.Scheme, open) }

// A bucket adds to the Kit's what only S3's own calls can do.
type bucket struct {
	cdk.Bucket
	client    *s3.Client
	transport *http.Transport
}

// Each request, and so each part of an upload, is tried this often.
const attempts = 5

func open(ctx context.Context, a object.Address) (object.Bucket, error) {
	opened, err := new(s3blob.URLOpener).OpenBucketURL(ctx, &a.Bucket)
	if err != nil {
		return nil, err
	}
	b := bucket{Bucket: cdk.Bucket{Blob: opened, Address: a, Kind: kind}}
	if !opened.As(&b.client) {
		return nil, errors.New("this release of gocloud.dev has another kind of client for S3")
	}
	options := b.client.Options()
	base, ok := options.HTTPClient.(*awshttp.BuildableClient)
	if !ok {
		base = awshttp.NewBuildableClient()
	}
	b.transport = base.GetTransport()
	options.HTTPClient = client{b.transport, a.Timeout}
	options.Retryer = retry.AddWithMaxBackoffDelay(retry.AddWithMaxAttempts(options.Retryer, attempts), min(a.Timeout/10, 20*time.Second))
	options.Logger = logging.Nop{}
	if a.Bucket.Query().Has("endpoint") || options.BaseEndpoint != nil {
		options.Region = cmp.Or(options.Region, "us-east-1") // another store needs one only to sign with
	}
	if options.Region == "" {
		return nil, errors.New("there is no region: add ?region=NAME to the URL, or set AWS_REGION")
	}
	// The Kit reads a URL only into a client of its own making, which nothing has used yet.
	*b.client = *s3.New(options)
	return b, nil
}

// kind is stricter than the Kit, which takes a missing bucket, or a gateway's 404, for a missing object.
func kind(err error) error {
	var code string
	var status int
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		code = api.ErrorCode()
	}
	if response, ok := errors.AsType[*awshttp.ResponseError](err); ok {
		status = response.HTTPStatusCode()
	}
	operation, _ := errors.AsType[*smithy.OperationError](err)
	switch {
	case operation == nil || operation.Service() != s3.ServiceID:
		return nil
	case code == "NoSuchBucket":
		return cdk.ErrNoBucket
	case code == "NoSuchKey", status == http.StatusNotFound && operation.Operation() == "HeadObject":
		return fs.ErrNotExist
	case status == http.StatusPreconditionFailed, code == "ConditionalRequestConflict":
		return fs.ErrExist
	case status == http.StatusInsufficientStorage, strings.Contains(code, "QuotaExceeded"), strings.Contains(code, "StorageFull"):
		return syscall.ENOSPC
	case slices.Contains([]string{"ExpiredToken", "RequestTimeTooSkewed"}, code): // these pass
		return nil
	case status == http.StatusForbidden, status == http.StatusUnauthorized:
		return fs.ErrPermission
	}
	return nil
}

// Delete is one request, where the Kit first asks whether there is such an object.
func (b bucket) Delete(ctx context.Context, key string) error {
	return b.Do(ctx, func(ctx context.Context) error {
		_, err := b.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &b.Address.Bucket.Host, Key: &key})
		if errors.Is(kind(err), fs.ErrNotExist) {
			return nil
		}
		return err
	})
}

// maxAborted is the most pages of unfinished uploads that one call clears.
const maxAborted = 1 << 12

func (b bucket) Abort(ctx context.Context, prefix string) error {
	return b.Do(ctx, func(ctx context.Context) error {
		name := &b.Address.Bucket.Host
		pages := s3.NewListMultipartUploadsPaginator(b.client, &s3.ListMultipartUploadsInput{Bucket: name, Prefix: &prefix})
		for n := 0; n < maxAborted && pages.HasMorePages(); n++ {
			page, err := pages.NextPage(ctx)
			if err != nil {
				return unlessGone(err)
			}
			for _, u := range page.Uploads {
				if !strings.HasPrefix(aws.ToString(u.Key), prefix) {
					continue
				}
				_, err := b.client.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: name, Key: u.Key, UploadId: u.UploadId})
				if err = unlessGone(err); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// unlessGone drops the error that says that there is no such upload.
func unlessGone(err error) error {
	if api, ok := errors.AsType[smithy.APIError](err); ok && api.ErrorCode() == "NoSuchUpload" {
		return nil
	}
	return err
}

func (b bucket) HangUp() { b.transport.CloseIdleConnections() }
