package pool

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github/scaleset"
	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/reconcile/pool/decide"
	"github.com/paddock/paddock/reconcile/pool/token"
)

func configWith(registration v1alpha1.Registration) *decide.Config {
	return &decide.Config{RunnerConfig: &v1alpha1.RunnerConfig{Organization: "acme", Registration: registration}}
}

func TestOnlyConfigsThatUseATokenNeedOne(t *testing.T) {
	byDefault := configWith("")
	configs := []*decide.Config{configWith(v1alpha1.RegistrationJIT), byDefault, configWith(v1alpha1.RegistrationScaleSet)}
	assert.Equal(t, []*v1alpha1.RunnerConfig{byDefault.RunnerConfig}, needTokens(configs))
}

func TestEachRegistrarTellsAStepItsFacts(t *testing.T) {
	issuedAt := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for _, c := range []struct {
		registration       v1alpha1.Registration
		ownerKind          string
		hasNotices, lapses bool
		problem            string
	}{
		{v1alpha1.RegistrationToken, v1alpha1.KindRunnerSet, false, false, "asking GitHub for a registration token"},
		{v1alpha1.RegistrationJIT, v1alpha1.KindRunnerSet, false, true, "reading the GitHub credential"},
		{v1alpha1.RegistrationScaleSet, v1alpha1.KindRunnerSet, true, true, "asking GitHub for the scale set"},
		{v1alpha1.RegistrationScaleSet, v1alpha1.KindStatefulSet, true, true, v1alpha1.NeedsPool},
	} {
		p := &pass{
			engine: &Engine{Tokens: &token.Keeper{}, Sets: &scaleset.Keeper{}}, spec: Spec{Owner: &corev1.Pod{}},
			memory: &memory{owner: metav1.OwnerReference{Kind: c.ownerKind}},
		}
		config := configWith(c.registration)
		pods := []decide.Pod{{Config: config, Object: &corev1.Pod{}}}
		metav1.SetMetaDataAnnotation(&pods[0].Object.ObjectMeta, v1alpha1.AnnotationJITIssuedAt, issuedAt.Format(time.RFC3339))
		p.registrar(config).prepare(config, pods)
		assert.False(t, config.CanRegister, c)
		assert.Contains(t, config.RegisterProblem.Message, c.problem)
		assert.Equal(t, c.hasNotices, config.HasNotices, c)
		assert.Equal(t, c.lapses, config.Issues == "JIT config" && config.IssuedLife == runnerpod.JITLife && pods[0].IssuedAt.Equal(issuedAt), c)
	}
}
