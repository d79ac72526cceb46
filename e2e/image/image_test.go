package image_test

import (
	"archive/tar"
	"crypto/x509"
	"io"
	"log"
	"net/http/httptest"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paddock/paddock/e2e/image"
)

func TestPushedImageServesEachArchitecture(t *testing.T) {
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	t.Cleanup(server.Close)
	reference, images := server.Listener.Addr().String()+"/paddock:v1", map[string]v1.Image{}
	for _, arch := range []string{"amd64", "arm64"} {
		var err error
		images[arch], err = image.Operator(arch, "v1", []byte("program for "+arch))
		require.NoError(t, err)
	}
	require.NoError(t, image.Push(t.Context(), reference, image.Index(images, "amd64", "arm64")))

	tag, err := name.NewTag(reference)
	require.NoError(t, err)
	pulled, err := remote.Image(tag, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: "arm64"}))
	require.NoError(t, err)
	config, err := pulled.ConfigFile()
	require.NoError(t, err)
	assert.Equal(t, "65532:65532", config.Config.User)

	files := map[string][]byte{}
	for reader := tar.NewReader(mutate.Extract(pulled)); ; {
		header, err := reader.Next()
		if err != nil {
			break
		}
		files[header.Name], _ = io.ReadAll(reader)
	}
	assert.Equal(t, "program for arm64", string(files["paddock"]))
	assert.True(t, x509.NewCertPool().AppendCertsFromPEM(files["etc/ssl/certs/ca-certificates.crt"]))
}
