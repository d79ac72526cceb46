package kinds

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/githubv1alpha1"
	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/poolkey"
	"github.com/paddock/paddock/internal/pods/podtemplate"
	"github.com/paddock/paddock/internal/pods/runnerpod"
)

var runnerSet = define(&v1alpha1.RunnerSet{}, &v1alpha1.RunnerSetList{}, Kind{
	Name: v1alpha1.KindRunnerSet, Version: v1alpha1.GroupVersion, HasTemplate: true, ConfigIn: InSpec,
	IsScaleTarget: true, HoldsScaleSet: true, ScalesItself: true, OffersSizes: true,
}, func(set *v1alpha1.RunnerSet) *Pool {
	return &Pool{
		Config: set.Config(), Desired: set.DesiredReplicas(), IsSuspended: set.Spec.Suspend,
		Status: &set.Status.PoolStatus, Conditions: set.Status.Conditions, Claims: set.Spec.VolumeClaimTemplates,
		Group: groupNamedAfter(set, v1alpha1.KindStatefulSet), Validate: set.Validate, spec: &set.Spec.Template.Spec,
		Autoscaler: AutoscalerIn(set), HasSizes: set.HasSizes(),
		FirstPod: func(d podtemplate.Defaults) *corev1.Pod {
			return podtemplate.StatefulSetPod(podtemplate.StatefulSet(set, d), 0)
		},
	}
})

var statefulSet = define(&appsv1.StatefulSet{}, &appsv1.StatefulSetList{}, Kind{
	Name: v1alpha1.KindStatefulSet, Version: appsv1.SchemeGroupVersion, HasTemplate: true, ConfigIn: InAnnotation,
}, func(set *appsv1.StatefulSet) *Pool {
	template := &set.Spec.Template
	if !v1alpha1.AsksToBeRunner(template.Labels) {
		return nil
	}
	return &Pool{
		Config: runnerpod.Config(template.Annotations), Desired: ptr.Deref(set.Spec.Replicas, 1), spec: &template.Spec,
		Claims: set.Spec.VolumeClaimTemplates, Group: groupNamedAfter(set, v1alpha1.KindStatefulSet),
		FirstPod: func(podtemplate.Defaults) *corev1.Pod { return podtemplate.StatefulSetPod(set, 0) },
		Validate: func(rules v1alpha1.Policy) v1alpha1.Findings { return v1alpha1.ValidateStatefulSet(set, rules) },
	}
})

var deployment = define(&v1alpha1.RunnerDeployment{}, &v1alpha1.RunnerDeploymentList{}, Kind{
	Name: v1alpha1.KindRunnerDeployment, Version: v1alpha1.GroupVersion, HasTemplate: true, ConfigIn: InPodSpec,
	IsScaleTarget: true, HoldsScaleSet: true, HasNoPass: true,
}, func(d *v1alpha1.RunnerDeployment) *Pool {
	current := func() *Pool { return replicaSet.adapt(podtemplate.DeploymentReplicaSet(d)) }
	return &Pool{
		Config: d.Spec.Template.Spec.OfPool(d.Name), Desired: ptr.Deref(d.Spec.Replicas, 1), Validate: d.Validate,
		IsSuspended: d.Spec.IsSuspended(), Status: &d.Status, Conditions: d.Status.Conditions,
		Flat: &d.Spec.Template.Spec, Group: func() poolkey.Group { return current().Group() },
		FirstPod: func(defaults podtemplate.Defaults) *corev1.Pod { return current().FirstPod(defaults) },
	}
})

var replicaSet = define(&v1alpha1.RunnerReplicaSet{}, &v1alpha1.RunnerReplicaSetList{}, Kind{
	Name: v1alpha1.KindRunnerReplicaSet, Version: v1alpha1.GroupVersion, HasTemplate: true, ConfigIn: InPodSpec,
}, func(set *v1alpha1.RunnerReplicaSet) *Pool {
	return &Pool{
		Config: &set.Spec.Template.Spec.RunnerConfig, Desired: ptr.Deref(set.Spec.Replicas, 1), Validate: set.Validate,
		IsSuspended: set.Spec.IsSuspended(), Status: &set.Status, Conditions: set.Status.Conditions,
		Flat: &set.Spec.Template.Spec, Group: groupNamedAfter(set, v1alpha1.KindRunnerReplicaSet),
		FirstPod: func(d podtemplate.Defaults) *corev1.Pod {
			return podtemplate.RunnerPod(podtemplate.ReplicaRunner(set, 0), d)
		},
	}
})

var runner = define(&v1alpha1.Runner{}, &v1alpha1.RunnerList{}, Kind{
	Name: v1alpha1.KindRunner, Version: v1alpha1.GroupVersion, ConfigIn: InPodSpec,
}, func(r *v1alpha1.Runner) *Pool {
	firstPod := func(d podtemplate.Defaults) *corev1.Pod { return podtemplate.RunnerPod(r, d) }
	return &Pool{
		Config: &r.Spec.RunnerConfig, Desired: 1, IsSuspended: r.Spec.Suspend, Conditions: r.Status.Conditions,
		Flat: &r.Spec, Validate: r.Validate, FirstPod: firstPod,
		Group: func() poolkey.Group { return poolkey.GroupOf(firstPod(podtemplate.Defaults{})) },
	}
})

var autoscalingSet = define(&githubv1alpha1.AutoscalingRunnerSet{}, &githubv1alpha1.AutoscalingRunnerSetList{}, Kind{
	Name: v1alpha1.KindAutoscalingRunnerSet, Version: githubv1alpha1.GroupVersion, HasTemplate: true, ConfigIn: Nowhere,
	HoldsScaleSet: true, IsOptional: true, MaxField: "maxRunners",
}, func(set *githubv1alpha1.AutoscalingRunnerSet) *Pool {
	_, most := set.Spec.Bounds()
	return &Pool{
		Config: set.Config(), Desired: set.Status.DesiredReplicas, Max: most, IsSuspended: set.Spec.Suspend,
		Proxy: set.Spec.Proxy, IsMaxLowered: ptr.Deref(set.Spec.MaxRunners, 0) > v1alpha1.MaxReplicas,
		IsARCs: set.IsARCs(), Status: &set.Status.PoolStatus, Conditions: set.Status.Conditions, Validate: set.Validate,
		Group: groupNamedAfter(set, v1alpha1.KindAutoscalingRunnerSet), spec: &set.Spec.Template.Spec,
		FirstPod: func(d podtemplate.Defaults) *corev1.Pod {
			return podtemplate.AutoscalingSetPod(set, podtemplate.ForAutoscalingSet(set, d), 0)
		},
	}
})

var pod = define(&corev1.Pod{}, &corev1.PodList{}, Kind{
	Name: v1alpha1.KindPod, Version: corev1.SchemeGroupVersion, ConfigIn: InAnnotation,
}, func(pod *corev1.Pod) *Pool {
	if !v1alpha1.AsksToBeRunner(pod.Labels) {
		return nil
	}
	return &Pool{
		Config: runnerpod.Config(pod.Annotations), Desired: 1, spec: &pod.Spec,
		Group:    func() poolkey.Group { return poolkey.GroupOf(pod) },
		FirstPod: func(podtemplate.Defaults) *corev1.Pod { return pod.DeepCopy() },
		Validate: func(rules v1alpha1.Policy) v1alpha1.Findings {
			// The account must exist before the pod, which Paddock can arrange only for owners that it watches.
			rules.ProvideServiceAccount = rules.ProvideServiceAccount && !poolkey.GroupOf(pod).IsLoose()
			return v1alpha1.ValidatePod(pod, rules)
		},
	}
})

// define ties a kind to its Go types and its adapter.
func define[O interface {
	client.Object
	DeepCopy() O
}, L interface {
	client.ObjectList
	DeepCopy() L
}](empty O, emptyList L, kind Kind, adapt func(O) *Pool) *Kind {
	kind.New = func() client.Object { return empty.DeepCopy() }
	kind.NewList = func() client.ObjectList { return emptyList.DeepCopy() }
	kind.adapt = func(object client.Object) *Pool {
		if own, ok := object.(O); ok {
			return adapt(own)
		}
		return nil
	}
	return &kind
}

func groupNamedAfter(object client.Object, kind string) func() poolkey.Group {
	return func() poolkey.Group {
		return poolkey.Group{Namespace: object.GetNamespace(), Kind: kind, Name: object.GetName()}
	}
}
