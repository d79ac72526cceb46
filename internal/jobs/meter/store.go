package meter

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/paddock/paddock/internal/base/state"
	"github.com/paddock/paddock/internal/jobs/history"
	"github.com/paddock/paddock/internal/jobs/usage"
)

// +kubebuilder:rbac:groups="",resources=configmaps,verbs=get;list;create;update;delete,roleName=own-namespace

const (
	accountsKey = "accounts.v1.json.gz"
	// maxPageBytes leaves a ConfigMap room for its keys and its About.
	maxPageBytes = 980 << 10
	// closeAfter is how long into the next day a day stays open, for the news of its last minutes.
	closeAfter = 10 * time.Minute
)

// accounts are what the open page holds beside its tables. The JSON form is stored in clusters.
type accounts struct {
	// Writer and Serial tell one write from every other.
	Writer string    `json:"writer"`
	Serial int64     `json:"serial"`
	At     time.Time `json:"at"`
	// IsFinal says that the writer was stopping, and so has done nothing since.
	IsFinal   bool                `json:"final,omitempty"`
	Since     time.Time           `json:"since"`
	FirstOpen usage.Day           `json:"firstOpen"`
	Uncopied  map[string]uncopied `json:"uncopied,omitempty"`
	Runners   []*runner           `json:"runners,omitempty"`
}

func (a *accounts) version() string { return a.Writer + "/" + strconv.FormatInt(a.Serial, 10) }

// stored is what the meter knows of the open page.
type stored struct {
	writer string
	serial int64
	// version is that of the accounts on which the meter builds. isOwn says that its last write of them has worked.
	version, resourceVersion string
	isLoaded, isOwn          bool
	unmeasured               usage.Unmeasured
	// noted is the last note's payload, and isNoteLong says that it is time to move that into the page.
	noted         string
	notedRevision int64
	isNoteLong    bool
	// newsRevision is the last revision of the books that isSaveDue has looked at.
	newsRevision int64
}

// readPage gives empty accounts if there is no page, or they are damaged.
func (m *Meter) readPage(ctx context.Context) (*corev1.ConfigMap, accounts, error) {
	page := usage.OpenPage(m.Namespace, m.Installation.Mark)
	if err := state.Load(ctx, m.Live, page); err != nil || page.ResourceVersion == "" {
		return page, accounts{}, err
	}
	found, err := unpack[accounts](page.BinaryData[accountsKey])
	if err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "The accounts of the runners are damaged, and start anew", "name", page.Name)
		found = accounts{}
	}
	return page, found, nil
}

// load takes over what the former leader has left.
func (m *Meter) load(ctx context.Context, now time.Time) error {
	page, left, err := m.readPage(ctx)
	if err != nil {
		return err
	}
	after, err := m.readNote(ctx, left.version())
	if err != nil {
		return err
	}
	if left.Writer == "" {
		left.Since, left.FirstOpen = history.Second(now), usage.DayOf(now)
	}
	m.loadTotals(ctx, page, left.FirstOpen, after.Sheets)
	m.copies.waiting = left.Uncopied
	about, _ := usage.Abouts.Read(page)
	if state.Encode(about.Prices) != state.Encode(m.Prices) && left.Writer != "" {
		m.copies.renew(m.Namespaces(ctx), now)
	}
	m.stored = stored{
		writer: m.stored.writer, serial: m.stored.serial, version: left.version(),
		resourceVersion: page.ResourceVersion, isLoaded: true, unmeasured: about.Unmeasured,
	}

	aliveAt := later(left.At, after.at)
	b := &books{waits: m.Waits, since: left.Since, openedAt: now, forgotAt: aliveAt, runners: map[string]*runner{}}
	for _, r := range left.Runners {
		b.inherit(r, aliveAt, now)
	}
	b.saved = b.revision
	for _, r := range after.Runners {
		b.inherit(r, aliveAt, now)
	}
	m.open(ctx, b, aliveAt, left.IsFinal || m.ReadNote != nil, now)
	return nil
}

func (m *Meter) loadTotals(ctx context.Context, page *corev1.ConfigMap, firstOpen usage.Day, after []sheet) {
	m.totals = totals{firstOpen: firstOpen, all: tables{}, unsaved: tables{}}
	for _, detail := range usage.Details() {
		for _, day := range usage.DaysIn(page, detail) {
			rows, err := usage.RowsIn(page, day, detail)
			if err != nil {
				ctrl.LoggerFrom(ctx).Error(err, "Some usage is lost")
			}
			m.totals.all.add(heading{day, detail}, rows...)
		}
	}
	for _, s := range after {
		m.totals.add(s.heading, s.Rows...)
	}
}

// open brings inherited books up to date with the pods, and the histories with the books.
func (m *Meter) open(ctx context.Context, b *books, aliveAt time.Time, isCurrent bool, now time.Time) {
	var missing []*runner
	for _, r := range b.runners {
		if !r.IsGone && !m.HasPod(ctx, r.Name) {
			missing = append(missing, r)
		}
		for _, t := range r.Tasks {
			if t.IsBooked && r.isRecordable(t) {
				m.record(r.Key, r.record(t))
			}
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, s := range m.early {
		b.see(s, now)
	}
	for _, r := range missing {
		b.vanish(r, aliveAt, isCurrent, now)
	}
	m.books, m.early, m.unmeasured = b, nil, m.stored.unmeasured
}

func (m *Meter) isSaveDue(now time.Time) bool {
	var hasAccounts bool
	m.with(func(b *books) {
		hasAccounts = len(b.runners) > 0
		isNews := m.unmeasured != m.stored.unmeasured && m.pace.firstNews.IsZero()
		if m.ReadNote == nil { // Nothing else would tell a successor of a job that runs.
			for _, r := range b.runners {
				isNews = isNews || r.revision > m.stored.newsRevision && r.current(now, b.waits) != nil
			}
			m.stored.newsRevision = b.revision
		}
		if isNews {
			m.pace.note(0, now)
		}
	})
	hasDayEnded := usage.DayOf(now.Add(-closeAfter)) > m.totals.firstOpen && (hasAccounts || len(m.totals.all) > 0)
	return m.pace.isDue(!m.stored.isOwn || m.stored.isNoteLong || hasDayEnded, hasAccounts, now)
}

// save writes the totals and the accounts together. Of two leaders, the one that loses the race starts anew.
func (m *Meter) save(ctx context.Context, isFinal bool, now time.Time) error {
	m.pace.triedAt, m.stored.isOwn = now, false
	m.stored.serial++
	next := accounts{Writer: m.stored.writer, Serial: m.stored.serial, At: now, IsFinal: isFinal}
	var (
		runners  []*runner
		revision int64
	)
	m.with(func(b *books) {
		b.bookAllTime(now, m.totals.addSpell)
		next.Since, runners, revision = b.since, b.changedSince(0), b.revision
	})
	m.copies.note(m.totals.unsaved, now)
	about := m.about(now)
	next.FirstOpen, next.Uncopied = max(m.totals.firstOpen, usage.DayOf(now.Add(-closeAfter))), m.copies.waiting
	if err := m.closeDays(ctx, next.FirstOpen, about); err != nil {
		return err
	}
	page := usage.OpenPage(m.Namespace, m.Installation.Mark)
	m.fill(page, about, func(day usage.Day) bool { return day >= next.FirstOpen })
	page.BinaryData[accountsKey] = m.packAccounts(next, runners, maxPageBytes-sizeOf(page), now)
	if err := m.write(ctx, page, next.version()); err != nil {
		return fmt.Errorf("write ConfigMap %s: %w", page.Name, err)
	}

	m.stored.version, m.stored.resourceVersion, m.stored.isOwn = next.version(), page.ResourceVersion, true
	m.stored.unmeasured, m.stored.noted, m.stored.newsRevision = about.Unmeasured, "", revision
	m.totals.firstOpen, m.totals.unsaved = next.FirstOpen, tables{}
	maps.DeleteFunc(m.totals.all, func(of heading, _ usage.Table) bool { return of.Day < next.FirstOpen })
	m.with(func(b *books) { b.saved = revision })
	m.pace.saved()
	return nil
}

func (m *Meter) about(now time.Time) usage.About {
	about := usage.About{Prices: m.Prices}
	m.with(func(*books) { about.At, about.Unmeasured = history.Second(now), m.unmeasured })
	return about
}

func (m *Meter) fill(page *corev1.ConfigMap, about usage.About, wants func(usage.Day) bool) {
	usage.Abouts.Set(page, about)
	page.BinaryData = map[string][]byte{}
	for of, table := range m.totals.all {
		if wants(of.Day) {
			usage.Put(page, of.Day, of.Detail, table, usage.MaxTableBytes)
		}
	}
}

// closeDays gives each earlier day a page. Until the open page has let go of the day, that is only a draft.
func (m *Meter) closeDays(ctx context.Context, firstOpen usage.Day, about usage.About) error {
	for of := range m.totals.all {
		if of.Day >= firstOpen || of.Detail != usage.ByRepository {
			continue
		}
		page := usage.ClosedPage(m.Namespace, m.Installation.Mark, of.Day)
		m.fill(page, about, func(day usage.Day) bool { return day == of.Day })
		if err := state.Overwrite(ctx, m.Live, page); err != nil {
			return fmt.Errorf("write ConfigMap %s: %w", page.Name, err)
		}
	}
	return nil
}

var errRival = errors.New("another operator has written it, so this one goes on from there")

func (m *Meter) write(ctx context.Context, page *corev1.ConfigMap, version string) error {
	page.ResourceVersion = m.stored.resourceVersion
	failure := state.Save(ctx, m.Live, page)
	if failure == nil {
		return nil
	}
	switch current, found, err := m.readPage(ctx); {
	case err != nil:
		return failure
	case found.version() == version: // Only the reply was lost.
		page.ResourceVersion = current.ResourceVersion
		return nil
	case found.Writer != "" && found.Writer != m.stored.writer && found.version() != m.stored.version:
		m.stored.isLoaded = false
		return errRival
	default: // Someone may have labelled or deleted the page.
		m.stored.resourceVersion = current.ResourceVersion
		return failure
	}
}

func sizeOf(page *corev1.ConfigMap) (size int) {
	for _, value := range page.BinaryData {
		size += len(value)
	}
	return size
}
