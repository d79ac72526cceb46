package github

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"strings"
	"time"
)

// pollTimeout is well above the 50 seconds for which the service holds a poll.
const pollTimeout = 2 * time.Minute

// Statistics are a set's counts, as the service has them.
type Statistics struct {
	// AssignedJobs is the demand. It includes the running ones.
	AssignedJobs      int32 `json:"totalAssignedJobs"`
	RunningJobs       int32 `json:"totalRunningJobs"`
	RegisteredRunners int32 `json:"totalRegisteredRunners"`
	BusyRunners       int32 `json:"totalBusyRunners"`
	IdleRunners       int32 `json:"totalIdleRunners"`
}

// NoticeType says what has happened to a job.
type NoticeType string

// The types that Paddock acts on.
const (
	// JobAvailable is given by Enterprise Server, for a job that is no demand until it is acquired.
	JobAvailable NoticeType = "JobAvailable"
	JobAssigned  NoticeType = "JobAssigned"
	JobStarted   NoticeType = "JobStarted"
	JobCompleted NoticeType = "JobCompleted"
)

// Notice is news of one job. Any may be late, repeated or lost.
type Notice struct {
	Type       NoticeType `json:"messageType"`
	JobID      string     `json:"jobId"`
	RequestID  int64      `json:"runnerRequestId"`
	RunnerID   int64      `json:"runnerId"`
	RunnerName string     `json:"runnerName"`

	// The rest is for metrics and history. Its text comes from workflows, and is not to be trusted.
	Owner       string     `json:"ownerName"`
	Repository  string     `json:"repositoryName"`
	WorkflowRef string     `json:"jobWorkflowRef"`
	JobName     string     `json:"jobDisplayName"`
	Event       string     `json:"eventName"`
	Result      string     `json:"result"`
	RunID       int64      `json:"workflowRunId"`
	Labels      []string   `json:"requestLabels"`
	QueuedAt    NoticeTime `json:"queueTime"`
	AssignedAt  NoticeTime `json:"scaleSetAssignTime"`
	StartedAt   NoticeTime `json:"runnerAssignTime"`
	FinishedAt  NoticeTime `json:"finishTime"`
}

// Key tells the notice's job from all others. github.com and Enterprise Server each fill in one of its parts.
func (n Notice) Key() string { return fmt.Sprint(n.JobID, "/", n.RequestID) }

// WorkflowName reads a reference such as acme/app/.github/workflows/ci.yml@refs/heads/main as ci.
func (n Notice) WorkflowName() string {
	file, _, _ := strings.Cut(n.WorkflowRef, "@")
	file = file[strings.LastIndex(file, "/")+1:]
	return strings.TrimSuffix(file, path.Ext(file))
}

// NoticeTime is a time as the service wrote it. It stays text, so that one which cannot be read costs no notice.
type NoticeTime string

// Since is how long after an earlier time this one was, if both have been reached.
func (t NoticeTime) Since(earlier NoticeTime) (_ time.Duration, isKnown bool) {
	from, to := earlier.Time(), t.Time()
	return max(to.Sub(from), 0), !from.IsZero() && !to.IsZero()
}

// Time is zero if it has not been reached, or cannot be read.
func (t NoticeTime) Time() time.Time {
	at, _ := time.Parse(time.RFC3339, string(t))
	if at.Year() <= 1 {
		return time.Time{}
	}
	return at
}

// Message is the answer to a poll. Its Statistics are nil if it has none.
type Message struct {
	ID         int64
	Statistics *Statistics
	Notices    []Notice
}

// Session is the one right to read a set's messages. It is not safe for concurrent use.
type Session struct {
	ID string
	// Statistics are those from when it was opened.
	Statistics *Statistics

	service *Service
	setID   int64
	address *url.URL
	token   string
	lastID  int64
}

// OpenSession fails with KindSessionConflict while the set has another.
func (s *Service) OpenSession(ctx context.Context, setID int64, owner string) (*Session, error) {
	type request struct {
		Owner string `json:"ownerName"`
	}
	session := &Session{service: s, setID: setID}
	return session, session.load(ctx, call{method: http.MethodPost, body: request{owner}})
}

// CloseSession needs only the id, so a successor can close a session too. One that is gone is no error.
func (s *Service) CloseSession(ctx context.Context, setID int64, id string) error {
	err := s.do(ctx, call{method: http.MethodDelete}, setPath(setID, "sessions", url.PathEscape(id)), nil, nil)
	return ignoreKinds(err, KindSessionExpired, KindAdmin, KindSetNotFound)
}

// load keeps the id even if the rest of the reply is of no use, so that the session can be closed.
func (s *Session) load(ctx context.Context, c call) error {
	var reply struct {
		SessionID, MessageQueueURL, MessageQueueAccessToken string
		Statistics                                          *Statistics
	}
	if err := s.service.do(ctx, c, setPath(s.setID, "sessions", url.PathEscape(s.ID)), nil, &reply); err != nil {
		return err
	}
	s.ID, s.Statistics = cmp.Or(reply.SessionID, s.ID), cmp.Or(s.Statistics, reply.Statistics)
	s.address, s.token = s.service.parseAddress(reply.MessageQueueURL), reply.MessageQueueAccessToken
	if s.address == nil {
		return malformed("address of the set's messages")
	}
	return nil
}

// withToken makes a call once more with a new token, since only a 401 tells of the old one's end.
func (s *Session) withToken(ctx context.Context, do func() error) error {
	err := do()
	if HasStatus(err, http.StatusUnauthorized) {
		if err = s.load(ctx, call{method: http.MethodPatch}); err == nil {
			err = do()
		}
	}
	return err
}

// Poll waits for a message, and returns nil if none comes. The capacity is the set's whole maximum.
func (s *Session) Poll(ctx context.Context, capacity int32) (*Message, error) {
	var reply struct {
		MessageID  *int64
		Statistics *Statistics
		Body       string
	}
	err := s.withToken(ctx, func() error {
		address, query := *s.address, s.address.Query()
		if s.lastID > 0 {
			query.Set("lastMessageId", strconv.FormatInt(s.lastID, 10))
			address.RawQuery = query.Encode()
		}
		header := http.Header{"Accept": {"application/json; api-version=" + serviceVersion}}
		header.Set("X-ScaleSetMaxCapacity", strconv.Itoa(int(capacity)))
		return s.service.send(ctx,
			call{method: http.MethodGet, url: &address, token: s.token, header: header, timeout: pollTimeout}, &reply)
	})
	if err != nil || reply.MessageID == nil {
		return nil, err
	}
	message := &Message{ID: *reply.MessageID, Statistics: reply.Statistics}
	// A body that cannot be read would come again for ever, and the statistics hold without it.
	_ = json.Unmarshal([]byte(reply.Body), &message.Notices)
	return message, nil
}

// Acknowledge keeps a message from coming again.
func (s *Session) Acknowledge(ctx context.Context, message *Message) error {
	s.lastID = message.ID
	return s.withToken(ctx, func() error {
		address := s.address.JoinPath(strconv.FormatInt(message.ID, 10))
		return s.service.send(ctx, call{method: http.MethodDelete, url: address, token: s.token}, nil)
	})
}

// Acquire asks for the jobs that a message has made available. Those that it wins come as assigned.
func (s *Session) Acquire(ctx context.Context, message *Message) error {
	var ids []int64
	for _, notice := range message.Notices {
		if notice.Type == JobAvailable {
			ids = append(ids, notice.RequestID)
		}
	}
	if len(ids) == 0 {
		return nil
	}
	return s.withToken(ctx, func() error {
		return s.service.do(ctx, call{method: http.MethodPost, token: s.token, body: ids},
			setPath(s.setID, "acquirejobs"), nil, nil)
	})
}
