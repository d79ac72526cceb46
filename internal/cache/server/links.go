package server

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/paddock/paddock/internal/cache/entries"
)

const (
	blobsPath = "/blobs/"
	// downloadLife is how long a download may wait to begin. BuildKit asks again for an address that has expired.
	downloadLife = 10 * time.Minute
	// headerRelay has the address of the relay that a step runs for BuildKit, which must get its blobs there too.
	headerRelay = "Paddock-Relay"
)

func uploadLink(r *http.Request, upload *entries.Upload) string {
	return link(r, http.MethodPut, upload.Place, upload.Secret, upload.Expires())
}

func downloadLink(r *http.Request, entry *entries.Entry) string {
	return link(r, http.MethodGet, entry.Place, entry.Secret, time.Now().Add(downloadLife))
}

// link leads back the way that the request came. The caller chooses the host, and is the only one to see the link.
func link(r *http.Request, method string, place entries.Place, secret string, expires time.Time) string {
	until := strconv.FormatInt(expires.Unix(), 10)
	address := url.URL{
		Scheme: "http", Host: r.Host, Path: blobsPath + place.String(),
		RawQuery: url.Values{"expires": {until}, "sig": {sign(method, secret, until)}}.Encode(),
	}
	if relay := r.Header.Get(headerRelay); relay != "" {
		address.Host = relay
	} else if r.TLS != nil {
		address.Scheme = "https"
	}
	return address.String()
}

func sign(method, secret, until string) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(method + " " + until))
	return hex.EncodeToString(mac.Sum(nil))
}

// linkedPlace is where a request's link leads, unless it has expired. Its signature is yet to be checked.
func linkedPlace(r *http.Request) (entries.Place, error) {
	until, _ := strconv.ParseInt(r.URL.Query().Get("expires"), 10, 64)
	place, ok := entries.ParsePlace(r.PathValue("place"))
	if !ok || time.Now().Unix() > until {
		return place, errLink
	}
	return place, nil
}

func isSigned(r *http.Request, method, secret string) bool {
	query := r.URL.Query()
	return hmac.Equal([]byte(query.Get("sig")), []byte(sign(method, secret, query.Get("expires"))))
}
