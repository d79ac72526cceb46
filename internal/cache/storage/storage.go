// Package storage keeps the cache's bytes, on a volume or in an S3 bucket. It needs no locks and no conditional writes
// from either, so any S3 service will do.
package storage

import (
	"context"
	"fmt"
	"io"
	"net/url"
	"strings"
	"time"
)

// Storage holds small records and large blobs. Each appears whole or not at all. Reading one that does not exist gives
// fs.ErrNotExist, and removing it is no error. Callers make the names, and never of a user's text as it is.
type Storage interface {
	Write(ctx context.Context, record string, data []byte) error
	Read(ctx context.Context, record string) ([]byte, error)
	// Touch makes the present the time at which the records were written, if they exist.
	Touch(ctx context.Context, records []string) error
	Erase(ctx context.Context, record string) error
	// Scan visits the records whose names have the prefix. The visitor must not use the storage, nor keep or change the
	// name's bytes: copying each would take most of a search's time.
	Scan(ctx context.Context, prefix string, visit func(record []byte, written time.Time)) error

	// Put fails unless the content has that many bytes.
	Put(ctx context.Context, folder, name string, content io.Reader, size int64) error
	Open(ctx context.Context, folder, name string, offset int64) (io.ReadCloser, error)
	List(ctx context.Context, folder string) ([]Blob, error)
	Remove(ctx context.Context, folder, name string) error
	RemoveFolder(ctx context.Context, folder string) error

	io.Closer
}

// Blob is one in a folder. The JSON form is stored.
type Blob struct {
	Name string `json:"name"`
	Size int64  `json:"size"`
}

// Open takes file://DIR, or s3://BUCKET with an optional prefix as its path.
func Open(address string) (Storage, error) {
	if dir, isDir := strings.CutPrefix(address, "file://"); isDir && dir != "" {
		return openVolume(dir)
	}
	parsed, err := url.Parse(address)
	if err != nil || parsed.Scheme != "s3" || parsed.Host == "" || parsed.User != nil || parsed.RawQuery != "" {
		// The address is not quoted, since someone may have put a password into it.
		return nil, fmt.Errorf("write file://DIR or s3://BUCKET; %s, %s and AWS's usual variables for a credential "+
			"say how to reach a bucket", envEndpoint, envRegion)
	}
	return openBucket(parsed.Host, strings.Trim(parsed.Path, "/"))
}
