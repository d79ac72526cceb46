package receiver

import (
	"errors"
	"io"
	"net/http"

	"golang.org/x/sync/semaphore"
)

const (
	// MaxBody is far above any workflow_job event.
	// GitHub's own limit of 25 MB would let strangers fill the operator's memory.
	MaxBody = 1 << 20
	// usualBody is what every connection may send, whatever others do. Only a job of very many steps needs more.
	usualBody = 32 << 10
	// largeBodies is the memory that all larger bodies share while their signature is unchecked.
	largeBodies = 4 * MaxBody
)

var (
	errTooLarge = errors.New("the body is too large")
	errNoRoom   = errors.New("too many large bodies are in progress")
)

// readBody reads a request's body. The caller must call free once it has checked the signature.
func readBody(request *http.Request, room *semaphore.Weighted) (body []byte, free func(), err error) {
	free, limit := func() {}, request.ContentLength
	if limit > MaxBody {
		return nil, free, errTooLarge
	}
	if limit < 0 {
		limit = MaxBody
	}
	if body, err = fill(request.Body, nil, min(limit, usualBody)); !errors.Is(err, errTooLarge) || limit <= usualBody {
		return body, free, err
	}
	if !room.TryAcquire(limit) {
		return nil, free, errNoRoom
	}
	body, err = fill(request.Body, body, limit)
	return body, func() { room.Release(limit) }, err
}

// fill appends what is left in the reader to start, in one allocation. Past the limit, it stops with errTooLarge.
func fill(reader io.Reader, start []byte, limit int64) ([]byte, error) {
	body := append(make([]byte, 0, limit+1), start...)
	for len(body) < cap(body) {
		n, err := reader.Read(body[len(body):cap(body)])
		body = body[:len(body)+n]
		if errors.Is(err, io.EOF) && len(body) < cap(body) {
			return body, nil
		}
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
	}
	return body, errTooLarge
}
