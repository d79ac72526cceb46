package kubesim

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"sync"
)

// RoundTrip serves a request without a socket. The answer is streamed, as watches and logs need.
func (c *Cluster) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := request.Context().Err(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(request.Context())
	body, pipe := io.Pipe()
	context.AfterFunc(ctx, func() { pipe.CloseWithError(ctx.Err()) })
	w := &stream{PipeWriter: pipe, header: http.Header{}, begun: make(chan struct{})}
	served := request.Clone(ctx)
	served.Body = cmp.Or[io.ReadCloser](served.Body, http.NoBody)
	go func() {
		defer cancel()
		defer pipe.Close()
		defer w.Flush()
		c.serve(w, served)
	}()
	select {
	case <-w.begun:
		return &http.Response{StatusCode: w.status, Header: w.header, Body: hangUp{body, cancel}, Request: request}, nil
	case <-request.Context().Done():
		return nil, request.Context().Err()
	}
}

type stream struct {
	*io.PipeWriter
	header http.Header
	status int
	begin  sync.Once
	begun  chan struct{}
}

func (s *stream) Header() http.Header { return s.header }

func (s *stream) WriteHeader(status int) {
	s.begin.Do(func() {
		s.status = status
		close(s.begun)
	})
}

func (s *stream) Flush() { s.WriteHeader(http.StatusOK) }

func (s *stream) Write(data []byte) (int, error) {
	if s.Flush(); len(data) == 0 { // A socket gives no empty reads, and a reader gives up after a hundred.
		return 0, nil
	}
	return s.PipeWriter.Write(data)
}

// hangUp ends the handler when the caller closes the body.
type hangUp struct {
	io.Reader
	cancel context.CancelFunc
}

func (h hangUp) Close() error {
	h.cancel()
	return nil
}
