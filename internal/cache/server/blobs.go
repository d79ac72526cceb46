package server

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/paddock/paddock/internal/cache/entries"
)

// putBlob takes a whole blob, a block or a block list, as Azure does.
func (s *Server) putBlob(w http.ResponseWriter, r *http.Request) error {
	place, err := linkedPlace(r)
	if err != nil {
		return err
	}
	upload, err := s.store.UploadAt(r.Context(), place)
	if err != nil {
		return err
	}
	if !isSigned(r, http.MethodPut, upload.Secret) {
		return errLink
	}
	part, err := partOf(r)
	if err == nil {
		err = s.receive(w, r, upload, part, r.ContentLength)
	}
	if err == nil {
		w.Header().Set("X-Ms-Request-Id", rand.Text()) // BuildKit's client panics without it.
		w.WriteHeader(http.StatusCreated)
	}
	return err
}

func partOf(r *http.Request) (entries.Part, error) {
	switch query := r.URL.Query(); query.Get("comp") {
	case "":
		return entries.At(0), nil
	case "block":
		return entries.Block(query.Get("blockid"))
	case "blocklist":
		return entries.BlockList, nil
	default:
		return "", fmt.Errorf("%w: comp must be block or blocklist", entries.ErrInvalid)
	}
}

func (s *Server) receive(
	w http.ResponseWriter, r *http.Request, upload *entries.Upload, part entries.Part, size int64,
) error {
	end, err := s.limits.beginTransfer(upload.Repository)
	if err != nil {
		return err
	}
	defer end()
	allowTime(w, size)
	if err := s.store.Put(r.Context(), upload, part, r.Body, size); err != nil {
		return err
	}
	s.metrics.received.Add(float64(size))
	return nil
}

func (s *Server) getBlob(w http.ResponseWriter, r *http.Request) error {
	place, err := linkedPlace(r)
	if err != nil {
		return err
	}
	download, err := s.store.DownloadAt(r.Context(), place)
	if err != nil {
		return err
	}
	if !isSigned(r, http.MethodGet, download.Secret) {
		return errLink
	}
	end, err := s.limits.beginTransfer(place.Repository)
	if err != nil {
		return err
	}
	defer end()
	offset, length := beginDownload(w, r, download.Size)
	if r.Method == http.MethodHead {
		return nil
	}
	allowTime(w, length)
	sent, err := download.CopyTo(r.Context(), w, offset, length)
	if s.metrics.sent.Add(float64(sent)); err != nil {
		s.log.Info("A download was cut short", "entry", place.String(), "cause", err.Error())
		panic(http.ErrAbortHandler) // The client must not take what it has got for the whole.
	}
	return nil
}

// beginDownload writes the head of the reply, and returns the stretch to send. http.ServeContent cannot do this, since
// it would hide the files from the kernel, and knows nothing of Azure's header.
func beginDownload(w http.ResponseWriter, r *http.Request, size int64) (offset, length int64) {
	status, length := http.StatusOK, size
	wanted, isRange := strings.CutPrefix(cmp.Or(r.Header.Get("X-Ms-Range"), r.Header.Get("Range")), "bytes=")
	from, to, _ := strings.Cut(wanted, "-")
	first, firstErr := strconv.ParseInt(from, 10, 64)
	last, lastErr := strconv.ParseInt(cmp.Or(to, strconv.FormatInt(size, 10)), 10, 64)
	switch {
	case !isRange || firstErr != nil || lastErr != nil: // A server may answer any range with the whole.
	case first >= size || last < first:
		status, length = http.StatusRequestedRangeNotSatisfiable, 0
		w.Header().Set("Content-Range", fmt.Sprintf("bytes */%d", size))
	default:
		status, offset, length = http.StatusPartialContent, first, min(last, size-1)-first+1
		w.Header().Set("Content-Range", fmt.Sprintf("bytes %d-%d/%d", offset, offset+length-1, size))
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Length", strconv.FormatInt(length, 10))
	w.Header().Set("Accept-Ranges", "bytes")
	w.WriteHeader(status)
	return offset, length
}
