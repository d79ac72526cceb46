package runnerpod_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/base/golden"
	"github.com/paddock/paddock/internal/pods/runnerpod"
)

type storedMark struct {
	Cluster types.UID `json:"cluster"`
	OptIn   string    `json:"optIn"`
	Mark    string    `json:"mark"`
}

// If this fails, an upgrade would disown every pod, runner and ConfigMap.
func TestMarksAreThoseOfTheRelease(t *testing.T) {
	for _, stored := range golden.Read[storedMark](t, "marks.v1.yaml") {
		assert.Equal(t, stored.Mark, runnerpod.NewInstallation(stored.Cluster, stored.OptIn).Mark, stored)
	}
}

type namedRunner struct {
	Mark   string    `json:"mark"`
	Pod    string    `json:"pod"`
	UID    types.UID `json:"uid"`
	Runner string    `json:"runner"`
}

// If this fails, an upgrade would no longer find its busy runners at GitHub.
func TestRunnerNamesAreThoseOfTheRelease(t *testing.T) {
	for _, named := range golden.Read[namedRunner](t, "runner-names.v1.yaml") {
		installation := runnerpod.Installation{Mark: named.Mark}
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: named.Pod, UID: named.UID}}
		assert.Equal(t, named.Runner, installation.RunnerName(pod))
		assert.True(t, installation.Named(named.Runner), "the sweeper knows %s", named.Runner)
	}
}

type namedSecret struct {
	Mark   string                `json:"mark"`
	Config v1alpha1.RunnerConfig `json:"config"`
	Secret string                `json:"secret"`
}

// If this fails, the pods that wait during an upgrade would name a Secret that nobody keeps.
func TestTokenSecretNamesAreThoseOfTheRelease(t *testing.T) {
	for _, named := range golden.Read[namedSecret](t, "secret-names.v1.yaml") {
		installation := runnerpod.Installation{Mark: named.Mark}
		assert.Equal(t, named.Secret, installation.TokenSecretName(&named.Config), named.Config.Annotation())
	}
}
