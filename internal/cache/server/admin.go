package server

import (
	"context"
	"net/http"
	"strings"

	"github.com/paddock/paddock/internal/cache/entries"
	"github.com/paddock/paddock/internal/cache/token"
)

// Admin lists and deletes entries for anyone who can reach it, so it must listen on loopback alone. A repository that
// is named by its bare id is one of the given issuer's.
func (s *Server) Admin(issuer string) http.Handler {
	type action func(ctx context.Context, repository, keyPrefix string) ([]entries.Summary, error)
	inRepository := func(act action) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			repository := r.PathValue("repository")
			if !strings.Contains(repository, "@") {
				repository = token.Repository(repository, issuer)
			}
			summaries, err := act(r.Context(), repository, r.URL.Query().Get("key"))
			answerAdmin(w, summaries, err)
		}
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /repositories", func(w http.ResponseWriter, r *http.Request) {
		repositories, err := s.store.Repositories(r.Context())
		answerAdmin(w, repositories, err)
	})
	mux.Handle("GET /repositories/{repository}", inRepository(s.store.List))
	mux.Handle("DELETE /repositories/{repository}", inRepository(s.store.Delete))
	return mux
}

func answerAdmin[T any](w http.ResponseWriter, value T, err error) {
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	reply(w, http.StatusOK, value)
}
