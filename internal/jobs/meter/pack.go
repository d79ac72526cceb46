package meter

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/base/state"
	"github.com/paddock/paddock/internal/jobs/history"
)

// pack compresses a JSON object, to which it adds those accounts as the field "runners". It encodes one at a time,
// since a large fleet's would take several times their memory at once. What an account learns meanwhile does no harm:
// only the goroutine of Start books anything.
func (m *Meter) pack(rest string, runners []*runner) []byte {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	write := func(text string) { _, _ = io.WriteString(writer, text) } // A buffer takes everything.
	write(`{"runners":[`)
	for i, r := range runners {
		if i > 0 {
			write(",")
		}
		var text string
		m.with(func(*books) { text = state.Encode(r) })
		write(text)
	}
	write("]," + strings.TrimPrefix(rest, "{"))
	_ = writer.Close()
	return packed.Bytes()
}

// packAccounts leaves some out if they do not all fit, first those without a job. A successor opens them anew.
func (m *Meter) packAccounts(a accounts, runners []*runner, room int, now time.Time) []byte {
	for {
		packed := m.pack(state.Encode(a), runners)
		if len(packed) <= room || len(runners) == 0 {
			return packed
		}
		busyFirst := func(a, b *runner) int { return min(len(b.Tasks), 1) - min(len(a.Tasks), 1) }
		m.with(func(*books) { slices.SortStableFunc(runners, busyFirst) })
		runners, a.Since = runners[:len(runners)*max(room, 0)/len(packed)*9/10], history.Second(now)
	}
}

// unpack reads what pack gives. It needs no limit, since no team can write to the operator's namespace.
func unpack[T accounts | note](packed []byte) (value T, _ error) {
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return value, err
	}
	text, err := io.ReadAll(reader)
	if err != nil {
		return value, err
	}
	err = json.Unmarshal(text, &value)
	return value, err
}
