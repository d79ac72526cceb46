package usage

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
)

func compressed(text string) []byte {
	var packed bytes.Buffer
	writer, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	_, _ = writer.Write([]byte(text))
	_ = writer.Close()
	return packed.Bytes()
}

func TestATableThatUnpacksToTooMuchCostsLittle(t *testing.T) {
	for name, text := range map[string]string{
		"empty rows": "[" + strings.Repeat("{},", 1<<20) + "{}]",
		"no rows":    "[" + strings.Repeat("null,", 1<<20) + "null]",
		"one name":   `[{"job": "` + strings.Repeat("a", 20<<20) + `"}]`,
	} {
		page := CopyPage("team", "mark", 1)
		page.BinaryData = map[string][]byte{TableKey(1, ByJob): compressed(text)}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := RowsIn(page, 1, ByJob)
		runtime.ReadMemStats(&after)
		assert.ErrorContains(t, err, "holds more than Paddock writes", name)
		assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(80*MiB), name)
	}
}

func TestATableThatIsCutShortOrAlteredIsDamaged(t *testing.T) {
	altered := compressed(`[{"jobs": 1}]`)
	altered[len(altered)-5]++ // That is its checksum.
	for i, packed := range [][]byte{compressed(`[{"jobs": 1}`), compressed(`{"jobs": 1}`), compressed(`[][]`), compressed(""), altered} {
		page := CopyPage("team", "mark", 1)
		page.BinaryData = map[string][]byte{TableKey(1, ByJob): packed}
		_, err := RowsIn(page, 1, ByJob)
		assert.ErrorContains(t, err, "is damaged", i)
	}
}

func TestACopyGivesAReaderOnlyAsMuchAsATrueOneCould(t *testing.T) {
	list := func(count int, format string) string {
		rows := make([]string, count)
		for i := range rows {
			rows[i] = fmt.Sprintf(format, i)
		}
		return "[" + strings.Join(rows, ",") + "]"
	}
	for name, c := range map[string]struct {
		table    string
		mostRows int
	}{
		"rows":    {list(10_000, `{"ns":"team","repo":"%d"}`), maxCopyMemory >> 10},
		"sizes":   {list(1000, `{"ns":"team","size":"%d"}`), 0},
		"devices": {list(1000, `{"ns":"team","idle":{"req":{"dev":{"a/%d":1}}}}`), 0},
	} {
		cluster, packed, rows := fake.NewClientBuilder(), compressed(c.table), 0
		for mark := range 40 { // A team can make as many pages for a day as it likes.
			page := CopyPage("team", fmt.Sprint(mark), 1)
			page.BinaryData = map[string][]byte{TableKey(1, ByRepository): packed}
			cluster.WithObjects(page)
		}
		result, err := Read(t.Context(), cluster.Build(), Query{Namespace: "team", To: 1, Detail: ByRepository}, func(Day, Row) { rows++ })
		require.NoError(t, err)
		assert.EqualError(t, result.Damage, "the copy in namespace team holds more than Paddock writes, from 1970-01-02 on", name)
		assert.LessOrEqual(t, rows, c.mostRows, name)
	}
}
