// Package server speaks GitHub's two cache protocols, and the part of Azure's that their uploads and downloads need.
package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/go-logr/logr"

	"github.com/paddock/paddock/internal/cache/entries"
	"github.com/paddock/paddock/internal/cache/token"
)

const (
	// answerWithin bounds a call that carries no blob, since a job is better off without a slow cache.
	answerWithin = 8 * time.Second
	// maxCall holds ten keys of the greatest length, with every character escaped.
	maxCall = 64 << 10
)

var (
	errDenied = errors.New("cache write denied: the job's token may not write") // Clients look for these first words.
	errBusy   = errors.New("too many requests")
	errLink   = errors.New("the address has expired, or is not signed rightly")
)

// Server answers jobs.
type Server struct {
	store    *entries.Store
	verifier *token.Verifier
	log      logr.Logger
	metrics  *metrics
	limits   *limits
}

// New returns a server for a store.
func New(store *entries.Store, verifier *token.Verifier, log logr.Logger) *Server {
	return &Server{store: store, verifier: verifier, log: log, metrics: newMetrics(store), limits: newLimits()}
}

// Handler serves jobs.
func (s *Server) Handler() http.Handler {
	const results, older = "POST /twirp/github.actions.results.api.v1.CacheService/", "/_apis/artifactcache/"
	mux := http.NewServeMux()
	mux.Handle(results+"GetCacheEntryDownloadURL", s.call(s.getDownloadURL))
	mux.Handle(results+"CreateCacheEntry", s.call(s.createEntry))
	mux.Handle(results+"FinalizeCacheEntryUpload", s.call(s.finalizeUpload))
	mux.Handle("GET "+older+"cache", s.call(s.getOlderEntry))
	mux.Handle("POST "+older+"caches", s.call(s.reserveOlderEntry))
	mux.Handle("PATCH "+older+"caches/{id}", s.authorized(s.putOlderChunk))
	mux.Handle("POST "+older+"caches/{id}", s.call(s.commitOlderEntry))
	mux.Handle("PUT "+blobsPath+"{place...}", s.handle(s.putBlob))
	mux.Handle("GET "+blobsPath+"{place...}", s.handle(s.getBlob))
	// A step asks this before it turns away from GitHub's cache.
	mux.Handle("GET /usable", s.call(func(_ http.ResponseWriter, r *http.Request, grant token.Grant) error {
		return s.store.Check(r.Context(), grant.Repository)
	}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, r *http.Request) {
		if !s.verifier.HasKeys(r.Context()) {
			http.Error(w, "the issuer's keys cannot be fetched; the log has the cause", http.StatusServiceUnavailable)
		}
	})
	return mux
}

type jobHandler func(http.ResponseWriter, *http.Request, token.Grant) error

// call is for a short request.
func (s *Server) call(serve jobHandler) http.Handler {
	return s.authorized(func(w http.ResponseWriter, r *http.Request, grant token.Grant) error {
		ctx, cancel := context.WithTimeout(r.Context(), answerWithin)
		defer cancel()
		allowTime(w, 0)
		return serve(w, r.WithContext(ctx), grant)
	})
}

func (s *Server) authorized(serve jobHandler) http.Handler {
	return s.handle(func(w http.ResponseWriter, r *http.Request) error {
		grant, err := s.verifier.Verify(r.Context(), strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
		if err != nil {
			return err
		}
		if !s.limits.allowCall(grant.Repository) {
			return fmt.Errorf("%w: a repository may make %d a second", errBusy, callsPerSecond)
		}
		return serve(w, r, grant)
	})
}

// failure has the fields that the clients of each protocol look for.
type failure struct {
	Code    string `json:"code"`
	Msg     string `json:"msg"`
	TypeKey string `json:"typeKey"`
	Message string `json:"message"`
}

func (s *Server) handle(serve func(http.ResponseWriter, *http.Request) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		err := serve(w, r)
		if err == nil {
			return
		}
		status, code := classify(err)
		f := failure{Code: code, Msg: err.Error(), TypeKey: code}
		switch code {
		case codeFailed: // The cause may name paths and hosts, which are no job's business.
			s.log.Error(err, "A request has failed", "request", r.Pattern)
			f.Msg = "the cache's storage has failed; the server's log has the cause"
		case codeExists:
			f.TypeKey = "ArtifactCacheItemAlreadyExistsException"
		}
		f.Message = f.Msg
		s.metrics.refusals.WithLabelValues(code).Inc()
		w.Header().Set("X-Ms-Error-Code", code)
		reply(w, status, f)
	})
}

const codeFailed, codeExists = "unavailable", "already_exists"

// classify gives no status from 500 to 504, at which clients would go on trying for minutes.
func classify(err error) (status int, code string) {
	switch {
	case errors.Is(err, token.ErrRefused):
		return http.StatusUnauthorized, "unauthenticated"
	case errors.Is(err, errDenied), errors.Is(err, errLink):
		return http.StatusForbidden, "permission_denied"
	case errors.Is(err, entries.ErrInvalid), errors.Is(err, io.ErrUnexpectedEOF):
		return http.StatusBadRequest, "invalid_argument"
	case errors.Is(err, entries.ErrNotFound):
		return http.StatusNotFound, "not_found"
	case errors.Is(err, entries.ErrExists):
		return http.StatusConflict, codeExists
	case errors.Is(err, entries.ErrFull):
		return http.StatusRequestEntityTooLarge, "out_of_range"
	case errors.Is(err, errBusy):
		return http.StatusTooManyRequests, "resource_exhausted"
	default:
		return http.StatusInsufficientStorage, codeFailed
	}
}

func decode[T any](w http.ResponseWriter, r *http.Request) (request T, _ error) {
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxCall)).Decode(&request); err != nil {
		return request, fmt.Errorf("%w: %w", entries.ErrInvalid, err)
	}
	return request, nil
}

func reply[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // Nothing can be done for a client that has gone.
}

// find counts a look-up.
func (s *Server) find(r *http.Request, grant token.Grant, version string, keys []string) (*entries.Entry, error) {
	entry, err := s.store.Find(r.Context(),
		entries.Query{Repository: grant.Repository, Refs: grant.Reads, Version: version, Keys: keys})
	if entry != nil {
		s.metrics.hits.Inc()
	} else if err == nil {
		s.metrics.misses.Inc()
	}
	return entry, err
}

// ownKey is a key in the one ref that the job may write.
func ownKey(grant token.Grant, version, key string) (entries.Key, error) {
	if grant.Writes == "" {
		return entries.Key{}, errDenied
	}
	return entries.Key{Ref: grant.Writes, Version: version, Key: key}, nil
}
