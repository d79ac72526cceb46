package server

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr/testr"
	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paddock/paddock/internal/cache/entries"
	"github.com/paddock/paddock/internal/cache/storage"
	"github.com/paddock/paddock/internal/cache/token"
)

const (
	onTrunk  = `[{"Scope":"refs/heads/main","Permission":3}]`
	onPull   = `[{"Scope":"refs/heads/main","Permission":1},{"Scope":"refs/pull/7/merge","Permission":3}]`
	readOnly = `[{"Scope":"refs/heads/main","Permission":1}]`
)

// issuers are two GitHubs, each with a key of its own.
type issuers struct {
	urls     []string
	keys     []*ecdsa.PrivateKey
	verifier *token.Verifier
}

func newIssuers(t *testing.T) (i issuers) {
	for range 2 {
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		require.NoError(t, err)
		point, err := key.PublicKey.Bytes()
		require.NoError(t, err)
		github := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			encode := base64.RawURLEncoding.EncodeToString
			fmt.Fprintf(w, `{"keys": [{"kty": "EC", "crv": "P-256", "kid": "1", "x": %q, "y": %q}]}`, encode(point[1:33]), encode(point[33:]))
		}))
		t.Cleanup(github.Close)
		i.urls, i.keys = append(i.urls, github.URL), append(i.keys, key)
	}
	var err error
	i.verifier, err = token.NewVerifier(t.Context(), i.urls, func(err error) { t.Error(err) })
	require.NoError(t, err)
	return i
}

// token leaves out the claims that are changed to nil.
func (i issuers) token(issuer int, scopes string, changes jwt.MapClaims) string {
	claims := jwt.MapClaims{"iss": i.urls[issuer], "exp": time.Now().Add(6 * time.Hour).Unix(), "repository_id": "1", "ac": scopes}
	maps.Copy(claims, changes)
	maps.DeleteFunc(claims, func(_ string, value any) bool { return value == nil })
	unsigned := jwt.NewWithClaims(jwt.SigningMethodES256, claims)
	unsigned.Header["kid"] = "1"
	signed, _ := unsigned.SignedString(i.keys[issuer])
	return signed
}

type caller struct {
	*testing.T
	*Server
	handler http.Handler
}

func (i issuers) serve(t *testing.T) caller {
	volume, err := storage.Open("file://" + t.TempDir())
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, volume.Close()) })
	s := New(entries.New(volume, entries.Quota{Space: 1 << 20, Repository: 1 << 10}), i.verifier, testr.New(t))
	return caller{t, s, s.Handler()}
}

func (c caller) do(method, target, token, body string, header ...string) *httptest.ResponseRecorder {
	request, response := httptest.NewRequest(method, target, strings.NewReader(body)), httptest.NewRecorder()
	request.Header.Set("Authorization", "Bearer "+token)
	if len(header) > 0 {
		request.Header.Set(header[0], header[1])
	}
	c.handler.ServeHTTP(response, request)
	return response
}

func (c caller) ask(call, token, key string) (answer resultsReply) {
	c.Helper()
	response := c.do(http.MethodPost, "/twirp/github.actions.results.api.v1.CacheService/"+call, token, `{"version": "v", "size_bytes": "5", "key": "`+key+`"}`)
	require.NoError(c, json.Unmarshal(response.Body.Bytes(), &answer))
	return answer
}

func (c caller) save(token, key, content string) (uploadURL string) {
	c.Helper()
	uploadURL = c.ask("CreateCacheEntry", token, key).UploadURL
	require.Equal(c, http.StatusCreated, c.do(http.MethodPut, uploadURL, "", content).Code)
	require.True(c, c.ask("FinalizeCacheEntryUpload", token, key).OK)
	return uploadURL
}

func (c caller) link(token, key string) string {
	return c.ask("GetCacheEntryDownloadURL", token, key).DownloadURL
}

func TestOnlyAJobsOwnTokenIsAccepted(t *testing.T) {
	i := newIssuers(t)
	c := i.serve(t)
	assert.Equal(t, http.StatusOK, c.do(http.MethodGet, "/usable", i.token(0, onTrunk, jwt.MapClaims{"repository_id": 1}), "").Code)
	unsigned, _ := jwt.NewWithClaims(jwt.SigningMethodNone, jwt.MapClaims{"iss": i.urls[0]}).SignedString(jwt.UnsafeAllowNoneSignatureType)
	for name, bad := range map[string]string{
		"none": "", "text": "secret.secret.secret", "unsigned": unsigned,
		"expired":              i.token(0, onTrunk, jwt.MapClaims{"exp": time.Now().Add(-time.Hour).Unix()}),
		"endless":              i.token(0, onTrunk, jwt.MapClaims{"exp": nil}),
		"another issuer's key": i.token(1, onTrunk, jwt.MapClaims{"iss": i.urls[0]}),
		"an unknown issuer":    i.token(0, onTrunk, jwt.MapClaims{"iss": "https://stranger.test"}),
		"an OIDC token":        i.token(0, onTrunk, jwt.MapClaims{"ac": nil}),
		"no repository":        i.token(0, onTrunk, jwt.MapClaims{"repository_id": nil}),
		"a path":               i.token(0, onTrunk, jwt.MapClaims{"repository_id": "../2"}),
	} {
		response := c.do(http.MethodGet, "/usable", bad, "")
		assert.Equal(t, http.StatusUnauthorized, response.Code, name)
		assert.NotRegexp(t, `secret|eyJ|stranger|\.\./`, response.Body.String(), name)
	}
}

func TestAServerIsReadyOnlyOnceItHasKeys(t *testing.T) {
	i := newIssuers(t)
	var isUp atomic.Bool
	late := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if isUp.Load() {
			http.Redirect(w, r, i.urls[0], http.StatusFound)
		}
	}))
	defer late.Close()
	for _, comesUp := range []bool{false, true} {
		var err error
		i.verifier, err = token.NewVerifier(t.Context(), []string{late.URL}, func(error) {})
		require.NoError(t, err)
		isUp.Store(comesUp)
		c := i.serve(t)
		assert.Equal(t, http.StatusServiceUnavailable, c.do(http.MethodGet, "/healthz", "", "").Code)
		assert.Equal(t, comesUp, c.do(http.MethodGet, "/healthz", "", "").Code == http.StatusOK)
	}
}

func TestAJobReadsAndWritesOnlyItsScopes(t *testing.T) {
	i := newIssuers(t)
	c, trunk, pull := i.serve(t), i.token(0, onTrunk, nil), i.token(0, onPull, nil)
	c.save(trunk, "key", "trunk")
	assert.Equal(t, "trunk", c.do(http.MethodGet, c.link(pull, "key"), "", "").Body.String())
	c.save(pull, "key", "pull.")
	assert.Equal(t, "pull.", c.do(http.MethodGet, c.link(pull, "key"), "", "").Body.String())
	assert.Equal(t, "trunk", c.do(http.MethodGet, c.link(trunk, "key"), "", "").Body.String())
	assert.Empty(t, c.link(i.token(0, onTrunk, jwt.MapClaims{"repository_id": "2"}), "key"))
	assert.Empty(t, c.link(i.token(1, onTrunk, nil), "key"), "the same id at another GitHub")
	assert.Contains(t, c.ask("CreateCacheEntry", i.token(0, readOnly, nil), "new").Message, "cache write denied:")

	var reserved olderReply
	require.NoError(t, json.Unmarshal(c.do(http.MethodPost, "/_apis/artifactcache/caches", trunk, `{"key": "new", "version": "v"}`).Body.Bytes(), &reserved))
	upload := fmt.Sprint("/_apis/artifactcache/caches/", reserved.ID)
	for token, status := range map[string]int{pull: http.StatusForbidden, i.token(1, onTrunk, nil): http.StatusNotFound, trunk: http.StatusNoContent} {
		assert.Equal(t, status, c.do(http.MethodPatch, upload, token, "chunk", "Content-Range", "bytes 0-4/*").Code)
	}
	assert.False(t, c.ask("FinalizeCacheEntryUpload", pull, "new").OK)
	assert.Equal(t, http.StatusForbidden, c.do(http.MethodPost, upload, pull, `{"size": 5}`).Code)
	assert.Equal(t, http.StatusNoContent, c.do(http.MethodPost, upload, trunk, `{"size": 5}`).Code)
}

func TestALinkIsGoodForOneThingAndExpires(t *testing.T) {
	i := newIssuers(t)
	synctest.Test(t, func(t *testing.T) {
		c, job := i.serve(t), i.token(0, onTrunk, nil)
		used := c.save(job, "a", "first")
		c.save(job, "b", "other")
		a, b, open := c.link(job, "a"), c.link(job, "b"), c.ask("CreateCacheEntry", job, "c").UploadURL
		pathOf := func(link string) string { return link[:strings.Index(link, "?")] }
		status := func(method, link string) int { return c.do(method, link, "", "later").Code }
		assert.Equal(t, http.StatusForbidden, status(http.MethodGet, strings.Replace(a, pathOf(a), pathOf(b), 1)))
		assert.Equal(t, http.StatusForbidden, status(http.MethodGet, strings.Replace(a, "expires=", "expires=1", 1)))
		assert.Equal(t, http.StatusForbidden, status(http.MethodGet, used))
		assert.Equal(t, http.StatusForbidden, status(http.MethodPut, strings.Replace(used, pathOf(used), pathOf(open), 1)))
		assert.Equal(t, http.StatusNotFound, status(http.MethodPut, used))
		assert.Equal(t, http.StatusOK, status(http.MethodGet, a))
		time.Sleep(downloadLife + time.Second)
		assert.Equal(t, http.StatusForbidden, status(http.MethodGet, a))
		assert.Equal(t, http.StatusCreated, status(http.MethodPut, open))
		time.Sleep(entries.UploadLife)
		assert.Equal(t, http.StatusForbidden, status(http.MethodPut, open))
	})
}

func TestRanges(t *testing.T) {
	i := newIssuers(t)
	c, job := i.serve(t), i.token(0, onTrunk, nil)
	c.save(job, "key", "01234")
	for wanted, want := range map[string]string{"bytes=1-2": "206 12", "bytes=3-": "206 34", "bytes=3-99": "206 34", "bytes=5-": "416 ", "bytes=-2": "200 01234"} {
		for _, header := range []string{"Range", "X-Ms-Range"} {
			response := c.do(http.MethodGet, c.link(job, "key"), "", "", header, wanted)
			assert.Equal(t, want, fmt.Sprint(response.Code, " ", response.Body), wanted)
		}
	}
}

func TestOneRepositoryCannotCrowdOutAnother(t *testing.T) {
	i := newIssuers(t)
	synctest.Test(t, func(t *testing.T) {
		c, greedy, other := i.serve(t), i.token(0, onTrunk, nil), i.token(0, onTrunk, jwt.MapClaims{"repository_id": "2"})
		c.save(greedy, "key", "12345")
		link, name := c.link(greedy, "key"), token.Repository("1", i.urls[0])
		assert.Equal(t, http.StatusRequestEntityTooLarge, c.do(http.MethodPut, c.ask("CreateCacheEntry", greedy, "big").UploadURL, "", strings.Repeat("x", 1025)).Code)
		assert.Equal(t, http.StatusBadRequest, c.do(http.MethodPost, "/_apis/artifactcache/caches", greedy, strings.Repeat(" ", maxCall)+`{"key": "k", "version": "v"}`).Code)
		for c.limits.allowCall(name) {
			_, _ = c.limits.beginTransfer(name)
		}
		assert.Equal(t, http.StatusTooManyRequests, c.do(http.MethodGet, "/usable", greedy, "").Code)
		assert.Equal(t, http.StatusTooManyRequests, c.do(http.MethodGet, link, "", "").Code)
		c.save(other, "key", "12345")
	})
}
