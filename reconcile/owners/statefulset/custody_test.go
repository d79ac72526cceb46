package statefulset

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/paddock/paddock/api/v1alpha1"
)

func TestWhoOwnsAClaim(t *testing.T) {
	kinds := map[string]string{"runnerset": "RunnerSet", "set": "StatefulSet", "former": "StatefulSet", "pod": "Pod", "backup": "Backup"}
	templates := []corev1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Name: "cache"}}}
	for about, c := range map[string]struct{ claim, heir, before, after string }{
		"the set is to be replaced":         {"cache-ci-0", "runnerset", "set", "set runnerset"},
		"that step again":                   {"cache-ci-0", "runnerset", "set runnerset", "set runnerset"},
		"the new set has come":              {"cache-ci-0", "set", "runnerset", "set"},
		"before the old one is struck off":  {"cache-ci-0", "set", "former runnerset", "set"},
		"the edit is taken back":            {"cache-ci-0", "set", "set runnerset", "set"},
		"its template has been removed":     {"old-ci-0", "runnerset", "set", "set runnerset"},
		"claims are to be kept after all":   {"cache-ci-0", "", "former runnerset backup", "backup"},
		"or deleted, though it has no pod":  {"cache-ci-7", "set", "", "set"},
		"whenScaled is about to delete it":  {"cache-ci-7", "set", "runnerset pod", "pod"},
		"someone else's":                    {"cache-ci-0", "set", "backup", "backup"},
		"an earlier RunnerSet has left it":  {"old-ci-0", "set", "", ""},
		"a user has tied it to a RunnerSet": {"shared", "", "runnerset", "runnerset"},
	} {
		claim := &metav1.ObjectMeta{Name: c.claim, Labels: map[string]string{v1alpha1.LabelRunnerSet: "ci"}}
		for uid := range strings.FieldsSeq(c.before) {
			claim.OwnerReferences = append(claim.OwnerReferences, metav1.OwnerReference{Kind: kinds[uid], Name: "ci", UID: types.UID(uid)})
		}
		var after []string
		for _, owner := range (custody{name: "ci", runnerSet: "runnerset", set: "set", heir: types.UID(c.heir)}).owners(claim, templates) {
			assert.Equal(t, kinds[string(owner.UID)], owner.Kind, about)
			after = append(after, string(owner.UID))
		}
		assert.Equal(t, c.after, strings.Join(after, " "), about)
	}
}
