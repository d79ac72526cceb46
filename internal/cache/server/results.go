package server

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	"github.com/paddock/paddock/internal/cache/entries"
	"github.com/paddock/paddock/internal/cache/token"
)

// resultsRequest and resultsReply have the fields of all three calls of github.com's protocol.
type resultsRequest struct {
	Key         string   `json:"key"`
	Version     string   `json:"version"`
	RestoreKeys []string `json:"restore_keys"`
	// Size is a string from one client, and a number from another.
	Size json.Number `json:"size_bytes"`
}

type resultsReply struct {
	OK          bool   `json:"ok"`
	Message     string `json:"message,omitempty"`
	UploadURL   string `json:"signed_upload_url,omitempty"`
	DownloadURL string `json:"signed_download_url,omitempty"`
	MatchedKey  string `json:"matched_key,omitempty"`
	EntryID     int64  `json:"entry_id,omitempty,string"`
}

func (s *Server) getDownloadURL(w http.ResponseWriter, r *http.Request, grant token.Grant) error {
	request, err := decode[resultsRequest](w, r)
	if err != nil {
		return err
	}
	// BuildKit repeats the key as the first one to restore from.
	entry, err := s.find(r, grant, request.Version, slices.Compact(slices.Insert(request.RestoreKeys, 0, request.Key)))
	if err != nil {
		return err
	}
	var answer resultsReply
	if entry != nil {
		answer = resultsReply{OK: true, DownloadURL: downloadLink(r, entry), MatchedKey: entry.Key.Key}
	}
	reply(w, http.StatusOK, answer)
	return nil
}

func (s *Server) createEntry(w http.ResponseWriter, r *http.Request, grant token.Grant) error {
	request, err := decode[resultsRequest](w, r)
	if err != nil {
		return err
	}
	answer := resultsReply{Message: errDenied.Error()} // Clients show this only if it comes as an answer.
	if key, denied := ownKey(grant, request.Version, request.Key); denied == nil {
		upload, err := s.store.Reserve(r.Context(), grant.Repository, key, 0)
		if err != nil {
			return err
		}
		answer = resultsReply{OK: true, UploadURL: uploadLink(r, upload)}
	}
	reply(w, http.StatusOK, answer)
	return nil
}

func (s *Server) finalizeUpload(w http.ResponseWriter, r *http.Request, grant token.Grant) error {
	request, err := decode[resultsRequest](w, r)
	if err != nil {
		return err
	}
	key, err := ownKey(grant, request.Version, request.Key)
	if err != nil {
		return err
	}
	size, err := request.Size.Int64()
	if err != nil && request.Size != "" {
		return fmt.Errorf("%w: size_bytes must be a whole number", entries.ErrInvalid)
	}
	place, err := s.store.Finish(r.Context(), grant.Repository, key, size)
	if err != nil {
		return err
	}
	s.metrics.saves.Inc()
	reply(w, http.StatusOK, resultsReply{OK: true, EntryID: place.ID})
	return nil
}
