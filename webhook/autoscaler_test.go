package webhook

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/yaml"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/policy"
)

func TestWhicheverComesSecondOfAnAutoscalerAndASelfScalingPoolIsRefused(t *testing.T) {
	kinds := runtime.NewScheme()
	require.NoError(t, v1alpha1.AddToScheme(kinds))
	named := func(kind, spec string) client.Object {
		object := NewObject(kind)
		require.NoError(t, yaml.Unmarshal([]byte("{metadata: {namespace: team, name: ci}, spec: "+spec+"}"), object))
		return object
	}
	refusedFields := func(object client.Object, present ...client.Object) (fields []string) {
		var findings v1alpha1.Findings
		cluster, team := fake.NewClientBuilder().WithScheme(kinds).WithObjects(present...).Build(), policy.Namespace{}
		team.Namespace = "team"
		admissionOver(cluster, cluster).checkScaling(t.Context(), team, object, &findings)
		for _, refusal := range findings.Errors {
			fields = append(fields, refusal.Field)
		}
		return fields
	}
	for _, c := range []struct {
		kind, spec           string
		ofPool, ofAutoscaler []string
	}{
		{"RunnerSet", "{organization: acme, autoscaling: {maxReplicas: 2}}", []string{"spec.autoscaling"}, []string{"spec.scaleTargetRef"}},
		{"RunnerSet", "{organization: acme, sizes: [small]}", []string{"spec.sizes"}, []string{"spec.scaleTargetRef"}},
		{"RunnerSet", "{organization: acme}", nil, nil},
		{"RunnerDeployment", "{template: {spec: {organization: acme}}}", nil, nil},
	} {
		pool := named(c.kind, c.spec)
		autoscaler := named(v1alpha1.KindAutoscaler, "{maxReplicas: 2, scaleTargetRef: {kind: "+c.kind+", name: ci}}")
		assert.Empty(t, refusedFields(pool), c.spec)
		assert.Empty(t, refusedFields(autoscaler), c.spec)
		assert.Equal(t, c.ofPool, refusedFields(pool, autoscaler), c.spec)
		assert.Equal(t, c.ofAutoscaler, refusedFields(autoscaler, pool), c.spec)
	}
}
