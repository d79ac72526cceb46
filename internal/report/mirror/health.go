package mirror

import (
	"context"
	"time"

	"github.com/paddock/paddock/internal/base/pause"
)

// A watch on a connection that has gone dead is only silent, as a quiet cluster's is. So the cluster is pinged.
const pingEvery, patience = 3 * time.Second, 5 * time.Second

// Outage says that the mirror is not current.
type Outage struct {
	// Since is when it last was. It is zero if the cluster has never answered.
	Since time.Time
	Cause error
}

// Outage is nil while the cluster answers and every watch runs.
func (m *Mirror) Outage() (longest *Outage) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.silence != nil {
		return &Outage{m.answeredAt, m.silence}
	}
	for _, s := range m.sources {
		isListed, since, err := s.state()
		if isListed && err != nil && (longest == nil || since.Before(longest.Since)) {
			longest = &Outage{since, err}
		}
	}
	return longest
}

func (m *Mirror) keepPinging(ping func(context.Context) error) {
	for isOn := true; isOn; isOn = pause.Sleep(m.ctx, pingEvery, nil) {
		asking, cancel := context.WithTimeout(m.ctx, patience)
		m.notePing(ping(asking))
		cancel()
	}
}

func (m *Mirror) notePing(err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case err != nil && m.silence == nil:
		close(m.isSilent)
	case err == nil && m.silence != nil:
		m.isSilent = make(chan struct{})
	}
	if m.silence = err; err == nil {
		m.answeredAt = time.Now()
	}
}
