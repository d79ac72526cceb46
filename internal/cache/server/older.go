package server

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/cache/entries"
	"github.com/paddock/paddock/internal/cache/token"
)

// olderRequest and olderReply have the fields of all calls of Enterprise Server's protocol.
type olderRequest struct {
	Key      string `json:"key"`
	Version  string `json:"version"`
	Expected int64  `json:"cacheSize"`
	Size     int64  `json:"size"`
}

type olderReply struct {
	ID       int64     `json:"cacheId,omitempty"`
	Key      string    `json:"cacheKey,omitempty"`
	Version  string    `json:"cacheVersion,omitempty"`
	Ref      string    `json:"scope,omitempty"`
	Created  time.Time `json:"creationTime,omitzero"`
	Location string    `json:"archiveLocation,omitempty"`
}

func (s *Server) getOlderEntry(w http.ResponseWriter, r *http.Request, grant token.Grant) error {
	query := r.URL.Query()
	entry, err := s.find(r, grant, query.Get("version"), strings.Split(query.Get("keys"), ","))
	if entry != nil {
		reply(w, http.StatusOK, olderReply{
			Key: entry.Key.Key, Version: entry.Version, Ref: entry.Ref, Created: entry.Began().UTC(),
			Location: downloadLink(r, entry),
		})
	} else if err == nil {
		w.WriteHeader(http.StatusNoContent)
	}
	return err
}

func (s *Server) reserveOlderEntry(w http.ResponseWriter, r *http.Request, grant token.Grant) error {
	request, err := decode[olderRequest](w, r)
	if err != nil {
		return err
	}
	key, err := ownKey(grant, request.Version, request.Key)
	if err != nil {
		return err
	}
	upload, err := s.store.Reserve(r.Context(), grant.Repository, key, request.Expected)
	if err == nil {
		reply(w, http.StatusCreated, olderReply{ID: upload.ID})
	}
	return err
}

// olderUpload is the one that a request names. Its id can be guessed, so the job must be one that may write its ref.
func (s *Server) olderUpload(r *http.Request, grant token.Grant) (*entries.Upload, error) {
	id, _ := strconv.ParseInt(r.PathValue("id"), 10, 64)
	upload, err := s.store.UploadWithID(r.Context(), grant.Repository, id)
	if err == nil && upload.Ref != grant.Writes {
		return nil, errDenied
	}
	return upload, err
}

func (s *Server) putOlderChunk(w http.ResponseWriter, r *http.Request, grant token.Grant) error {
	var first, last int64
	if _, err := fmt.Sscanf(r.Header.Get("Content-Range"), "bytes %d-%d/", &first, &last); err != nil || first < 0 {
		return fmt.Errorf("%w: Content-Range must be like bytes 0-99/*", entries.ErrInvalid)
	}
	upload, err := s.olderUpload(r, grant)
	if err == nil {
		err = s.receive(w, r, upload, entries.At(first), last-first+1)
	}
	if err == nil {
		w.WriteHeader(http.StatusNoContent)
	}
	return err
}

func (s *Server) commitOlderEntry(w http.ResponseWriter, r *http.Request, grant token.Grant) error {
	request, err := decode[olderRequest](w, r)
	if err != nil {
		return err
	}
	upload, err := s.olderUpload(r, grant)
	if err == nil {
		err = s.store.Commit(r.Context(), upload, request.Size)
	}
	if err == nil {
		s.metrics.saves.Inc()
		w.WriteHeader(http.StatusNoContent)
	}
	return err
}
