package store

import (
	"context"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/object"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/site"
	"github.com/railyard-mpi/railyard/internal/location"
)

// locate returns the site that a user's text names, which is a path or a URL. It makes
// nothing. Messages must show the site's Root and never the text, which may hold secrets.
// The caller closes the site's FS.
func (m medium) locate(ctx context.Context, text string) (site.Site, error) {
	if !location.IsURL(text) {
		return site.Site{FS: m.orDefault().fs, Root: text}, checkPath(text)
	}
	fsys, root, err := object.Open(ctx, text)
	if err != nil {
		return site.Site{}, err
	}
	return site.Site{FS: fsys, Root: root}, nil
}
