package entries

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paddock/paddock/internal/cache/storage"
)

const app, other, trunk, branch = "1@github", "2@github", "refs/heads/main", "refs/heads/fix"

var roomy = Quota{Space: 1 << 30, Repository: 1 << 30}

// shelf is a store on a real volume.
type shelf struct {
	*Store
	testing.TB
	dir string
}

func newShelf(t testing.TB, quota Quota) shelf {
	dir := t.TempDir()
	volume, err := storage.Open("file://" + dir)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, volume.Close()) })
	return shelf{New(volume, quota), t, dir}
}

func (s shelf) trySave(repository, ref, key, content string) error {
	upload, err := s.Reserve(s.Context(), repository, Key{ref, "v", key}, 0)
	for offset := 0; offset < len(content) && err == nil; offset += 10 {
		part := content[offset:min(offset+10, len(content))]
		err = s.Put(s.Context(), upload, At(int64(offset)), strings.NewReader(part), int64(len(part)))
	}
	if err != nil {
		return err
	}
	_, err = s.Finish(s.Context(), repository, upload.Key, int64(len(content)))
	return err
}

func (s shelf) save(repository, ref, key, content string) {
	s.Helper()
	require.NoError(s, s.trySave(repository, ref, key, content))
}

func (s shelf) reserve(key string) *Upload {
	s.Helper()
	upload, err := s.Reserve(s.Context(), app, Key{trunk, "v", key}, 0)
	require.NoError(s, err)
	return upload
}

func (s shelf) put(upload *Upload, part Part, content string) error {
	return s.Put(s.Context(), upload, part, strings.NewReader(content), int64(len(content)))
}

// restore returns "miss" if there is no entry.
func (s shelf) restore(repository string, refs []string, keys ...string) string {
	s.Helper()
	entry, err := s.Find(s.Context(), Query{Repository: repository, Version: "v", Refs: refs, Keys: keys})
	if require.NoError(s, err); entry == nil {
		return "miss"
	}
	download, err := s.DownloadAt(s.Context(), entry.Place)
	require.NoError(s, err)
	var content bytes.Buffer
	if _, err := download.CopyTo(s.Context(), &content, 0, download.Size); err != nil {
		return "failed"
	}
	return content.String()
}

func (s shelf) keys(repository string) (keys []string) {
	summaries, err := s.List(s.Context(), repository, "")
	require.NoError(s, err)
	for _, summary := range summaries {
		keys = append(keys, summary.Key.Key)
	}
	return keys
}

func (s shelf) blobs() []string {
	files, err := filepath.Glob(filepath.Join(s.dir, "blobs", "*", "*", "*"))
	require.NoError(s, err)
	return files
}

// tend looks after the store for a while of the fake clock.
func (s shelf) tend(duration time.Duration) {
	ctx, cancel := context.WithTimeout(s.Context(), duration)
	defer cancel()
	s.Tend(ctx, func(err error) { assert.NoError(s, err) })
}

var onTrunk = []string{trunk}

func TestFindFollowsGitHubsOrder(t *testing.T) {
	s, long := newShelf(t, roomy), strings.Repeat("ü", 200)
	for _, saved := range [][2]string{
		{trunk, "npm"}, {trunk, "npm-b"}, {trunk, "npm-a"}, {trunk, "go-1"}, {branch, "pip-1"}, {trunk, "pip-2"},
		{trunk, long + "a-1"}, {trunk, long + "b-1"}, {trunk, "../../x/\x00 y"},
	} {
		s.save(app, saved[0], saved[1], saved[1])
	}
	both := []string{branch, trunk}
	for name, c := range map[string]struct {
		refs, keys []string
		want       string
	}{
		"an exact key beats a newer match":      {onTrunk, []string{"npm"}, "npm"},
		"a prefix gives the newest":             {onTrunk, []string{"npm-"}, "npm-a"},
		"keys go in their order":                {onTrunk, []string{"none", "go-", "npm"}, "go-1"},
		"the own ref beats a better key":        {both, []string{"pip-2", "pip-"}, "pip-1"},
		"the default branch is the last resort": {both, []string{"go-1"}, "go-1"},
		"the default branch sees no other":      {onTrunk, []string{"pip-1"}, "miss"},
		"case matters":                          {onTrunk, []string{"NPM"}, "miss"},
		"a prefix longer than a name holds":     {onTrunk, []string{long + "a-"}, long + "a-1"},
		"such a prefix that nothing has":        {onTrunk, []string{long + "c"}, "miss"},
		"a key is no path":                      {onTrunk, []string{"../"}, "../../x/\x00 y"},
	} {
		assert.Equal(t, c.want, s.restore(app, c.refs, c.keys...), name)
	}
	assert.Equal(t, "miss", s.restore(other, onTrunk, "npm"))
	entry, err := s.Find(t.Context(), Query{Repository: app, Version: "v2", Refs: onTrunk, Keys: []string{"npm"}})
	require.NoError(t, err)
	assert.Nil(t, entry, "another version")
}

// counting counts the requests that a bucket would get for a look-up.
type counting struct {
	storage.Storage
	reads, scans int
}

func (c *counting) Read(ctx context.Context, record string) ([]byte, error) {
	c.reads++
	return c.Storage.Read(ctx, record)
}

func (c *counting) Scan(ctx context.Context, prefix string, visit func([]byte, time.Time)) error {
	if strings.HasPrefix(prefix, entriesPrefix) {
		c.scans++
	}
	return c.Storage.Scan(ctx, prefix, visit)
}

func TestLongKeysThatStartAlikeCostFewRequests(t *testing.T) {
	const entries = 20
	for length, reads := range map[int]int{95: 1, 96: 1, 2*64 + 40: 1, 400: entries} {
		s, start := newShelf(t, roomy), strings.Repeat("k", length)
		s.save(app, trunk, start+"a-older", "older")
		s.save(app, trunk, start+"a-newer", "newer")
		for i := range entries - 1 {
			s.save(app, trunk, fmt.Sprint(start, "b-", i), "other")
		}
		counted := &counting{Storage: s.storage}
		entry, err := New(counted, roomy).Find(t.Context(), Query{Repository: app, Version: "v", Refs: onTrunk, Keys: []string{start + "a-"}})
		require.NoError(t, err)
		assert.Equal(t, start+"a-newer", entry.Key.Key)
		assert.Equal(t, reads, counted.reads, length)
		assert.LessOrEqual(t, counted.scans, 3, length)
	}
}

func TestNewestNamesComeInOrder(t *testing.T) {
	s := newShelf(t, roomy)
	name := func(position, id int) string { return fmt.Sprintf("x/%d.%016d", position, id) }
	for position, id := range []int{3, 7, 1, 9, 5, 8, 2} {
		require.NoError(t, s.storage.Write(t.Context(), name(position, id), nil))
	}
	names, err := s.newestNames(t.Context(), "x/", idOf([]byte(name(3, 9))), 3)
	require.NoError(t, err)
	assert.Equal(t, []string{name(5, 8), name(1, 7), name(4, 5)}, strings.Fields(string(bytes.Join(names, []byte(" ")))))
}

func TestBadKeysAreRefused(t *testing.T) {
	s := newShelf(t, roomy)
	for _, key := range []Key{{trunk, "v", ""}, {trunk, "v", "a,b"}, {trunk, "v", strings.Repeat("k", 513)}, {trunk, "", "k"}, {trunk, "v", "\xff"}} {
		_, err := s.Reserve(t.Context(), app, key, 0)
		assert.ErrorIs(t, err, ErrInvalid)
	}
	_, err := s.Find(t.Context(), Query{Repository: app, Version: "v", Refs: onTrunk, Keys: strings.Fields("a b c d e f g h i j k")})
	assert.ErrorContains(t, err, "1 to 10 keys")
}

func TestAnEntryNeverChanges(t *testing.T) {
	s := newShelf(t, roomy)
	upload := s.reserve("key")
	require.ErrorIs(t, s.trySave(app, trunk, "key", "second"), ErrExists, "while the first is uploaded")
	require.NoError(t, s.put(upload, At(0), "draft"))
	require.NoError(t, s.put(upload, At(0), "first"))

	// A part that is still on its way when the entry is made.
	body, sender := io.Pipe()
	late := make(chan error)
	go func() { late <- s.Put(t.Context(), upload, At(0), body, 5) }()
	_, _ = sender.Write([]byte("la"))
	for range 2 { // As after a lost reply.
		_, err := s.Finish(t.Context(), app, upload.Key, 5)
		require.NoError(t, err)
	}
	_, _ = sender.Write([]byte("ter"))
	assert.ErrorIs(t, <-late, ErrNotFound)

	assert.ErrorIs(t, s.trySave(app, trunk, "key", "third"), ErrExists)
	assert.Equal(t, "first", s.restore(app, onTrunk, "key"))
	assert.Len(t, s.blobs(), 1)
	assert.Equal(t, Usage{5, 1}, s.Usage())
}

func TestAtMostOneOfManyJobsGetsAKey(t *testing.T) {
	first := newShelf(t, roomy)
	for servers, least := range map[int]int32{1: 1, 2: 0} {
		stores := []*Store{first.Store, New(first.storage, roomy)}[:servers]
		var reserved atomic.Int32
		var jobs sync.WaitGroup
		for i := range 20 {
			jobs.Go(func() {
				if _, err := stores[i%servers].Reserve(t.Context(), app, Key{trunk, "v", fmt.Sprint(servers)}, 0); err == nil {
					reserved.Add(1)
				}
			})
		}
		jobs.Wait()
		assert.Contains(t, []int32{least, 1}, reserved.Load())
	}
}

func TestBlocksFollowTheirList(t *testing.T) {
	s := newShelf(t, roomy)
	upload := s.reserve("key")
	for id, content := range map[string]string{"a": "world", "b": "hello ", "unused": "?"} {
		part, err := Block(id)
		require.NoError(t, err)
		require.NoError(t, s.put(upload, part, content))
	}
	require.NoError(t, s.put(upload, BlockList, "<BlockList><Latest>b</Latest><Latest>lost</Latest></BlockList>"))
	require.ErrorContains(t, s.Commit(t.Context(), upload, 11), "not uploaded")
	require.NoError(t, s.put(upload, BlockList, `<?xml version="1.0"?><BlockList><Latest>b</Latest><Uncommitted>a</Uncommitted></BlockList>`))
	require.ErrorContains(t, s.Commit(t.Context(), upload, 12), "should have 12 bytes, but 11")
	require.NoError(t, s.Commit(t.Context(), upload, 11))
	assert.Equal(t, "hello world", s.restore(app, onTrunk, "key"))
	assert.Len(t, s.blobs(), 2)

	download, err := s.DownloadAt(t.Context(), upload.Place)
	require.NoError(t, err)
	for offset := range int64(11) {
		for length := range 12 - offset {
			var got bytes.Buffer
			_, err := download.CopyTo(t.Context(), &got, offset, length)
			require.NoError(t, err)
			assert.Equal(t, "hello world"[offset:offset+length], got.String())
		}
	}
}

func TestAGapOrAShortPartMakesNoEntry(t *testing.T) {
	s := newShelf(t, roomy)
	upload := s.reserve("key")
	require.NoError(t, s.put(upload, At(0), "12"))
	require.NoError(t, s.put(upload, At(4), "56"))
	assert.ErrorIs(t, s.Put(t.Context(), upload, At(2), strings.NewReader("3"), 2), io.ErrUnexpectedEOF)
	assert.ErrorIs(t, s.Put(t.Context(), upload, At(2), iotest.ErrReader(syscall.ECONNRESET), 2), syscall.ECONNRESET)
	for _, size := range []int64{4, 6} {
		assert.ErrorIs(t, s.Commit(t.Context(), upload, size), ErrInvalid)
	}
	assert.Equal(t, "miss", s.restore(app, onTrunk, "key"))
}

// dying fails every change once it has made so many, as a server that crashes or a disk that fills up.
type dying struct {
	storage.Storage
	left int
}

func (d *dying) change(do func() error) error {
	if d.left--; d.left < 0 {
		return syscall.ENOSPC
	}
	return do()
}

func (d *dying) Write(ctx context.Context, record string, data []byte) error {
	return d.change(func() error { return d.Storage.Write(ctx, record, data) })
}

func (d *dying) Erase(ctx context.Context, record string) error {
	return d.change(func() error { return d.Storage.Erase(ctx, record) })
}

func (d *dying) Put(ctx context.Context, folder, name string, content io.Reader, size int64) error {
	return d.change(func() error { return d.Storage.Put(ctx, folder, name, content, size) })
}

func (d *dying) RemoveFolder(ctx context.Context, folder string) error {
	return d.change(func() error { return d.Storage.RemoveFolder(ctx, folder) })
}

func TestACrashAtAnyStepLeavesAWholeEntryOrNothing(t *testing.T) {
	const content = "twenty-five bytes in all."
	for steps, isDone := 0, false; !isDone; steps++ {
		synctest.Test(t, func(t *testing.T) {
			after := newShelf(t, roomy)
			before := shelf{New(&dying{after.storage, steps}, roomy), t, after.dir}
			err := before.trySave(app, trunk, "key", content)
			if err == nil {
				_, err = before.Delete(t.Context(), app, "")
			}
			if isDone = err == nil; !isDone {
				require.ErrorIs(t, err, syscall.ENOSPC)
			}
			time.Sleep(time.Hour)
			after.tend(time.Second)
			if restored := after.restore(app, onTrunk, "key"); restored == "miss" {
				assert.Empty(t, after.blobs(), "after %d steps", steps)
				after.save(app, trunk, "key", content)
			}
			assert.Equal(t, content, after.restore(app, onTrunk, "key"), "after %d steps", steps)
			assert.Equal(t, Usage{25, 1}, after.Usage(), "after %d steps", steps)
		})
	}
}

func TestAStorageThatCannotWriteSendsJobsAwayAndHoldsNoKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShelf(t, roomy)
		upload := s.reserve("retried")
		require.Error(t, s.Put(t.Context(), upload, At(0), iotest.ErrReader(io.ErrUnexpectedEOF), 1))
		require.NoError(t, errors.Join(s.Check(t.Context(), app), s.put(upload, At(0), "x")), "a client's fault is not the storage's")

		drafts := filepath.Join(s.dir, "drafts")
		require.NoError(t, os.Remove(drafts))
		require.Error(t, s.trySave(app, trunk, "key", "content"))
		assert.ErrorIs(t, s.Check(t.Context(), other), ErrFull)

		require.NoError(t, os.Mkdir(drafts, 0o700))
		time.Sleep(restAfterFailure)
		assert.NoError(t, s.Check(t.Context(), other))
		s.save(app, trunk, "key", "content")
	})
}

func TestADamagedEntryFailsOnceAndCanBeSavedAgain(t *testing.T) {
	for _, damage := range []func(string) error{os.Remove, func(file string) error { return os.Truncate(file, 3) }} {
		s := newShelf(t, roomy)
		s.save(app, trunk, "key", "more than one part")
		require.NoError(t, damage(s.blobs()[1]))
		assert.Equal(t, "failed", s.restore(app, onTrunk, "key"))
		assert.Equal(t, "miss", s.restore(app, onTrunk, "key"))
		s.save(app, trunk, "key", "whole")
		assert.Equal(t, "whole", s.restore(app, onTrunk, "key"))
		assert.Len(t, s.blobs(), 1)
	}
}

func TestTheLeastRecentlyUsedGoFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, ten := newShelf(t, Quota{Space: 70, Repository: 35}), "0123456789"
		removals := map[Removal]int{}
		s.OnRemove = func(why Removal) { removals[why]++ }
		step := func(repository, key string) {
			s.save(repository, trunk, key, ten)
			s.tend(time.Second)
		}
		step(other, "oldest")
		step(app, "a")
		step(app, "b")
		step(app, "c")
		s.restore(app, onTrunk, "a")
		s.tend(time.Second)
		step(app, "d")
		assert.Equal(t, []string{"d", "a", "c"}, s.keys(app))
		assert.Equal(t, []string{"oldest"}, s.keys(other), "one repository's quota costs no other")

		step(other, "x")
		step(other, "y")
		assert.Equal(t, []string{"y", "x"}, s.keys(other), "four fifths of the space hold five")
		assert.Equal(t, map[Removal]int{OverRepositoryQuota: 1, OverTotalQuota: 1}, removals)
		assert.Equal(t, Usage{50, 5}, s.Usage())
		assert.Len(t, s.blobs(), 5)
	})
}

func TestEvictionLeavesSlackButSparesTheNewest(t *testing.T) {
	ages := func(sizes ...int64) (all []age) {
		for i, size := range sizes {
			all = append(all, age{used: int64(i + 1), size: size})
		}
		return all
	}
	for _, c := range []struct {
		ages  []age
		limit Usage
		last  int64
	}{
		{ages(50, 50), Usage{100, 9}, 0}, {ages(1, 2, 3, 95), Usage{100, 9}, 3}, {ages(5, 100), Usage{100, 9}, 1},
		{ages(101), Usage{100, 9}, 1}, {ages(1, 1, 1), Usage{100, 2}, 1},
	} {
		last, _ := lastVictim(c.ages, c.limit)
		assert.Equal(t, c.last, last.used, "%v", c)
	}
}

func TestUploadsAreBoundedAndAbandonedOnesCleared(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShelf(t, Quota{Space: 1000, Repository: 30})
		_, err := s.Reserve(t.Context(), app, Key{trunk, "v", "huge"}, 31)
		assert.ErrorContains(t, err, "at most 30 bytes")
		assert.ErrorIs(t, s.trySave(app, trunk, "huge", strings.Repeat("x", 31)), ErrFull)
		assert.Empty(t, s.blobs(), "a refused upload gives its room back")

		upload := s.reserve("left")
		require.NoError(t, s.put(upload, At(0), strings.Repeat("x", 30)))
		assert.ErrorIs(t, s.Check(t.Context(), app), ErrFull)
		assert.NoError(t, s.Check(t.Context(), other))

		s.tend(UploadLife - time.Minute)
		assert.Len(t, s.blobs(), 1)
		s.tend(15 * time.Minute)
		assert.Empty(t, s.blobs())
		_, err = s.UploadAt(t.Context(), upload.Place)
		assert.ErrorIs(t, err, ErrNotFound)
		s.save(app, trunk, "left", "again")
	})
}

func TestAServerForgetsAnUploadThatAnotherHasFinished(t *testing.T) {
	quota := Quota{Space: 1000, Repository: 30}
	s := newShelf(t, quota)
	upload := s.reserve("shared")
	require.NoError(t, s.put(upload, At(0), strings.Repeat("x", 30)))
	require.NoError(t, New(s.storage, quota).Commit(t.Context(), upload, 30))
	s.save(app, trunk, "next", "fits")
}

func TestDeleteTakesOnlyThePrefixOfOneRepository(t *testing.T) {
	s := newShelf(t, roomy)
	s.save(app, trunk, "npm-1", "x")
	s.save(app, branch, "npm-2", "x")
	s.save(app, trunk, "go", "x")
	s.save(app+".example", trunk, "npm-1", "x")
	deleted, err := s.Delete(t.Context(), app, "npm-")
	require.NoError(t, err)
	assert.Len(t, deleted, 2)
	assert.Equal(t, []string{"go"}, s.keys(app))
	assert.Equal(t, []string{"npm-1"}, s.keys(app+".example"))
	_, err = s.Delete(t.Context(), "", "")
	assert.ErrorIs(t, err, ErrInvalid)
}

// What a release has stored must open in every later one.
func TestStoredNamesAndRecords(t *testing.T) {
	s := newShelf(t, roomy)
	const place = "1@github/3d8cff9958568d8b0490dd65.1800000000000000"
	key := Key{trunk, "v", "npm"}
	records := map[string]string{
		"entries/1@github/6b2586d6326b700497cec427/6e706d.3d8cff9958568d8b0490dd65.2.1800000000000000": `{"ref":"refs/heads/main","version":"v","key":"npm","secret":"s"}`,
		"contents/" + place: `{"secret":"s","parts":[{"name":"at-0.1800000000000001","size":2}]}`,
	}
	err := s.storage.Put(t.Context(), place, "at-0.1800000000000001", strings.NewReader("ok"), 2)
	for name, data := range records {
		err = errors.Join(err, s.storage.Write(t.Context(), name, []byte(data)))
	}
	require.NoError(t, err)
	assert.Equal(t, "ok", s.restore(app, onTrunk, key.Key))
}

func TestAVolumeHasOneServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShelf(t, roomy)
		_, err := storage.Open("file://" + s.dir)
		assert.ErrorContains(t, err, "another server is using")
		_, err = s.storage.Read(t.Context(), "none")
		assert.ErrorIs(t, err, fs.ErrNotExist)
	})
}
