// Package state is how Paddock keeps what must outlive its process: as typed values in labelled ConfigMaps.
package state

import (
	"context"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
)

// Kind says what a ConfigMap is for. It is the value of v1alpha1.LabelState.
type Kind string

// Labels are those of an installation's ConfigMaps of this kind. Without a mark they select every
// installation's, and a ConfigMap that is written so stays out of the operator's cache.
func (k Kind) Labels(mark string) client.MatchingLabels {
	labels := client.MatchingLabels{v1alpha1.LabelState: string(k)}
	if mark != "" {
		labels[v1alpha1.LabelInstallation] = mark
	}
	return labels
}

// Is reports whether an object is labelled as one of this kind.
func (k Kind) Is(object metav1.Object) bool {
	return object.GetLabels()[v1alpha1.LabelState] == string(k)
}

// Empty is a ConfigMap of this kind without data. It is deleted with its owners.
func (k Kind) Empty(name client.ObjectKey, mark string, owners ...metav1.OwnerReference) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
		Namespace: name.Namespace, Name: name.Name, Labels: k.Labels(mark), OwnerReferences: owners,
	}}
}

// List reads the ConfigMaps of this kind, of any installation unless an option or the reader's cache narrows that.
func (k Kind) List(ctx context.Context, from client.Reader, options ...client.ListOption) ([]corev1.ConfigMap, error) {
	var list corev1.ConfigMapList
	err := from.List(ctx, &list, append([]client.ListOption{k.Labels("")}, options...)...)
	return list.Items, err
}

// Format is a kind of ConfigMap that holds one T as JSON.
type Format[T any] struct {
	Kind
	// Key is that of the value in the ConfigMap's data. It names the format's version.
	Key string
}

// Encode is the text that is stored for a value, which must be plain data.
func Encode[T any](value T) string {
	data, _ := json.Marshal(value) // Plain data always encodes.
	return string(data)
}

// New is the ConfigMap that holds a value.
func (f Format[T]) New(name client.ObjectKey, mark string, value T, owners ...metav1.OwnerReference) *corev1.ConfigMap {
	stored := f.Empty(name, mark, owners...)
	f.Set(stored, value)
	return stored
}

// Set puts a value into a ConfigMap, and reports whether that changes it.
func (f Format[T]) Set(stored *corev1.ConfigMap, value T) (hasChanged bool) {
	if stored.Data == nil {
		stored.Data = map[string]string{}
	}
	before := stored.Data[f.Key]
	stored.Data[f.Key] = Encode(value)
	return stored.Data[f.Key] != before
}

// Read decodes a ConfigMap. One that is nil, damaged or something else gives the zero value and false.
func (f Format[T]) Read(stored *corev1.ConfigMap) (zero T, ok bool) {
	var value T
	if stored == nil || json.Unmarshal([]byte(stored.Data[f.Key]), &value) != nil {
		return zero, false
	}
	return value, true
}

// Load fills in a ConfigMap from the cluster. One that is not there is left as it is, ready for Save to create.
func Load(ctx context.Context, from client.Reader, stored *corev1.ConfigMap) error {
	var found corev1.ConfigMap // Decoding into stored would add its labels to those that were read.
	err := from.Get(ctx, client.ObjectKeyFromObject(stored), &found)
	if err == nil {
		*stored = found
	}
	return client.IgnoreNotFound(err)
}

// Save creates a ConfigMap that is new, and updates one that was read. It loses a race with any other writer.
func Save(ctx context.Context, to client.Writer, stored *corev1.ConfigMap) error {
	if stored.ResourceVersion == "" {
		return to.Create(ctx, stored)
	}
	return to.Update(ctx, stored)
}

// Overwrite stores a new ConfigMap in place of whatever has its name, such as one that another installation has left.
// Server-side apply would keep that writer's keys and owner beside the new ones.
func Overwrite(ctx context.Context, to client.Writer, stored *corev1.ConfigMap) error {
	if err := to.Update(ctx, stored); !apierrors.IsNotFound(err) {
		return err
	}
	return to.Create(ctx, stored)
}

// IsRace reports whether a write failed because someone else had written first.
func IsRace(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
