package store

import (
	"context"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/fault"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/site"
	"github.com/railyard-mpi/railyard/internal/location"
)

// locate returns the site that a user's text names, which is a path or a URL. It makes
// nothing. Messages must show the site's Root and never the text, which may hold secrets.
// The caller closes the site's FS.
func (m medium) locate(_ context.Context, text string) (site.Site, error) {
	if !location.IsURL(text) {
		return site.Site{FS: m.orDefault().fs, Root: text}, checkPath(text)
	}
	return site.Site{}, fault.Invalid("%s is a URL, and this program has no driver for it", location.Name(text))
}
