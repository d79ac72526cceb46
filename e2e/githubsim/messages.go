package githubsim

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"
)

const queuePath, noticesPerMessage = "/queue/", 50

// setQueue is a scale set's session and its messages.
type setQueue struct {
	sessionID, token string
	// heldUntil is when the last poll will have ended at the latest.
	heldUntil time.Time
	notices   []object
	// sent is the message that awaits its acknowledgement, and told the statistics in the last one.
	sent   object
	sentID int64
	told   statistics
	// changed is closed and replaced whenever a poll should look again.
	changed chan struct{}
}

type statistics struct {
	Available  int `json:"totalAvailableJobs"`
	Acquired   int `json:"totalAcquiredJobs"`
	Assigned   int `json:"totalAssignedJobs"`
	Running    int `json:"totalRunningJobs"`
	Registered int `json:"totalRegisteredRunners"`
	Busy       int `json:"totalBusyRunners"`
	Idle       int `json:"totalIdleRunners"`
}

// touch may be called on a runner's or a job's set that is nil.
func (set *ScaleSet) touch() {
	if set != nil {
		close(set.queue.changed)
		set.queue.changed = make(chan struct{})
	}
}

func (s *Server) routeQueues() {
	s.routeService("POST "+setsPath+"/{id}/sessions", s.withSet(s.openQueue))
	s.routeService("PATCH "+setsPath+"/{id}/sessions/{session}", s.withSession(s.sessionReply))
	s.routeService("DELETE "+setsPath+"/{id}/sessions/{session}", s.withSession(func(_ call, set *ScaleSet) reply {
		set.endSession()
		return reply{status: http.StatusNoContent}
	}))
	s.mux.HandleFunc("POST "+setsPath+"/{id}/acquirejobs", s.withQueueToken(s.acquireJobs))
	s.mux.HandleFunc("GET "+queuePath+"{id}", s.withQueueToken(s.pollQueue))
	s.mux.HandleFunc("DELETE "+queuePath+"{id}/{message}", s.withQueueToken(func(c call, set *ScaleSet) reply {
		if c.PathValue("message") == strconv.FormatInt(set.queue.sentID, 10) {
			set.queue.sent = nil
		}
		return reply{status: http.StatusNoContent}
	}))
}

func (set *ScaleSet) endSession() {
	set.queue.sessionID, set.queue.token = "", ""
	set.touch()
}

func sessionExpired() reply {
	return serviceRefusal(http.StatusBadRequest, "RunnerScaleSetSessionExpiredException", "The session has expired.")
}

func (s *Server) withSession(answer func(call, *ScaleSet) reply) func(call) reply {
	return s.withSet(func(c call, set *ScaleSet) reply {
		if c.PathValue("session") != set.queue.sessionID {
			return sessionExpired()
		}
		return answer(c, set)
	})
}

func (s *Server) openQueue(c call, set *ScaleSet) reply {
	hasLapsed := s.settings.SessionLife > 0 && time.Since(set.queue.heldUntil) > s.settings.SessionLife
	if set.queue.sessionID != "" && !hasLapsed {
		return serviceRefusal(http.StatusConflict, "RunnerScaleSetSessionConflictException", "There is a session.")
	}
	set.queue.sessionID, set.queue.told, set.queue.heldUntil = uuid.NewString(), s.statistics(set), time.Now()
	if sent := set.queue.sent; sent != nil {
		sent["statistics"] = set.queue.told
	}
	return s.sessionReply(c, set)
}

func (s *Server) sessionReply(c call, set *ScaleSet) reply {
	set.queue.token = "queue-" + rand.Text()
	s.issued = append(s.issued, set.queue.token)
	return reply{http.StatusOK, object{
		"sessionId": set.queue.sessionID, "runnerScaleSet": s.setJSON(set), "statistics": s.statistics(set),
		"messageQueueUrl":         fmt.Sprint(baseOf(c.Request), queuePath, set.ID, "?sessionId=", set.queue.sessionID),
		"messageQueueAccessToken": set.queue.token,
	}}
}

// refusePoll returns the zero reply if the caller may read the set's messages.
func (s *Server) refusePoll(c call) reply {
	switch set := s.sets[pathID(c)]; {
	case set == nil:
		return setNotFound()
	case strings.HasPrefix(c.URL.Path, queuePath) && c.URL.Query().Get("sessionId") != set.queue.sessionID:
		return sessionExpired()
	case set.queue.token == "" || c.Header.Get("Authorization") != "Bearer "+set.queue.token:
		return serviceRefusal(http.StatusUnauthorized, "UnauthorizedException", "The token has expired.")
	default:
		return reply{}
	}
}

func (s *Server) withQueueToken(answer func(call, *ScaleSet) reply) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		c := call{Request: r, header: w.Header()}
		s.mu.Lock()
		result := s.refusePoll(c)
		if result.status == 0 {
			result = answer(c, s.sets[pathID(c)])
		}
		s.mu.Unlock()
		writeMarked(w, result)
	}
}

// pollQueue lets go of the server's lock while it waits.
func (s *Server) pollQueue(c call, set *ScaleSet) reply {
	set.Capacity, _ = strconv.Atoi(c.Header.Get("X-ScaleSetMaxCapacity"))
	set.queue.heldUntil = time.Now().Add(s.settings.MessagePoll)
	s.dispatch()
	lastID, _ := strconv.ParseInt(c.URL.Query().Get("lastMessageId"), 10, 64)
	for timeUp := time.After(s.settings.MessagePoll); ; {
		if refused := s.refusePoll(c); refused.status != 0 {
			return refused
		}
		if message := s.nextMessage(set, lastID); message != nil {
			return reply{http.StatusOK, maps.Clone(message)}
		}
		changed, isOver := set.queue.changed, true
		s.mu.Unlock()
		select {
		case <-changed:
			isOver = false
		case <-timeUp:
		case <-c.Context().Done():
		}
		if s.mu.Lock(); isOver {
			return reply{status: http.StatusAccepted}
		}
	}
}

func (s *Server) nextMessage(set *ScaleSet, lastID int64) object {
	q, now := &set.queue, s.statistics(set)
	if q.sent != nil && q.sentID > lastID {
		return q.sent
	}
	if len(q.notices) == 0 && now == q.told {
		return nil
	}
	var body []byte
	if count := min(len(q.notices), noticesPerMessage); count > 0 {
		body, _ = json.Marshal(q.notices[:count])
		q.notices = q.notices[count:]
	}
	q.sentID, q.told = q.sentID+1, now
	q.sent = object{
		"messageId": q.sentID, "messageType": "RunnerScaleSetJobMessages", "statistics": now, "body": string(body),
	}
	return q.sent
}

func (s *Server) statistics(set *ScaleSet) (counts statistics) {
	for _, job := range s.queue {
		if job.set == set && job.isAssigned {
			counts.Assigned++
		} else if job.set == set {
			counts.Available++
		}
	}
	for _, runner := range s.runners {
		if runner.set != set {
			continue
		}
		if counts.Registered++; runner.job != nil {
			counts.Assigned, counts.Running, counts.Busy = counts.Assigned+1, counts.Running+1, counts.Busy+1
		} else if runner.Online {
			counts.Idle++
		}
	}
	if counts.Acquired = counts.Assigned; s.settings.StuckAssigned != nil {
		counts.Assigned = *s.settings.StuckAssigned
	}
	return counts
}

// offerToSets gives each waiting job that no runner has taken to a set that has room.
func (s *Server) offerToSets() {
	if len(s.sets) == 0 {
		return
	}
	held := map[*ScaleSet]int{}
	for _, job := range slices.Concat(s.queue, slices.Collect(maps.Values(s.running))) {
		held[job.set]++
	}
	for _, job := range s.queue {
		for _, set := range s.sets {
			if job.set != nil {
				break
			}
			group, _ := s.groupName(set.Scope, set.groupID)
			like := &Runner{Scope: set.Scope, Name: job.OnlyOn, Group: group, Labels: set.Labels}
			if held[set] < set.Capacity && len(job.Labels) > 0 && s.matches(like, job) {
				held[set]++
				s.offer(job, set)
			}
		}
	}
}

func (s *Server) offer(job *Job, set *ScaleSet) {
	if job.set = set; s.settings.NeedsAcquiring {
		s.notify("JobAvailable", job)
	} else {
		s.assign(job)
	}
}

// assign withdraws the job again if no runner takes it in time.
func (s *Server) assign(job *Job) {
	job.isAssigned, job.Assigned = true, time.Now()
	s.notify("JobAssigned", job)
	at := job.Assigned
	time.AfterFunc(s.settings.AssignmentLife, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if job.Status == StatusQueued && job.isAssigned && job.Assigned.Equal(at) {
			s.notify("JobCompleted", job)
			job.set, job.isAssigned = nil, false
			s.dispatch()
		}
	})
}

func (s *Server) acquireJobs(c call, set *ScaleSet) reply {
	var ids []int64
	_ = json.NewDecoder(c.Body).Decode(&ids)
	won := []int64{}
	for _, id := range ids {
		if job := s.jobs[id]; job != nil && job.set == set && !job.isAssigned && job.Status == StatusQueued {
			s.assign(job)
			won = append(won, id)
		}
	}
	s.dispatch()
	return reply{http.StatusOK, object{"count": len(won), "value": won}}
}

// notify does nothing for a job that is in no set.
func (s *Server) notify(kind string, job *Job) {
	if job.set.touch(); job.set == nil || slices.Contains(s.settings.LostNotices, kind) {
		return
	}
	owner, repository, _ := strings.Cut(job.Repository, "/")
	notice := object{
		"messageType": kind, "jobId": job.guid, "runnerRequestId": 0, "ownerName": owner, "repositoryName": repository,
		"jobDisplayName": job.name(), "workflowRunId": cmp.Or(job.Run, job.ID), "eventName": "push",
		"jobWorkflowRef": job.Repository + "/.github/workflows/ci.yml@refs/heads/main",
		"requestLabels":  job.Labels, "queueTime": job.Created, "scaleSetAssignTime": job.Assigned,
		"runnerAssignTime": job.Started, "finishTime": job.Stopped,
	}
	if s.settings.NeedsAcquiring {
		notice["runnerRequestId"] = job.ID
	}
	if job.runner != nil {
		notice["runnerId"], notice["runnerName"] = job.runner.ID, job.runner.Name
	}
	if kind == "JobCompleted" {
		notice["result"] = cmp.Or(map[string]string{
			ConclusionSuccess: "succeeded", ConclusionFailure: "failed",
		}[job.Conclusion], "canceled")
	}
	job.set.queue.notices = append(job.set.queue.notices, notice)
}

// ExpireSessionTokens ends the token of each session, which can then be refreshed.
func (s *Server) ExpireSessionTokens() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, set := range s.sets {
		set.queue.token = ""
		set.touch()
	}
}

// ExpireAdminTokens ends the service's tokens before their time.
func (s *Server) ExpireAdminTokens() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.admins)
}

// EndSession ends a set's session, as when an abandoned one lapses.
func (s *Server) EndSession(id int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sets[id].endSession()
}

// SeizeSession gives a set's session to another controller, until EndSession.
func (s *Server) SeizeSession(id int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sets[id].endSession()
	s.sets[id].queue.sessionID = uuid.NewString()
}

// SetCapacity stands for a poll by the controller that has seized a set's session.
func (s *Server) SetCapacity(id int64, jobs int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sets[id].Capacity = jobs
	s.dispatch()
}
