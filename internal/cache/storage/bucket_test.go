package storage

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestABucketUsesOnlyACredentialThatWasNamed(t *testing.T) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	// It stands for the bucket, which answers with the request's signature, and for a cloud's identity agent.
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/identity" {
			fmt.Fprint(w, `{"AccessKeyId": "workload", "SecretAccessKey": "s", "Expiration": "2999-01-01T00:00:00Z"}`)
			return
		}
		w.Header().Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat))
		fmt.Fprint(w, r.Header.Get("Authorization"))
	}))
	defer service.Close()
	t.Setenv(envEndpoint, service.URL)
	t.Setenv(envRegion, "here")
	signature := func() string {
		bucket, err := Open("s3://cache")
		require.NoError(t, err)
		answer, err := bucket.Read(t.Context(), "record")
		require.NoError(t, err)
		return string(answer)
	}

	t.Setenv("AWS_ACCESS_KEY_ID", "own")
	_, err := Open("s3://cache")
	require.ErrorContains(t, err, "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	t.Setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", service.URL+"/identity")
	assert.Contains(t, signature(), "Credential=workload/")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "s")
	assert.Contains(t, signature(), "Credential=own/")
}
