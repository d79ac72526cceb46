package githubsim

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

// Issuer signs the runtime tokens of jobs. Their format is undocumented: this is what BuildKit's client and GitHub's
// artifact client read of it, and the claim by which other cache servers tell repositories apart.
type Issuer struct{ URL string }

// issuerPath is where an Enterprise Server has its issuer.
const issuerPath = "/_services/token"

var issuerKey = sync.OnceValue(func() *rsa.PrivateKey {
	key, _ := rsa.GenerateKey(rand.Reader, 2048) // It fails only for a bad size.
	return key
})

// ServeHTTP answers any path with the keys, which belong at /.well-known/jwks.
func (Issuer) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	fmt.Fprintf(w, `{"keys": [{"kty": "RSA", "kid": "1", "alg": "RS256", "use": "sig", "e": "AQAB", "n": %q}]}`,
		base64.RawURLEncoding.EncodeToString(issuerKey().N.Bytes()))
}

// Token is that of a job which may read and write the first ref, and read the others.
func (i Issuer) Token(repositoryID int, refs ...string) string {
	type scope struct {
		Scope      string
		Permission int
	}
	scopes := []scope{{refs[0], 3}}
	for _, ref := range refs[1:] {
		scopes = append(scopes, scope{ref, 1})
	}
	text, _ := json.Marshal(scopes)
	token := jwt.NewWithClaims(jwt.SigningMethodRS256, jwt.MapClaims{
		"iss": i.URL, "nbf": time.Now().Add(-time.Minute).Unix(), "exp": time.Now().Add(6 * time.Hour).Unix(),
		"repository_id": fmt.Sprint(repositoryID), "ac": string(text), "scp": "Actions.Results:run:job",
	})
	token.Header["kid"] = "1"
	signed, _ := token.SignedString(issuerKey()) // The key fits the method.
	return signed
}
