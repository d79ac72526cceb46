package meter

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/internal/jobs/history"
	"github.com/paddock/paddock/internal/pods/podlog"
)

func TestAWorseWitnessThatNeverTellsOfTheEndCountsNoJobAgain(t *testing.T) {
	for name, c := range map[string]struct {
		by         witness
		isReadLate bool
	}{
		"the lists cease":                         {by: byList},
		"the log is not read again":               {by: byLog},
		"the log is read again during a next job": {by: byLog, isReadLate: true},
	} {
		t.Run(name, func(t *testing.T) {
			now := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
			b, booked := &books{waits: defaultWaits, runners: map[string]*runner{}}, []string{}
			r := b.add("ci-0", now)
			r.IsReused = true
			pass := func(minutes int) {
				for range minutes * 60 {
					now = now.Add(time.Second)
					for _, ended := range b.step(now).runs {
						booked = append(booked, ended.Name)
					}
				}
			}
			first := history.Job{Name: "first", StartedAt: now.Add(time.Second)}
			r.learn(byGitHub, first, now)
			r.learn(c.by, first, now)
			pass(10)
			first.EndedAt = now
			r.learn(byGitHub, first, now)
			pass(1)
			next := history.Job{Name: "next", StartedAt: now}
			r.learn(byGitHub, next, now)
			if pass(10); c.isReadLate {
				r.learn(byLog, first, now)
			}
			next.EndedAt = now
			r.learn(byGitHub, next, now)
			pass(10)
			assert.Nil(t, r.current(now, b.waits))
			r.EndedAt, r.closedAt = now, now
			pass(10)
			assert.Equal(t, []string{"first", "next"}, booked)
		})
	}
}

// shortLog has a job of three seconds in the log of the pod "short", which only a follower is in time to see.
type shortLog struct{ startsAt time.Time }

func (l shortLog) Jobs(ctx context.Context, pod *corev1.Pod, _ time.Time, follow bool, goOn func(podlog.Job) bool) error {
	switch {
	case follow && pod.Name == "short":
		time.Sleep(time.Until(l.startsAt))
		goOn(podlog.Job{StartedAt: l.startsAt})
	case follow:
		<-ctx.Done()
	}
	return nil
}

func TestAShortJobCountsBesideManyPersistentRunners(t *testing.T) {
	for name, areAnnounced := range map[string]bool{
		"by its log, since events tell of the others": true,
		"by a pass's verdict, since no log is spare":  false,
	} {
		t.Run(name, func(t *testing.T) {
			onFakeClock(t, func(t *testing.T, s *site) {
				l, others := s.newLeader().start(), make([]Sighting, maxFollowed)
				for i := range others {
					others[i] = sighting(newPod("team", "other", fmt.Sprint("other-", i)), manyJobs)
					others[i].IsAnnounced = areAnnounced
				}
				l.See(others...)
				l.stop()
				l = s.newLeader()
				l.Logs = shortLog{time.Now().Add(30 * time.Second)}
				l.start()
				time.Sleep(10 * time.Second) // Till its first pass, a successor does not know which have events.
				l.See(others...)
				pod := newPod("team", "ci", "short")
				l.See(sighting(pod, oneJob))
				time.Sleep(23 * time.Second)
				end := sighting(exited(pod, 0, "Completed"), oneJob)
				end.IsGone = true
				l.See(end)
				if time.Sleep(20 * time.Second); !areAnnounced {
					end.HasJob, end.IsHindsight = true, true
					l.See(end)
				}
				time.Sleep(2 * time.Minute)
				l.stop()
				if assert.EqualValues(t, 1, s.total().Jobs); areAnnounced {
					assert.Equal(t, held(3), s.total().Busy)
				}
			})
		})
	}
}
