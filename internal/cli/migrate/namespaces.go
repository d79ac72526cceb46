package migrate

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/policy"
)

// Namespace is one that has objects of ARC's API.
type Namespace struct {
	Name string `json:"name"`
	// Moves is false for one that is left to ARC, or to another installation.
	Moves bool `json:"moves"`
	// Label is the value that the opt-in label is to have now, and Scopes the allowed ones.
	Label  string   `json:"label"`
	Scopes []string `json:"scopes"`
	// IsCurrent is true if Apply has nothing to write.
	IsCurrent bool `json:"isCurrent"`

	annotations map[string]string
	// version is the one that the plan was made from.
	version string
}

// isHeld is true of one that moves only once ARC has gone.
func (n Namespace) isHeld() bool { return n.Moves && n.Label == policy.StaysWithARC }

func (p *planner) planNamespace(stored *corev1.Namespace, now time.Time) Namespace {
	label, allowed := stored.Labels[v1alpha1.LabelOptIn], p.allowedScopes(stored)
	n := Namespace{
		Name: stored.Name, Moves: p.moves(stored.Name), Label: label, Scopes: allowed,
		annotations: map[string]string{}, version: stored.ResourceVersion,
	}
	controller := p.legacyControllerOf(n.Name)
	switch {
	case label != "" && label != policy.StaysWithARC:
	// Both would make runners for the same objects. Of scale sets Paddock sees for itself that ARC still has them.
	case !n.Moves, p.Paddock != nil && controller != nil && controller.isRunning:
		n.Label = policy.StaysWithARC
	case p.Paddock != nil:
		n.Label, n.annotations[v1alpha1.AnnotationARCStoppedAt] = p.OptIn, now.UTC().Format(time.RFC3339)
	default:
		n.Label = p.OptIn
	}
	if n.Moves {
		for _, scope := range sharedScopes(p.Objects[n.Name]) {
			if !allowed.Allows(scope) {
				n.Scopes = append(n.Scopes, scope.String())
			}
		}
		if len(n.Scopes) > len(allowed) {
			n.annotations[v1alpha1.AnnotationAllowedScopes] = strings.Join(n.Scopes, ",")
		}
		if _, hasPicked := stored.Annotations[v1alpha1.AnnotationCredential]; !hasPicked && p.isPicked(controller) {
			n.annotations[v1alpha1.AnnotationCredential] = controller.pickedSecret()
		}
	}
	n.Scopes, n.IsCurrent = append([]string{}, n.Scopes...), n.Label == label && len(n.annotations) == 0
	return n
}

// allowedScopes are the installation's default ones where the annotation is absent, since writing it replaces those.
func (p *planner) allowedScopes(stored *corev1.Namespace) v1alpha1.AllowedScopes {
	text, isSet := stored.Annotations[v1alpha1.AnnotationAllowedScopes]
	if !isSet && p.Paddock != nil {
		return p.Paddock.DefaultScopes()
	}
	return v1alpha1.ParseAllowedScopes(text)
}

// after is the namespace as it is once it has moved.
func (n Namespace) after(stored *corev1.Namespace) *corev1.Namespace {
	moved := stored.DeepCopy()
	moved.Annotations = labels.Merge(stored.Annotations, n.annotations)
	moved.Annotations[v1alpha1.AnnotationAllowedScopes] = strings.Join(n.Scopes, ",")
	return moved
}

// Apply labels and annotates the namespaces, and does nothing else. It takes no scope away.
func (p *Plan) Apply(ctx context.Context, cluster client.Writer) error {
	for _, n := range p.Namespaces {
		if n.IsCurrent {
			continue
		}
		change := metav1.ObjectMeta{
			ResourceVersion: n.version, Annotations: n.annotations,
			Labels: map[string]string{v1alpha1.LabelOptIn: n.Label},
		}
		patch, _ := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: change}) // Plain data always encodes.
		target := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: n.Name}}
		if err := cluster.Patch(ctx, target, client.RawPatch(types.MergePatchType, patch)); err != nil {
			return fmt.Errorf("namespace %s could not be changed; it is safe to run this again: %w", n.Name, err)
		}
	}
	return nil
}
