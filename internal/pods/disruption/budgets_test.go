package disruption

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
)

func readyPod(uid types.UID) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{UID: uid},
		Status:     corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}},
	}
}

func allowingOne(name string) *policyv1.PodDisruptionBudget {
	return &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{}},
		Status:     policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: 1},
	}
}

func TestADisruptionCountsBeforeTheBudgetsStatusShowsIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budgets := &Budgets{Live: fake.NewClientBuilder().WithObjects(allowingOne("keep")).Build()}
		take := func(pod types.UID, goes bool) bool {
			settle, refusal := budgets.Take(t.Context(), readyPod(pod))
			if refusal == "" {
				settle(goes)
			}
			return refusal == ""
		}
		require.True(t, take("busy", false))
		require.True(t, take("first", true), "a pod that stays uses nothing up")
		assert.False(t, take("second", true))
		time.Sleep(statusLag + 1)
		assert.True(t, take("second", true))
	})
}

func TestTwoBudgetsForbidAnyEviction(t *testing.T) {
	budgets := &Budgets{Live: fake.NewClientBuilder().WithObjects(allowingOne("a"), allowingOne("b")).Build()}
	_, refusal := budgets.Take(t.Context(), readyPod("idle"))
	assert.Contains(t, refusal, "a and b")
}
