package webhook

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/pods/kinds"
)

func TestTheAnnotationsForKilledJobsAreChecked(t *testing.T) {
	with := func(key, value string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Labels: map[string]string{v1alpha1.LabelRunner: "true"}, Annotations: map[string]string{key: value}}
	}
	const rerun, report = v1alpha1.AnnotationRerunKilledJobs, v1alpha1.AnnotationReportToGitHub
	for _, c := range []struct {
		object client.Object
		want   string
	}{
		{&corev1.Pod{ObjectMeta: with(rerun, "3")}, `^\{3 false\} \[\] \[\]$`},
		{&corev1.Pod{ObjectMeta: with(report, "true")}, `^\{0 true\} \[\] \[\]$`},
		{&corev1.Pod{ObjectMeta: with(rerun, "4")}, `^\{0 false\} .*from "0" to "3"`},
		{&corev1.Pod{ObjectMeta: with(rerun, "-1")}, `^\{0 false\} .*from "0" to "3"`},
		{&corev1.Pod{ObjectMeta: with(report, "yes")}, `^\{0 false\} .*"true" or "false"`},
		{&v1alpha1.RunnerSet{ObjectMeta: with(rerun, "1")}, `^\{0 false\} \[\] .*no effect; set spec`},
		{&v1alpha1.Runner{Spec: v1alpha1.RunnerSpec{FollowUp: v1alpha1.FollowUp{RerunKilledJobs: 2}}}, `^\{2 false\} \[\] \[\]$`},
		{&appsv1.StatefulSet{Spec: appsv1.StatefulSetSpec{Template: corev1.PodTemplateSpec{ObjectMeta: with(rerun, "1")}}}, `annotate the StatefulSet itself`},
	} {
		pool := kinds.Of(c.object)
		asks, _ := pool.FollowUp()
		findings := checkFollowUp(pool, v1alpha1.Findings{})
		assert.Regexp(t, c.want, fmt.Sprint(asks, findings.Errors, findings.Warnings))
	}
}
