package v1alpha1

import (
	"cmp"
	"encoding/json"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	kjson "sigs.k8s.io/json"
)

// Unreadable says why an object's spec could not be decoded. The API server stores whatever passed the schema of the
// day, and one error would fail a whole list or watch. So the kinds decode without an error, and carry this instead.
// Their spec is then empty but for the count and the claims' retention, so that no pod is ever built from half of one.
// Never write it back.
type Unreadable struct {
	// Field is the path of the first value that could not be read.
	Field string
	// Fix says what to write there.
	Fix string
}

// Findings is all that validation can say of such an object.
func (u *Unreadable) Findings() Findings {
	return Findings{Unreadable: true, Errors: field.ErrorList{
		{Type: field.ErrorTypeInvalid, Field: u.Field, BadValue: field.OmitValueType{}, Detail: u.Fix},
	}}
}

// UnreadableOf says why an object of any kind could not be decoded, or is nil if it could.
func UnreadableOf(object metav1.Object) *Unreadable {
	switch object := object.(type) {
	case *RunnerSet:
		return object.Unreadable
	case *RunnerDeployment:
		return object.Unreadable
	case *RunnerReplicaSet:
		return object.Unreadable
	case *Runner:
		return object.Unreadable
	case *HorizontalRunnerAutoscaler:
		return object.Unreadable
	case otherKind:
		return object.WhyUnreadable()
	default:
		return nil
	}
}

// otherKind is a kind of another API group that is decoded as these are.
type otherKind interface {
	WhyUnreadable() *Unreadable
	// Plain is the same object without its UnmarshalJSON.
	Plain() metav1.Object
}

// Decode is the UnmarshalJSON of such a kind. It takes whatever the API server has stored.
func Decode[Spec, Status any](
	data []byte, kind *metav1.TypeMeta, meta *metav1.ObjectMeta, spec *Spec, status *Status,
) (*Unreadable, error) {
	e, unreadable, err := open(data, spec, status)
	*kind, *meta = e.TypeMeta, e.Metadata
	return unreadable, err
}

// envelope is an object of any kind. The API server itself decodes the metadata, so that is always readable.
type envelope struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        metav1.ObjectMeta `json:"metadata"`
	Spec            json.RawMessage   `json:"spec"`
	Status          json.RawMessage   `json:"status"`
}

// decodePart returns the zero value for a part that is missing or unreadable.
func decodePart[T any](data []byte, at *field.Path) (part T, _ *Unreadable) {
	if len(data) == 0 {
		return part, nil
	}
	if problem := Screen(data, &part, at); problem != nil {
		return part, &Unreadable{Field: problem.Field, Fix: problem.Detail}
	}
	if kjson.UnmarshalCaseSensitivePreserveInts(data, &part) != nil {
		return *new(T), &Unreadable{Field: at.String(), Fix: "compare it with Paddock's field reference"}
	}
	return part, nil
}

// open decodes the spec and the status. An unreadable status counts as none, since Paddock writes it anew.
func open[Spec, Status any](data []byte, spec *Spec, status *Status) (e envelope, unreadable *Unreadable, err error) {
	if err = kjson.UnmarshalCaseSensitivePreserveInts(data, &e); err != nil {
		return e, nil, err
	}
	*status, _ = decodePart[Status](e.Status, field.NewPath("status"))
	*spec, unreadable = decodePart[Spec](e.Spec, specPath)
	return e, unreadable, nil
}

// replicas is the count of a pool whose spec is unreadable.
// If that is at fault too, or autoscaling would choose it, the pool keeps its size.
func (e *envelope) replicas(status *PoolStatus) *int32 {
	spec, unreadable := decodePart[struct {
		Replicas    *int32    `json:"replicas"`
		Autoscaling *struct{} `json:"autoscaling"`
	}](e.Spec, specPath)
	isInRange := spec.Replicas == nil || *spec.Replicas >= 0 && *spec.Replicas <= MaxReplicas
	if unreadable == nil && spec.Autoscaling == nil && isInRange {
		return spec.Replicas
	}
	return new(min(max(cmp.Or(status.DesiredReplicas, status.Replicas), 0), MaxReplicas))
}

// retention still says what becomes of a RunnerSet's claims. If it is at fault itself, they are kept.
func (e *envelope) retention() *appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy {
	spec, _ := decodePart[struct {
		Policy *appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy `json:"persistentVolumeClaimRetentionPolicy"`
	}](e.Spec, specPath)
	return spec.Policy
}

// UnmarshalJSON takes whatever the API server has stored. See Unreadable.
func (s *RunnerSet) UnmarshalJSON(data []byte) error {
	e, unreadable, err := open(data, &s.Spec, &s.Status)
	if s.TypeMeta, s.ObjectMeta, s.Unreadable = e.TypeMeta, e.Metadata, unreadable; unreadable != nil {
		s.Spec.Replicas, s.Spec.PersistentVolumeClaimRetentionPolicy = e.replicas(&s.Status.PoolStatus), e.retention()
	}
	s.Spec.Autoscaling.keepOffsets(e.Spec)
	return err
}

// UnmarshalJSON takes whatever the API server has stored. See Unreadable.
func (d *RunnerDeployment) UnmarshalJSON(data []byte) error {
	e, unreadable, err := open(data, &d.Spec, &d.Status)
	if d.TypeMeta, d.ObjectMeta, d.Unreadable = e.TypeMeta, e.Metadata, unreadable; unreadable != nil {
		d.Spec.Replicas = e.replicas(&d.Status)
	}
	return err
}

// UnmarshalJSON takes whatever the API server has stored. See Unreadable.
func (s *RunnerReplicaSet) UnmarshalJSON(data []byte) error {
	e, unreadable, err := open(data, &s.Spec, &s.Status)
	if s.TypeMeta, s.ObjectMeta, s.Unreadable = e.TypeMeta, e.Metadata, unreadable; unreadable != nil {
		s.Spec.Replicas = e.replicas(&s.Status)
	}
	return err
}

// UnmarshalJSON takes whatever the API server has stored. See Unreadable.
func (r *Runner) UnmarshalJSON(data []byte) (err error) {
	r.Unreadable, err = Decode(data, &r.TypeMeta, &r.ObjectMeta, &r.Spec, &r.Status)
	return err
}

// UnmarshalJSON takes whatever the API server has stored. See Unreadable.
func (a *HorizontalRunnerAutoscaler) UnmarshalJSON(data []byte) error {
	e, unreadable, err := open(data, &a.Spec, &a.Status)
	a.TypeMeta, a.ObjectMeta, a.Unreadable = e.TypeMeta, e.Metadata, unreadable
	a.Spec.keepOffsets(e.Spec)
	return err
}

// UnmarshalStrict decodes a manifest of any kind as a person should write it. A value that cannot be read is an error,
// and unknown or repeated fields are returned beside the object.
func UnmarshalStrict(data []byte, object metav1.Object) (strict []error, _ error) {
	if other, ok := object.(otherKind); ok {
		object = other.Plain()
	}
	if problem := Screen(data, object, nil); problem != nil {
		return nil, problem
	}
	// These have the kinds' fields without their methods.
	type (
		runnerSet  RunnerSet
		deployment RunnerDeployment
		replicaSet RunnerReplicaSet
		runner     Runner
		autoscaler HorizontalRunnerAutoscaler
	)
	switch object := object.(type) {
	case *RunnerSet:
		return kjson.UnmarshalStrict(data, (*runnerSet)(object))
	case *RunnerDeployment:
		return kjson.UnmarshalStrict(data, (*deployment)(object))
	case *RunnerReplicaSet:
		return kjson.UnmarshalStrict(data, (*replicaSet)(object))
	case *Runner:
		return kjson.UnmarshalStrict(data, (*runner)(object))
	case *HorizontalRunnerAutoscaler:
		return kjson.UnmarshalStrict(data, (*autoscaler)(object))
	default:
		return kjson.UnmarshalStrict(data, object)
	}
}
