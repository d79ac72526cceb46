package condition

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/paddock/paddock/api/v1alpha1"
)

func TestEachStateReplacesTheConditionsOfTheLast(t *testing.T) {
	var conditions []metav1.Condition
	for _, step := range []struct {
		reason v1alpha1.Reason
		want   string
	}{
		{v1alpha1.ReasonStarting, "Ready=False Reconciling=True"},
		{v1alpha1.ReasonCrashLoop, "Ready=False Stalled=True"},
		{v1alpha1.ReasonRunnersOnline, "Ready=True"},
		{v1alpha1.ReasonQuotaExceeded, "Ready=False Reconciling=True"},
		{v1alpha1.ReasonSuspended, "Ready=True"},
		{v1alpha1.ReasonScopeShared, "Ready=False Stalled=True"},
		{v1alpha1.ReasonScaled, "Ready=True"},
	} {
		state := New(step.reason, "because of %d", 1)
		Set(&conditions, 7, state)
		var got []string
		for _, c := range conditions {
			got = append(got, c.Type+"="+string(c.Status))
		}
		assert.Equal(t, step.want, strings.Join(got, " "), step.reason)
		assert.Equal(t, state, Get(conditions, 7))
		assert.False(t, Get(conditions, 8).IsSet(), "it says nothing of a later generation")
	}
}

func TestInstallationsDoNotTakeTurnsInANamespaceThatNoneServes(t *testing.T) {
	var conditions []metav1.Condition
	Set(&conditions, 1, New(v1alpha1.ReasonNotOptedIn, "first"))
	Set(&conditions, 1, New(v1alpha1.ReasonNotOptedIn, "second"))
	assert.Equal(t, "first", Get(conditions, 1).Message)
	Set(&conditions, 2, New(v1alpha1.ReasonNotOptedIn, "second"))
	assert.Equal(t, "second", Get(conditions, 2).Message)
}

func TestALongMessageIsCutBetweenCharacters(t *testing.T) {
	var conditions []metav1.Condition
	Set(&conditions, 1, New(v1alpha1.ReasonCrashLoop, "%s", strings.Repeat("é", 5000)))
	assert.Equal(t, strings.Repeat("é", 4096), Get(conditions, 1).Message)
}

func TestOnlyErrorsMakeASpecInvalid(t *testing.T) {
	errs := field.ErrorList{field.Required(field.NewPath("spec"), "write one")}
	assert.False(t, FromFindings(v1alpha1.Findings{Denials: errs, Warnings: []string{"unwise"}}).IsSet())
	assert.Equal(t, New(v1alpha1.ReasonInvalidSpec, "spec: Required value: write one"), FromFindings(v1alpha1.Findings{Errors: errs}))
	assert.Equal(t, v1alpha1.ReasonUnreadable, FromFindings(v1alpha1.Findings{Errors: errs, Unreadable: true}).Reason)
}
