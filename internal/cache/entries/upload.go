package entries

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

// Upload is an entry in the making.
type Upload struct {
	Place
	Key
	Secret string
}

// Expires is when the upload counts as abandoned.
func (p Place) Expires() time.Time { return p.Began().Add(UploadLife) }

func (p Place) isExpired() bool { return !time.Now().Before(p.Expires()) }

// Reserve begins an upload, unless the key has an entry or an upload already. The size is 0 if it is not known.
func (s *Store) Reserve(ctx context.Context, repository string, key Key, size int64) (*Upload, error) {
	if err := key.validate(); err != nil {
		return nil, err
	}
	if err := s.checkRoom(ctx, repository, size); err != nil {
		return nil, err
	}
	id, isFirst := s.beginReserving(key.exact(repository))
	if !isFirst {
		return nil, ErrExists
	}
	defer s.endReserving(key.exact(repository))
	upload := &Upload{Place{repository, key.digest(), id}, key, rand.Text()}
	if err := s.checkFree(ctx, upload); err != nil {
		return nil, err
	}
	record := uploadsPrefix + upload.String()
	if err := write(ctx, s.storage, record, header{key, upload.Secret}); err != nil {
		return nil, err
	}
	// Of two servers that reserve a key at once, at least one sees the other now, and steps back.
	if err := s.checkFree(ctx, upload); err != nil {
		return nil, errors.Join(err, s.storage.Erase(ctx, record))
	}
	return upload, nil
}

func (s *Store) beginReserving(name string) (id int64, isFirst bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	isFirst, s.reserving[name] = !s.reserving[name], true
	return s.nextID(), isFirst
}

func (s *Store) endReserving(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.reserving, name)
}

// nextID is the time, but never the same twice. The lock must be held.
func (s *Store) nextID() int64 {
	s.lastID = max(s.lastID+1, time.Now().UnixMicro())
	return s.lastID
}

// checkFree looks at the uploads first, since one leaves their list only after it has joined that of the entries.
func (s *Store) checkFree(ctx context.Context, upload *Upload) error {
	others, err := s.uploads(ctx, upload.Repository+"/")
	if err != nil {
		return err
	}
	others = slices.DeleteFunc(others, func(other Place) bool { return other == upload.Place || other.isExpired() })
	if len(others) >= maxUploads {
		return fmt.Errorf("%w: the repository has %d uploads under way", ErrFull, maxUploads)
	}
	entry, err := s.newest(ctx, upload.exact(upload.Repository), upload.Key)
	if entry != nil || slices.ContainsFunc(others, func(other Place) bool { return other.Digest == upload.Digest }) {
		return ErrExists
	}
	return err
}

func (s *Store) uploads(ctx context.Context, prefix string) (places []Place, err error) {
	err = s.storage.Scan(ctx, uploadsPrefix+prefix, func(name []byte, _ time.Time) {
		if place, ok := ParsePlace(strings.TrimPrefix(string(name), uploadsPrefix)); ok {
			places = append(places, place)
		}
	})
	return places, err
}

// UploadAt returns the upload that is under way at a place.
func (s *Store) UploadAt(ctx context.Context, place Place) (*Upload, error) {
	if place.isExpired() {
		return nil, ErrNotFound
	}
	stored, err := read[header](ctx, s.storage, uploadsPrefix+place.String())
	return &Upload{place, stored.Key, stored.Secret}, err
}

// UploadWithID returns one of a repository's, as the older protocol names it.
func (s *Store) UploadWithID(ctx context.Context, repository string, id int64) (*Upload, error) {
	return s.findUpload(ctx, repository+"/", func(place Place) bool { return place.ID == id })
}

func (s *Store) findUpload(ctx context.Context, prefix string, matches func(Place) bool) (*Upload, error) {
	places, err := s.uploads(ctx, prefix)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(places, matches); i >= 0 {
		return s.UploadAt(ctx, places[i])
	}
	return nil, ErrNotFound
}

// Put stores a part. Each attempt gets a blob of its own, so a late one cannot change an entry.
func (s *Store) Put(ctx context.Context, upload *Upload, part Part, content io.Reader, size int64) error {
	if size < 0 || size > part.maxSize() {
		return invalid("a part must state its length, of at most %d bytes", part.maxSize())
	}
	if err := s.stage(ctx, upload.Place, size); err != nil {
		return err
	}
	s.mu.Lock()
	name := part.attempt(s.nextID())
	s.mu.Unlock()
	body := &received{Reader: content}
	body.missing.Store(size)
	if err := s.storage.Put(ctx, upload.String(), name, body, size); err != nil {
		if s.ledger.unstage(upload.Place, size); body.isShort.Load() || ctx.Err() != nil {
			return err // The client may send the part again.
		}
		s.failedAt.Store(new(time.Now()))
		return errors.Join(err, s.abandon(ctx, upload.Place))
	}
	if _, err := s.UploadAt(ctx, upload.Place); err != nil {
		return errors.Join(err, s.storage.Remove(context.WithoutCancel(ctx), upload.String(), name))
	}
	return nil
}

// received tells a part that came short from a storage that failed.
type received struct {
	io.Reader
	// A bucket's client may still read when its request has failed.
	missing atomic.Int64
	isShort atomic.Bool
}

func (r *received) Read(into []byte) (int, error) {
	n, err := r.Reader.Read(into)
	r.isShort.Store(r.missing.Add(-int64(n)) > 0 && err != nil)
	return n, err
}

// checkRoom forgets the uploads that other servers have finished, before it refuses.
func (s *Store) checkRoom(ctx context.Context, repository string, size int64) error {
	if s.ledger.checkRoom(repository, size) == nil {
		return nil
	}
	if _, err := s.recountUploads(ctx); err != nil {
		return err
	}
	return s.ledger.checkRoom(repository, size)
}

// stage books room for a part. An upload that gets none cannot be finished, so it gives back its room and its key.
func (s *Store) stage(ctx context.Context, place Place, size int64) error {
	err := s.checkRoom(ctx, place.Repository, size)
	if err == nil {
		err = s.ledger.stage(place, size)
	}
	if err != nil {
		return errors.Join(err, s.abandon(ctx, place))
	}
	return nil
}

// Finish commits the upload of a key. It may be repeated, since a reply can be lost.
func (s *Store) Finish(ctx context.Context, repository string, key Key, size int64) (Place, error) {
	if err := key.validate(); err != nil {
		return Place{}, err
	}
	upload, err := s.findUpload(ctx, repository+"/"+key.digest(), func(place Place) bool { return !place.isExpired() })
	if err == nil {
		return upload.Place, s.Commit(ctx, upload, size)
	}
	if entry, _ := s.newest(ctx, key.exact(repository), key); entry != nil && entry.Size == size {
		return entry.Place, nil
	}
	return Place{}, err
}

// Commit makes an entry of an upload, if its parts add up to that size.
func (s *Store) Commit(ctx context.Context, upload *Upload, size int64) error {
	if err := s.ledger.checkSize(size); err != nil {
		return errors.Join(err, s.abandon(ctx, upload.Place))
	}
	// An earlier commit may have been cut short after it made the entry, which must not change now.
	entry, err := s.newest(ctx, upload.exact(upload.Repository), upload.Key)
	if err == nil && entry == nil {
		err = s.enter(ctx, upload, size)
	} else if entry != nil && (entry.Place != upload.Place || entry.Size != size) {
		err = ErrExists
	}
	if err != nil {
		return err
	}
	s.ledger.forget(upload.Place)
	return s.storage.Erase(ctx, uploadsPrefix+upload.String())
}

func (s *Store) enter(ctx context.Context, upload *Upload, size int64) error {
	parts, spare, err := s.assemble(ctx, upload.String(), size)
	for i := 0; i < len(spare) && err == nil; i++ { // No quota counts them.
		err = s.storage.Remove(ctx, upload.String(), spare[i])
	}
	if err != nil {
		return err
	}
	if err := write(ctx, s.storage, contentsPrefix+upload.String(), contents{upload.Secret, parts}); err != nil {
		return err
	}
	record := listedAs(upload.Place, upload.Key, size).name
	if err := write(ctx, s.storage, record, header{upload.Key, upload.Secret}); err != nil {
		return err
	}
	s.ledger.add(upload.Repository, Usage{size, 1})
	return nil
}

// abandon removes an upload. Its blobs stay if they have become an entry.
func (s *Store) abandon(ctx context.Context, place Place) error {
	s.ledger.forget(place)
	record := uploadsPrefix + place.String()
	stored, err := read[header](ctx, s.storage, record)
	if errors.Is(err, ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	entry, err := s.newest(ctx, stored.exact(place.Repository), stored.Key)
	switch {
	case err != nil:
		return err
	case entry != nil && entry.Place == place:
		return s.storage.Erase(ctx, record)
	default:
		s.OnRemove(Abandoned)
		return s.discard(ctx, place, record)
	}
}
