package entries

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"sync"

	"github.com/paddock/paddock/internal/cache/storage"
)

// readAhead is how many blobs are opened before their turn. BuildKit's are so small that a bucket's delay would
// otherwise take most of the time.
const readAhead = 4

// contents is the record that lists an entry's blobs.
type contents struct {
	Secret string         `json:"secret"`
	Parts  []storage.Blob `json:"parts"`
}

// Download is an entry's bytes.
type Download struct {
	Place
	Secret string
	Size   int64

	store *Store
	parts []storage.Blob
}

// DownloadAt returns those of the entry at a place.
func (s *Store) DownloadAt(ctx context.Context, place Place) (*Download, error) {
	stored, err := read[contents](ctx, s.storage, contentsPrefix+place.String())
	download := &Download{Place: place, Secret: stored.Secret, store: s, parts: stored.Parts}
	for _, part := range stored.Parts {
		download.Size += part.Size
	}
	return download, err
}

// span is a stretch of one blob.
type span struct {
	name           string
	offset, length int64
	content        io.ReadCloser
	err            error
	opened         sync.WaitGroup
}

func spansOf(parts []storage.Blob, offset, length int64) (spans []*span) {
	for _, part := range parts {
		if taken := min(part.Size-offset, length); taken > 0 {
			spans, length = append(spans, &span{name: part.Name, offset: offset, length: taken}), length-taken
		}
		offset = max(0, offset-part.Size)
	}
	return spans
}

// CopyTo writes a stretch of the entry. If the storage has lost some of it, the entry goes, to be saved anew.
func (d *Download) CopyTo(ctx context.Context, to io.Writer, offset, length int64) (written int64, err error) {
	spans := spansOf(d.parts, offset, length)
	ctx, cancel := context.WithCancel(ctx)
	defer func() {
		cancel()
		for _, s := range spans {
			s.close()
		}
	}()
	for i, next := 0, 0; i < len(spans) && err == nil; i++ {
		for ; next < min(len(spans), i+1+readAhead); next++ {
			s := spans[next]
			s.opened.Go(func() { s.content, s.err = d.store.storage.Open(ctx, d.String(), s.name, s.offset) })
		}
		var copied int64
		copied, err = spans[i].copyTo(to)
		written += copied
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, io.EOF) {
		d.store.OnRemove(Damaged)
		err = errors.Join(err, d.store.storage.Erase(ctx, contentsPrefix+d.String()))
	}
	return written, err
}

func (s *span) copyTo(to io.Writer) (int64, error) {
	if s.opened.Wait(); s.err != nil {
		return 0, s.err
	}
	defer s.close()
	return io.CopyN(to, s.content, s.length)
}

func (s *span) close() {
	if s.opened.Wait(); s.content != nil {
		_ = s.content.Close() // It was only read.
		s.content = nil
	}
}
