package webhook

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github/credentials"
	"github.com/paddock/paddock/internal/pods/kinds"
)

// adviseOnHosts warns of the hosts that an object leads to, and that the operator will not call.
// It is no refusal, since an administrator can allow them without a change to the object.
func (a *Admission) adviseOnHosts(ctx context.Context, namespace string, object client.Object) (warnings []string) {
	if metav1.GetControllerOfNoCopy(object) != nil { // Its owner has had the warning.
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	warn := func(at *field.Path, refusal error) {
		if refusal != nil {
			warnings = append(warnings, fmt.Sprintf("%s: %v", at, refusal))
		}
	}
	const ownSecret = "githubAPICredentialsFrom"
	spec := field.NewPath("spec")
	if autoscaler, ok := object.(*v1alpha1.HorizontalRunnerAutoscaler); ok {
		ref := credentials.Ref{Namespace: namespace, Name: autoscaler.Spec.GitHubAPICredentialsFrom.SecretName()}
		warn(spec.Child(ownSecret), a.Credentials.HostRefusal(ctx, ref))
	} else if pool := kinds.Of(object); pool != nil && pool.Config != nil {
		at := spec.Child("githubConfigUrl")
		if configAt, _ := pool.Kind.Paths(); configAt != nil {
			at = configAt.Child(ownSecret)
		}
		warn(at, a.Credentials.HostRefusal(ctx, credentials.Of(namespace, pool.Config)))
		warn(spec.Child("proxy"), a.Credentials.ProxyRefusal(pool.Proxy))
	}
	return warnings
}
