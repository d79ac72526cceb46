package token

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/github/credentials"
	"github.com/paddock/paddock/internal/github/registry"
	"github.com/paddock/paddock/internal/model/policy"
	"github.com/paddock/paddock/internal/model/poolkey"
	"github.com/paddock/paddock/internal/pods/namespaces"
)

// rig is a keeper with one pool, for acme/app, and the GitHub that it asks.
type rig struct {
	*testing.T
	keeper *Keeper
	config *v1alpha1.RunnerConfig

	hasMoved atomic.Bool
	// issued counts the tokens for other/app, which is where acme/app moves to.
	issued atomic.Int64
}

func withKeeper(t *testing.T, credential string, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, config: &v1alpha1.RunnerConfig{Repository: "acme/app"}}
		if credential != "" {
			r.config.GitHubAPICredentialsFrom = &v1alpha1.CredentialsFrom{SecretRef: v1alpha1.SecretReference{Name: credential}}
		}
		cluster := fake.NewClientBuilder().WithObjects(
			&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "team"}},
			&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "own"}, Data: map[string][]byte{"github_token": []byte("own")}},
		).Build()
		r.keeper = &Keeper{
			Client: cluster, Live: cluster, Policy: namespaces.Reader{Settings: policy.Settings{OptIn: "enabled"}}, MinLife: 30 * time.Minute,
			Credentials: &credentials.Store{
				Reader: cluster, Own: github.Credential{Token: "shared"}, Refresh: 30 * time.Second,
				Options: github.Options{Transport: r, ReadsPerHour: 3000},
			},
			NoteScope: func(context.Context, registry.Key) error { return nil },
			Notify:    func(poolkey.Group) {}, entries: map[types.NamespacedName]*entry{},
		}
		r.allow("acme/*")
		r.keeper.Need(poolkey.Group{Namespace: "team", Name: "ci"}, []*v1alpha1.RunnerConfig{r.config})
		test(r)
	})
}

func (r *rig) RoundTrip(request *http.Request) (*http.Response, error) {
	reply, path := httptest.NewRecorder(), request.URL.Path
	switch rest, isOld := strings.CutPrefix(path, "/repos/acme/app/"); {
	case isOld && r.hasMoved.Load():
		http.Redirect(reply, request, "https://api.github.com/repositories/7/"+rest, http.StatusTemporaryRedirect)
	case path == "/repositories/7":
		fmt.Fprint(reply, `{"full_name": "other/app"}`)
	default:
		if !isOld {
			r.issued.Add(1)
		}
		fmt.Fprintf(reply, `{"token": "t", "expires_at": %q}`, time.Now().Add(time.Hour).Format(time.RFC3339))
	}
	return reply.Result(), nil
}

func (r *rig) allow(scopes string) {
	require.NoError(r, r.keeper.Client.Update(r.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: "team", Labels: map[string]string{v1alpha1.LabelOptIn: "enabled"},
		Annotations: map[string]string{v1alpha1.AnnotationAllowedScopes: scopes},
	}}))
}

// settle reconciles as often as work in the background could wake the keeper. It reports whether pods would get a token.
func (r *rig) settle() (hasToken bool, reason v1alpha1.Reason, message string) {
	name := r.keeper.secretName("team", r.config)
	for range 6 {
		_, err := r.keeper.Reconcile(r.Context(), reconcile.Request{NamespacedName: name})
		require.NoError(r, err)
		synctest.Wait()
	}
	hasToken, problem := r.keeper.State("team", r.config)
	assert.Equal(r, hasToken, r.keeper.Client.Get(r.Context(), name, &corev1.Secret{}) == nil, "the Secret exists")
	return hasToken, problem.Reason, problem.Message
}

func (r *rig) assertHasToken() {
	r.Helper()
	hasToken, reason, _ := r.settle()
	assert.True(r, hasToken)
	assert.Empty(r, reason)
}

func (r *rig) assertDenied() {
	r.Helper()
	hasToken, reason, message := r.settle()
	assert.False(r, hasToken)
	assert.Equal(r, v1alpha1.ReasonRepositoryMoved, reason)
	assert.Regexp(r, `acme/app to other/app.*kubectl annotate.*acme/\*,other/app`, message)
}

func TestAMovedRepositoryGetsTokensOnlyWhileItsNewNameIsAllowed(t *testing.T) {
	withKeeper(t, "", func(r *rig) {
		r.assertHasToken()
		r.hasMoved.Store(true)
		time.Sleep(30 * time.Minute)
		r.assertDenied()
		assert.Zero(r, r.issued.Load())

		r.allow("acme/*, other/app")
		r.assertHasToken()
		r.allow("acme/*")
		r.assertDenied()
		r.allow("acme/*, other/app")
		r.assertHasToken()
		assert.EqualValues(r, 2, r.issued.Load())
	})
}

func TestATeamsOwnCredentialFollowsAnyMove(t *testing.T) {
	withKeeper(t, "own", func(r *rig) {
		r.hasMoved.Store(true)
		r.assertHasToken()
		assert.EqualValues(r, 1, r.issued.Load())
	})
}

type hangingReader struct{ client.Reader }

func (hangingReader) Get(ctx context.Context, _ client.ObjectKey, _ client.Object, _ ...client.GetOption) error {
	<-ctx.Done()
	return ctx.Err()
}

func TestACredentialThatIsSlowToReadHoldsNoWorker(t *testing.T) {
	withKeeper(t, "own", func(r *rig) {
		r.keeper.Credentials.Reader = hangingReader{}
		began := time.Now()
		_, reason, _ := r.settle()
		assert.Equal(r, v1alpha1.ReasonWaitingForToken, reason)
		assert.Zero(r, time.Since(began))

		time.Sleep(time.Minute)
		_, _, message := r.settle()
		assert.Contains(r, message, "read Secret team/own")
		time.Sleep(time.Minute) // The next read ends too.
	})
}
