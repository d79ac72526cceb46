package poolkey

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The API server takes any text for an owner's kind and name, and a group's name is a label of its metrics.
func TestAGroupsNameHasNoControlCharacters(t *testing.T) {
	for kind, want := range map[string]string{"StatefulSet": "a [2J b", "J\x00ob": "j ob:a [2J b"} {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{OwnerReferences: []metav1.OwnerReference{
			{APIVersion: "apps/v1", Kind: kind, Name: "a\x1b[2J\rb", Controller: new(true)},
		}}}
		assert.Equal(t, want, GroupOf(pod).Name)
	}
}
