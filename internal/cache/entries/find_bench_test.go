package entries

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"

	"github.com/paddock/paddock/internal/cache/storage"
)

// filled has repositories that are as full as they may be, with all entries in one ref and version, as BuildKit leaves
// them. It writes the records itself, since a save waits for the disk several times.
func filled(b *testing.B, entries int) *Store {
	dir := b.TempDir()
	records, err := bbolt.Open(filepath.Join(dir, "records.db"), 0o600, &bbolt.Options{NoSync: true})
	require.NoError(b, err)
	const batch = 1000
	for first := 0; first < entries; first += batch {
		require.NoError(b, records.Update(func(tx *bbolt.Tx) error {
			all, err := tx.CreateBucketIfNotExists([]byte("records"))
			for i := first; i < first+batch && err == nil; i++ {
				key := Key{trunk, "v", fmt.Sprintf("layer-%06d-%s", i%maxEntriesInRepository, digest(fmt.Sprint(i)))}
				place := Place{fmt.Sprint(i/maxEntriesInRepository, "@github"), key.digest(), int64(i + 1)}
				data, _ := json.Marshal(header{Key: key})
				data = append(make([]byte, 8), data...)
				if err = all.Put([]byte(listedAs(place, key, 1).name), data); err == nil {
					err = all.Put([]byte(contentsPrefix+place.String()), data)
				}
			}
			return err
		}))
	}
	require.NoError(b, records.Close())
	volume, err := storage.Open("file://" + dir)
	require.NoError(b, err)
	b.Cleanup(func() { volume.Close() })
	return New(volume, roomy)
}

func BenchmarkFind(b *testing.B) {
	for _, entries := range []int{100_000, 1_000_000} {
		store := filled(b, entries)
		// The IDs rise with the keys, which is the worst order for finding the newest.
		for _, c := range [][2]string{{"one", "layer-050000-"}, {"none", "other-"}, {"100000", "layer-"}} {
			b.Run(fmt.Sprintf("entries=%d/matches=%s", entries, c[0]), func(b *testing.B) {
				query := Query{Repository: "0@github", Version: "v", Refs: []string{branch, trunk}, Keys: []string{"new", c[1]}}
				for b.Loop() {
					entry, err := store.Find(b.Context(), query)
					require.NoError(b, err)
					require.Equal(b, c[0] == "none", entry == nil)
				}
			})
		}
	}
}
