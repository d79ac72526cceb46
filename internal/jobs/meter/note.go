package meter

import (
	"context"
	"encoding/base64"
	"strconv"
	"strings"
	"time"

	"k8s.io/utils/ptr"

	"github.com/paddock/paddock/internal/base/state"
)

// A note of longNote bytes has the open page written, and one of maxNote would weigh on the lease.
const longNote, maxNote = 32 << 10, 96 << 10

// note is all that has changed since the open page was written. The JSON form is stored in clusters.
type note struct {
	// After is the version of the accounts in that page. To any other, the note adds nothing.
	After   string    `json:"after"`
	Sheets  []sheet   `json:"sheets,omitempty"`
	Runners []*runner `json:"runners,omitempty"`

	// at is when it was last true.
	at time.Time
}

// Note is what the leader's lease should carry for a successor. While it is empty, the lease keeps what it has.
func (m *Meter) Note() string { return ptr.Deref(m.note.Load(), "") }

func (m *Meter) leaveNote(now time.Time) {
	if m.ReadNote == nil {
		return
	}
	var (
		isChanged bool
		runners   []*runner
	)
	m.with(func(b *books) {
		if isChanged = m.stored.noted == "" || b.revision != m.stored.notedRevision; isChanged {
			runners, m.stored.notedRevision = b.changedSince(b.saved), b.revision
		}
	})
	if isChanged {
		next := note{After: m.stored.version, Sheets: m.totals.unsavedSheets()}
		m.stored.noted = base64.StdEncoding.EncodeToString(m.pack(state.Encode(next), runners))
	}
	if m.stored.isNoteLong = len(m.stored.noted) > longNote; len(m.stored.noted) <= maxNote {
		m.note.Store(new(strconv.FormatInt(now.Unix(), 10) + " " + m.stored.noted))
	}
}

// readNote gives the zero note unless the lease has one that follows that version of the accounts.
func (m *Meter) readNote(ctx context.Context, version string) (note, error) {
	if m.ReadNote == nil {
		return note{}, nil
	}
	text, err := m.ReadNote(ctx)
	return parseNote(text, version), err
}

func parseNote(text, version string) note {
	stamp, payload, _ := strings.Cut(text, " ")
	at, _ := strconv.ParseInt(stamp, 10, 64)
	packed, _ := base64.StdEncoding.DecodeString(payload) // What is damaged fails its checksum.
	found, err := unpack[note](packed)
	if found.at = time.Unix(at, 0).UTC(); err != nil || found.After != version {
		return note{}
	}
	return found
}
