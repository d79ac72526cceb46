package entries

import (
	"fmt"
	"strings"
	"time"
	"unicode/utf8"
)

// The first two limits are GitHub's.
const (
	maxKey  = 512
	maxKeys = 10

	maxVersion = 256
	// maxPart is the most that S3 takes in one request.
	maxPart = 5 << 30
	// maxParts holds 19 GiB in BuildKit's blocks of 1 MiB.
	maxParts = 20_000
	// maxBlockList holds that many of the longest ids.
	maxBlockList = 3 << 20
	// maxBlockID is Azure's 64 bytes, in base64.
	maxBlockID = 88
	// maxUploads is for one repository at a time.
	maxUploads = 500

	maxEntriesInRepository, maxEntries = 100_000, 2_000_000

	// UploadLife is how long an upload may take, and how long an abandoned one holds its key.
	UploadLife = 30 * time.Minute
)

// Quota bounds what is stored, in bytes.
type Quota struct {
	// Space is all that the cache may take. Entries get four fifths of it, and uploads the rest.
	Space int64
	// Repository bounds a repository's entries, and apart from those its uploads.
	Repository int64
}

func (q Quota) ofAll() Usage { return Usage{q.Space / 5 * 4, maxEntries} }

func (q Quota) ofRepository() Usage {
	return Usage{min(q.Repository, q.ofAll().Bytes), maxEntriesInRepository}
}

func invalid(format string, values ...any) error {
	return fmt.Errorf("%w: %s", ErrInvalid, fmt.Sprintf(format, values...))
}

func (k Key) validate() error {
	switch {
	case k.Key == "" || utf8.RuneCountInString(k.Key) > maxKey || !utf8.ValidString(k.Key):
		return invalid("a key must have 1 to %d characters", maxKey)
	case strings.Contains(k.Key, ","):
		return invalid("a key must have no comma")
	case k.Version == "" || len(k.Version) > maxVersion || !utf8.ValidString(k.Version):
		return invalid("the version must have 1 to %d characters", maxVersion)
	}
	return nil
}

func (q Query) validate() error {
	if len(q.Keys) == 0 || len(q.Keys) > maxKeys {
		return invalid("give 1 to %d keys", maxKeys)
	}
	for _, key := range q.Keys {
		if err := (Key{Version: q.Version, Key: key}).validate(); err != nil {
			return err
		}
	}
	return nil
}
