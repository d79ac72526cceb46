package jit

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/github/registry"
	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/internal/pods/trial"
)

const (
	// SecretType marks a Secret that holds a config. Unlike a label, it cannot be edited.
	SecretType corev1.SecretType = "actions.summerwind.dev/jit-config"
	// annotationRunnerID tells a config from an earlier one for the same name.
	annotationRunnerID = "actions.summerwind.dev/runner-id"
	// ReuseFor is how long a stored config serves another try to ungate its pod.
	ReuseFor = 5 * time.Minute
)

// Holder is the pod that a config's Secret is for, or nil if it has been orphaned.
func Holder(secret *corev1.Secret) *metav1.OwnerReference {
	for i, owner := range secret.OwnerReferences {
		if owner.Kind == v1alpha1.KindPod {
			return &secret.OwnerReferences[i]
		}
	}
	return nil
}

// Trim is a cache transform. Nothing reads a config back, so the operator keeps no runner's key.
func Trim(secret *corev1.Secret) {
	if secret.ManagedFields = nil; secret.Type == SecretType {
		secret.Data = nil
	}
}

// reuseOrClear looks at what an earlier try has stored. It returns when that was, if the config is still good, and
// otherwise makes way for a new one. A first try costs no request.
func (i *Issuer) reuseOrClear(ctx context.Context, order Order, seen registry.Sighting) (time.Time, error) {
	pod := order.Pod
	secret, key := &corev1.Secret{}, client.ObjectKey{Namespace: pod.Namespace, Name: runnerpod.JITSecret(pod)}
	if key.Name == "" {
		return time.Time{}, &github.Error{Reason: v1alpha1.ReasonPodRefused, Message: fmt.Sprintf(
			"pod %s has lost its annotation %s; delete the pod", pod.Name, v1alpha1.AnnotationJITSecret)}
	}
	if !seen.Listed && apierrors.IsNotFound(i.Client.Get(ctx, key, secret)) {
		return time.Time{}, nil
	}
	if err := i.Live.Get(ctx, key, secret); err != nil {
		return time.Time{}, clusterTrouble(client.IgnoreNotFound(err))
	}
	if holder := Holder(secret); secret.Type != SecretType || holder == nil || holder.UID != pod.UID {
		return time.Time{}, &github.Error{Reason: v1alpha1.ReasonNameConflict, Message: fmt.Sprintf(
			"pod %s names Secret %s for its JIT config, and that is not its own; delete the pod", pod.Name, key.Name)}
	}
	storedAt := secret.CreationTimestamp.Time
	isRegistered := seen.Listed && secret.Annotations[annotationRunnerID] == strconv.FormatInt(seen.ID, 10) ||
		!seen.Listed && !seen.At.After(storedAt)
	setID, _ := strconv.ParseInt(secret.Annotations[v1alpha1.AnnotationScaleSetID], 10, 64)
	if isRegistered && setID == order.SetID && time.Since(storedAt) < ReuseFor {
		return storedAt, nil
	}
	if hasLeft, err := i.hasLeftGate(ctx, pod); err != nil || hasLeft {
		return time.Time{}, cmp.Or(err, registry.ErrStarted)
	}
	return time.Time{}, clusterTrouble(client.IgnoreNotFound(
		i.Client.Delete(ctx, secret, client.Preconditions{UID: &secret.UID})))
}

// store only ever creates. If it fails, the next try finds the registration, and the sweeper does if none comes.
func (i *Issuer) store(ctx context.Context, order Order, config github.JITConfig) error {
	pod, secret := order.Pod, cmp.Or(order.Secret.DeepCopy(), &corev1.Secret{})
	secret.Namespace, secret.Name, secret.Type, secret.Immutable = pod.Namespace, runnerpod.JITSecret(pod), SecretType,
		new(true)
	secret.OwnerReferences = []metav1.OwnerReference{
		{APIVersion: "v1", Kind: v1alpha1.KindPod, Name: pod.Name, UID: pod.UID},
	}
	metav1.SetMetaDataLabel(&secret.ObjectMeta, v1alpha1.LabelInstallation, i.Installation.Mark)
	metav1.SetMetaDataAnnotation(&secret.ObjectMeta, annotationRunnerID, strconv.FormatInt(config.RunnerID, 10))
	if order.SetID != 0 {
		metav1.SetMetaDataAnnotation(&secret.ObjectMeta, v1alpha1.AnnotationScaleSetID, fmt.Sprint(order.SetID))
	}
	if secret.Data == nil {
		secret.Data = map[string][]byte{}
	}
	secret.Data[runnerpod.JITKey] = []byte(config.Encoded)
	err := i.Client.Create(ctx, secret)
	if reason := trial.SecretRefusal(err); reason != "" {
		return &github.Error{Reason: reason, Message: "a pod's JIT config cannot be stored: " + err.Error()}
	}
	return clusterTrouble(err)
}
