package runnerpod

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/poolkey"
)

// podPatch is a strategic merge patch. Names come back, so it carries the UID, and fails on any other pod.
type podPatch struct {
	Metadata struct {
		UID         types.UID          `json:"uid"`
		Annotations map[string]*string `json:"annotations"`
		Labels      map[string]*string `json:"labels,omitempty"`
	} `json:"metadata"`
	Spec struct {
		SchedulingGates []gateDirective `json:"schedulingGates"`
	} `json:"spec,omitzero"`
}

type gateDirective struct {
	Directive string `json:"$patch"`
	Name      string `json:"name"`
}

// Ungate writes what is known of the runner, and lifts the gate, in one request. It reports false if the pod is gone.
func Ungate(ctx context.Context, writer client.Writer, pod *corev1.Pod, changes Changes) (bool, error) {
	var patch podPatch
	patch.Spec.SchedulingGates = []gateDirective{{Directive: "delete", Name: v1alpha1.SchedulingGate}}
	return patch.apply(ctx, writer, pod, changes)
}

// Annotate sets one annotation. It does not change the pod in hand, and a pod that is gone is no error.
func Annotate(ctx context.Context, writer client.Writer, pod *corev1.Pod, key, value string) error {
	return Changes{key: value}.Write(ctx, writer, pod)
}

// Write is Annotate for several annotations.
func (c Changes) Write(ctx context.Context, writer client.Writer, pod *corev1.Pod) error {
	return c.WriteWith(ctx, writer, pod, nil)
}

// WriteWith also changes labels, in the same request.
func (c Changes) WriteWith(ctx context.Context, writer client.Writer, pod *corev1.Pod, labels Changes) error {
	var patch podPatch
	patch.Metadata.Labels = labels.asPatch()
	_, err := patch.apply(ctx, writer, pod, c)
	return err
}

func (c Changes) asPatch() map[string]*string {
	values := map[string]*string{}
	for key, value := range c {
		if values[key] = nil; value != "" {
			values[key] = &value
		}
	}
	return values
}

func (p podPatch) apply(
	ctx context.Context, writer client.Writer, pod *corev1.Pod, changes Changes,
) (found bool, err error) {
	p.Metadata.UID, p.Metadata.Annotations = pod.UID, changes.asPatch()
	data, _ := json.Marshal(p) // Plain data always encodes.
	target := &metav1.PartialObjectMetadata{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: v1alpha1.KindPod},
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
	}
	switch err := writer.Patch(ctx, target, client.RawPatch(types.StrategicMergePatchType, data)); {
	case err == nil:
		return true, nil
	case apierrors.IsNotFound(err), apierrors.IsConflict(err), apierrors.IsInvalid(err) &&
		strings.Contains(err.Error(), "metadata.uid"):
		return false, nil
	default:
		return false, fmt.Errorf("patch pod %s: %w", pod.Name, err)
	}
}

// ShortGrace caps the grace period of a pod without a job, of which the Summerwind image would spend all in waiting
// for a registration. One that a team wrote holds while a container runs, which may have something to give back.
func ShortGrace(pod *corev1.Pod, limit time.Duration) client.GracePeriodSeconds {
	own := ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
	// A pod does not show whether the default was written.
	isWritten := own != corev1.DefaultTerminationGracePeriodSeconds || poolkey.GroupOf(pod).KeepsDefaultGrace()
	if !isWritten || RunningContainer(pod) == "" {
		own = min(own, int64(limit.Seconds()))
	}
	// Zero would be a forced deletion, which does not wait for the containers to stop.
	return client.GracePeriodSeconds(max(own, 1))
}
