package storage

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// volume has a file for each blob. Its records are in one B-tree, since a folder cannot be searched by prefix.
type volume struct {
	records       *bbolt.DB
	blobs, drafts string
}

const (
	recordsBucket = "records"
	// stampSize is that of the time which precedes each record's data.
	stampSize = 8
	// copyBuffer is large enough that system calls cost little, and small enough for hundreds of uploads at once.
	copyBuffer = 256 << 10
)

func openVolume(dir string) (*volume, error) {
	v := &volume{blobs: filepath.Join(dir, "blobs"), drafts: filepath.Join(dir, "drafts")}
	err := os.MkdirAll(v.blobs, 0o750)
	if err != nil {
		return nil, err
	}
	v.records, err = bbolt.Open(filepath.Join(dir, "records.db"), 0o600, &bbolt.Options{Timeout: time.Second})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, fmt.Errorf("another server is using %s; several servers can share only a bucket", dir)
	} else if err != nil {
		return nil, err
	}
	// The lock on the records is held, so any draft was left by a crash.
	return v, errors.Join(os.RemoveAll(v.drafts), os.Mkdir(v.drafts, 0o750), v.records.Update(func(tx *bbolt.Tx) error {
		_, err := tx.CreateBucketIfNotExists([]byte(recordsBucket))
		return err
	}))
}

func (v *volume) Close() error { return v.records.Close() }

func (v *volume) update(change func(*bbolt.Bucket) error) error {
	return v.records.Update(func(tx *bbolt.Tx) error { return change(tx.Bucket([]byte(recordsBucket))) })
}

func (v *volume) view(read func(*bbolt.Bucket) error) error {
	return v.records.View(func(tx *bbolt.Tx) error { return read(tx.Bucket([]byte(recordsBucket))) })
}

func stamped(data []byte) []byte {
	return append(binary.BigEndian.AppendUint64(nil, uint64(time.Now().UnixNano())), data...)
}

func (v *volume) Write(_ context.Context, record string, data []byte) error {
	return v.update(func(all *bbolt.Bucket) error { return all.Put([]byte(record), stamped(data)) })
}

func (v *volume) Read(_ context.Context, record string) (data []byte, err error) {
	err = v.view(func(all *bbolt.Bucket) error {
		stored := all.Get([]byte(record))
		if stored == nil {
			return fs.ErrNotExist
		}
		data = bytes.Clone(stored[stampSize:])
		return nil
	})
	return data, err
}

func (v *volume) Touch(_ context.Context, records []string) error {
	return v.update(func(all *bbolt.Bucket) (err error) {
		for _, record := range records {
			if stored := all.Get([]byte(record)); stored != nil {
				err = errors.Join(err, all.Put([]byte(record), stamped(stored[stampSize:])))
			}
		}
		return err
	})
}

func (v *volume) Erase(_ context.Context, record string) error {
	return v.update(func(all *bbolt.Bucket) error { return all.Delete([]byte(record)) })
}

func (v *volume) Scan(ctx context.Context, prefix string, visit func([]byte, time.Time)) error {
	return v.view(func(all *bbolt.Bucket) error {
		cursor, wanted := all.Cursor(), []byte(prefix)
		for name, stored := cursor.Seek(wanted); name != nil && bytes.HasPrefix(name, wanted); {
			visit(name, time.Unix(0, int64(binary.BigEndian.Uint64(stored))))
			name, stored = cursor.Next()
		}
		return ctx.Err()
	})
}

func (v *volume) Put(_ context.Context, folder, name string, content io.Reader, size int64) error {
	draft, err := os.CreateTemp(v.drafts, "")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	defer draft.Close()
	// The wrapper hides the file's ReadFrom, which would copy with a small buffer of its own.
	written, err := io.CopyBuffer(struct{ io.Writer }{draft}, io.LimitReader(content, size),
		make([]byte, min(size+1, copyBuffer)))
	if err == nil && written < size {
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		return err
	}
	if err := errors.Join(draft.Sync(), os.MkdirAll(filepath.Join(v.blobs, folder), 0o750)); err != nil {
		return err
	}
	return os.Rename(draft.Name(), filepath.Join(v.blobs, folder, name))
}

// Open returns the file itself, so that the kernel can send it.
func (v *volume) Open(_ context.Context, folder, name string, offset int64) (io.ReadCloser, error) {
	file, err := os.Open(filepath.Join(v.blobs, folder, name))
	if err != nil {
		return nil, err
	}
	if _, err := file.Seek(offset, io.SeekStart); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func (v *volume) List(_ context.Context, folder string) (blobs []Blob, _ error) {
	files, err := os.ReadDir(filepath.Join(v.blobs, folder))
	for _, file := range files {
		if info, err := file.Info(); err == nil { // Otherwise it has just been removed.
			blobs = append(blobs, Blob{file.Name(), info.Size()})
		}
	}
	return blobs, ignoreAbsence(err)
}

func (v *volume) Remove(_ context.Context, folder, name string) error {
	return ignoreAbsence(os.Remove(filepath.Join(v.blobs, folder, name)))
}

func (v *volume) RemoveFolder(_ context.Context, folder string) error {
	return os.RemoveAll(filepath.Join(v.blobs, folder))
}

func ignoreAbsence(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
