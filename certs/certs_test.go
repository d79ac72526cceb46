package certs

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/util/cert"
)

func TestSourceStartsEmptyAndSurvivesAHalfWrittenRenewal(t *testing.T) {
	source := &Source{Dir: t.TempDir(), Explain: func(context.Context) string { return "the issuer is asleep" }}
	write := func(name string, data []byte) {
		require.NoError(t, os.WriteFile(filepath.Join(source.Dir, name), data, 0o600))
		source.Load(t.Context())
	}
	served := func() string {
		require.NoError(t, source.Check(nil))
		certificate, err := source.GetCertificate(nil)
		require.NoError(t, err)
		return certificate.Leaf.DNSNames[0]
	}
	source.Load(t.Context())
	require.ErrorContains(t, source.Check(nil), "the issuer is asleep")

	for i, host := range []string{"first", "second"} {
		chain, key, err := cert.GenerateSelfSignedCertKey(host, nil, nil)
		require.NoError(t, err)
		if write("tls.crt", chain); i > 0 {
			assert.Equal(t, "first", served())
		}
		write("tls.key", key)
		assert.Equal(t, host, served())
	}
}
