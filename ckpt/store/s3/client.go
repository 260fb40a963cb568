package s3

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/cdk"
)

// A client fails a request that has stalled, so that the SDK tries it again. A request that
// is slow but moves may take as long as it likes.
type client struct {
	transport http.RoundTripper
	timeout   time.Duration
}

// longBody is the length from which sending a body counts as progress. A shorter one vanishes
// into the socket's buffer whether the server is there or not.
const longBody = 64 << 10

// Do implements aws.HTTPClient.
func (c client) Do(request *http.Request) (*http.Response, error) {
	patience, operationMoved := c.timeout, cdk.Progress(request.Context())
	long := request.ContentLength >= longBody
	if long {
		patience *= 2 // the buffers on the way drain unseen
	}
	ctx, dog := cdk.Watch(request.Context(), patience)
	moved := func() {
		dog.Moved()
		operationMoved()
	}
	request = request.WithContext(ctx)
	if long {
		request.Body = moving{request.Body, moved}
	}
	response, err := c.transport.RoundTrip(request)
	if err == nil && response.StatusCode == http.StatusOK && strings.HasPrefix(response.Header.Get("Content-Type"), "text/html") {
		// The SDK would read it as an empty listing.
		err = errors.Join(errors.New("the answer is a web page, and not S3's: check the endpoint, and any proxy"), response.Body.Close())
	}
	if err != nil {
		defer dog.Stop()
		return nil, dog.Blame(err)
	}
	if response.StatusCode < http.StatusMultipleChoices {
		operationMoved()
		response.Body = moving{response.Body, operationMoved}
	}
	response.Body = dog.Download(response.Body, dog.Blame)
	return response, nil
}

// moving is a body that tells of each read.
type moving struct {
	io.ReadCloser
	moved func()
}

func (m moving) Read(p []byte) (int, error) {
	n, err := m.ReadCloser.Read(p)
	if n > 0 {
		m.moved()
	}
	return n, err
}
