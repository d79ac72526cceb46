package scenarios

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
)

const (
	runnerKind     = v1alpha1.KindRunner
	autoscalerKind = v1alpha1.KindAutoscaler
)

// apiVersions are those of the kinds outside the core group.
var apiVersions = map[string]string{
	runnerSet: legacyAPI, deployment: legacyAPI, replicaSet: legacyAPI, runnerKind: legacyAPI, autoscalerKind: legacyAPI,
	autoscalingSet: arcAPI, statefulSet: "apps/v1", "Deployment": "apps/v1", "Job": "batch/v1",
	"Role": "rbac.authorization.k8s.io/v1", "RoleBinding": "rbac.authorization.k8s.io/v1",
}

// raw stands for one of the team's objects.
func (tm *team) raw(kind, name string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetAPIVersion(cmp.Or(apiVersions[kind], "v1"))
	object.SetKind(kind)
	object.SetNamespace(tm.namespace)
	object.SetName(name)
	return object
}

func (tm *team) tryPatch(kind, name, patch string) error {
	return tm.Client.Patch(tm.ctx, tm.raw(kind, name), client.RawPatch(types.MergePatchType, []byte(patch)))
}

// patch takes a merge patch.
func (tm *team) patch(kind, name, patch string) {
	tm.Helper()
	require.NoError(tm, tm.tryPatch(kind, name, patch))
}

// tryAnnotate removes the annotation if the value is empty.
func (tm *team) tryAnnotate(kind, name, key, value string) error {
	return tm.tryPatch(kind, name, fmt.Sprintf(`{"metadata": {"annotations": {%q: %s}}}`, key,
		strings.Replace(toJSON(value), `""`, "null", 1)))
}

func (tm *team) annotate(kind, name, key, value string) {
	tm.Helper()
	require.NoError(tm, tm.tryAnnotate(kind, name, key, value))
}

// remove does not wait.
func (tm *team) remove(kind, name string) {
	tm.Helper()
	require.NoError(tm, tm.Client.Delete(tm.ctx, tm.raw(kind, name)))
}

func (tm *team) untilGone(kind, name string) {
	tm.Helper()
	tm.untilTrue(kind+" "+name+" is gone", func() bool {
		return apierrors.IsNotFound(tm.Client.Get(tm.ctx, tm.key(name), tm.raw(kind, name)))
	})
}

// all are the team's objects of those kinds.
func (tm *team) all(kinds ...string) (objects []unstructured.Unstructured) {
	tm.Helper()
	for _, kind := range kinds {
		list := &unstructured.UnstructuredList{Object: tm.raw(kind, "").Object}
		tm.list(list)
		objects = append(objects, list.Items...)
	}
	return objects
}

// names has one such as Pod/ci-0 for each of those objects.
func (tm *team) names(kinds ...string) (names []string) {
	tm.Helper()
	for _, object := range tm.all(kinds...) {
		names = append(names, object.GetKind()+"/"+object.GetName())
	}
	return names
}

func (tm *team) cordon(node string) {
	tm.changeNode(node, func(node *corev1.Node) { node.Spec.Unschedulable = true })
}

func (tm *team) uncordon(node string) {
	tm.changeNode(node, func(node *corev1.Node) { node.Spec.Unschedulable = false })
}
