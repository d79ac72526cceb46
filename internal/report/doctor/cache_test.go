package doctor

import (
	"encoding/base64"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/util/cert"
)

func TestACacheThatNoJobCanUseIsNotCalledSound(t *testing.T) {
	newChain := func() string {
		chain, _, err := cert.GenerateSelfSignedCertKey("cache", nil, nil)
		require.NoError(t, err)
		return base64.StdEncoding.EncodeToString(chain)
	}
	chain := newChain()
	secretWith := func(ca string) string {
		return fmt.Sprintf("apiVersion: v1, kind: Secret, metadata: {namespace: home, name: tls}, data: {tls.crt: %q, ca.crt: %q}", chain, ca)
	}
	serverWith := func(ready int) string {
		return fmt.Sprintf("apiVersion: apps/v1, kind: Deployment, metadata: {namespace: home, name: paddock-cache}, status: {readyReplicas: %d}", ready)
	}
	on := webhooks(current + ", actions.summerwind.dev/cache-secret: home/tls")
	for about, c := range map[string]struct {
		objects []string
		says    string
	}{
		"no cache":        {[]string{webhooks(current)}, `^$`},
		"a sound one":     {[]string{on, secretWith(chain), serverWith(2)}, `^ok servers ready: 2, with a certificate until`},
		"no certificate":  {[]string{on, serverWith(1)}, `^FAIL Secret tls has no tls.crt .* kubectl -n home describe secret tls`},
		"another's CA":    {[]string{on, secretWith(newChain()), serverWith(1)}, `^FAIL Secret tls has no tls.crt that is valid`},
		"no Deployment":   {[]string{on, secretWith(chain)}, `^FAIL its Deployment is missing, so jobs use GitHub's cache`},
		"no ready server": {[]string{on, secretWith(chain), serverWith(0)}, `^FAIL no server is ready.* kubectl -n home describe pods`},
	} {
		cluster := clusterOf(t, append(c.objects, teamWith("team", "acme"))...)
		for _, results := range [][]Result{Examine(t.Context(), cluster, "team"), ExamineAll(t.Context(), cluster)} {
			var said string
			for _, r := range results {
				if r.Check == "cache" {
					said += fmt.Sprintln(r.Verdict, r.Detail, r.Fix)
				}
			}
			assert.Regexp(t, c.says, said, about)
		}
	}
}
