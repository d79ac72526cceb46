package entries

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Names in the storage say all that a search or an eviction needs, so a listing answers both.
//
//	entries/REPOSITORY/SHELF/KEY.DIGEST.SIZE.ID   the record of an entry, written again at each use
//	uploads/REPOSITORY/DIGEST.ID                  the record of an upload
//	contents/REPOSITORY/DIGEST.ID                 the record that lists an entry's blobs
//	REPOSITORY/DIGEST.ID                          the folder of those blobs
//
// SHELF is a hash of the ref and the version, DIGEST one of those and the key, and KEY the key's start in hex.
const entriesPrefix, uploadsPrefix, contentsPrefix = "entries/", "uploads/", "contents/"

const (
	// keyInName is how many bytes of a key fit into a name, which S3 limits to 1,024 characters. Some services allow
	// only 255 between two slashes, so one follows each keyInSegment bytes.
	keyInName, keyInSegment = 3 * keyInSegment, 96
	// idWidth makes names of one entry's kind sort by their end.
	idWidth = 16
)

// Key names an entry within a repository. The JSON form is stored.
type Key struct {
	Ref     string `json:"ref"`
	Version string `json:"version"`
	Key     string `json:"key"`
}

func digest(texts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", texts))
	return hex.EncodeToString(sum[:12])
}

func (k Key) digest() string { return digest(k.Ref, k.Version, k.Key) }

// similar is the start of the names of all entries whose keys begin with this one, and perhaps of some others.
func (k Key) similar(repository string) string {
	var segments []string
	for segment := range slices.Chunk([]byte(k.Key[:min(len(k.Key), keyInName)]), keyInSegment) {
		segments = append(segments, hex.EncodeToString(segment))
	}
	return fmt.Sprintf("%s%s/%s/%s", entriesPrefix, repository, digest(k.Ref, k.Version), strings.Join(segments, "/"))
}

// exact is the start of the name of the entry with this key.
func (k Key) exact(repository string) string { return k.similar(repository) + "." + k.digest() + "." }

// Place is where an upload, and then its entry, has its blobs.
type Place struct {
	Repository, Digest string
	// ID is the microsecond at which the upload began. The older protocol needs a number that JavaScript can hold.
	ID int64
}

// String is the name of the folder.
func (p Place) String() string {
	return fmt.Sprintf("%s/%s.%0*d", p.Repository, p.Digest, idWidth, p.ID)
}

// Began is the time of the upload's start.
func (p Place) Began() time.Time { return time.UnixMicro(p.ID) }

var placePattern = regexp.MustCompile(`^([0-9]{1,20}@[a-z0-9.-]{1,200})/([0-9a-f]{24})\.([0-9]{16})$`)

// ParsePlace is the reverse of String, and takes nothing else.
func ParsePlace(text string) (_ Place, ok bool) {
	parts := placePattern.FindStringSubmatch(text)
	if parts == nil {
		return Place{}, false
	}
	id, err := strconv.ParseInt(parts[3], 10, 64)
	return Place{parts[1], parts[2], id}, err == nil
}

// listed is an entry as its name tells of it.
type listed struct {
	Place
	Size int64
	name string
}

func listedAs(place Place, key Key, size int64) listed {
	return listed{place, size, fmt.Sprintf("%s%d.%0*d", key.exact(place.Repository), size, idWidth, place.ID)}
}

func parseListed(name string) (_ listed, ok bool) {
	repository, _, _ := strings.Cut(strings.TrimPrefix(name, entriesPrefix), "/")
	fields := strings.Split(name[strings.LastIndexByte(name, '/')+1:], ".")
	if len(fields) != 4 {
		return listed{}, false
	}
	size, sizeErr := strconv.ParseInt(fields[2], 10, 64)
	id, idErr := strconv.ParseInt(fields[3], 10, 64)
	return listed{Place{repository, fields[1], id}, size, name}, sizeErr == nil && idErr == nil
}

// idOf is the end of a name, which sorts as its ID does.
func idOf(name []byte) []byte { return name[max(0, len(name)-idWidth):] }
