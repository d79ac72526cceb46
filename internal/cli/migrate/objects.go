package migrate

import (
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/githubv1alpha1"
	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/poolkey"
	"github.com/paddock/paddock/internal/pods/kinds"
	"github.com/paddock/paddock/internal/pods/podtemplate"
	"github.com/paddock/paddock/webhook"
)

// Finding is what would change for one manifest.
type Finding struct {
	Namespace string `json:"namespace"`
	Kind      string `json:"kind"`
	Name      string `json:"name"`
	// Refusals must be corrected, or the object gets no runners.
	Refusals    []string `json:"refusals,omitempty"`
	Differences []string `json:"differences,omitempty"`
}

func kindOf(object client.Object) string { return reflect.TypeOf(object).Elem().Name() }

// modeOf goes by the API group, of which each mode has its own.
func modeOf(object client.Object) Mode {
	if pool := kinds.Of(object); pool != nil && pool.Kind.Version == githubv1alpha1.GroupVersion {
		return ScaleSets
	}
	return Legacy
}

// configOf is nil for an object that is no pool of the legacy mode.
func configOf(object client.Object) *v1alpha1.RunnerConfig {
	if pool := kinds.Of(object); pool != nil && modeOf(object) == Legacy {
		return pool.Config
	}
	return nil
}

func credentialOf(object client.Object) *v1alpha1.CredentialsFrom {
	if autoscaler, ok := object.(*v1alpha1.HorizontalRunnerAutoscaler); ok {
		return autoscaler.Spec.GitHubAPICredentialsFrom
	}
	if config := configOf(object); config != nil {
		return config.GitHubAPICredentialsFrom
	}
	return nil
}

// isWritten is true of a user's manifest, and false of what ARC has made from one.
func isWritten(object client.Object) bool {
	owner := metav1.GetControllerOfNoCopy(object)
	return object.GetDeletionTimestamp() == nil && (owner == nil || owner.APIVersion != v1alpha1.GroupVersion.String())
}

// sharedScopes are those for which one namespace's objects use the controller's own credential. ARC's Runners
// count too, since one that is left from before an edit must be unregistered in the scope that it has.
func sharedScopes(objects []client.Object) (scopes []v1alpha1.Scope) {
	configs, seen := map[poolkey.Pool]*v1alpha1.RunnerConfig{}, sets.New[v1alpha1.Scope]()
	for _, object := range objects {
		configs[poolkey.Named(kindOf(object), client.ObjectKeyFromObject(object))] = configOf(object)
	}
	for _, object := range objects {
		config := configOf(object)
		if autoscaler, ok := object.(*v1alpha1.HorizontalRunnerAutoscaler); ok && len(autoscaler.Spec.Metrics) > 0 {
			config = configs[poolkey.TargetOf(autoscaler)] // It does not inherit its target's credential.
		}
		if config != nil && credentialOf(object).SecretName() == "" && config.Scope().IsValid() &&
			!seen.Has(config.Scope()) {
			seen.Insert(config.Scope())
			scopes = append(scopes, config.Scope())
		}
	}
	return scopes
}

// needsAccount reports whether a pool in kubernetes mode names no service account.
func needsAccount(object client.Object) bool {
	config := configOf(object)
	return config != nil && config.Mode() == v1alpha1.ModeKubernetes &&
		kinds.Of(object).FirstPod(podtemplate.Defaults{}).Spec.ServiceAccountName == v1alpha1.ProvidedServiceAccount
}

func examine(object client.Object, policy v1alpha1.Policy) Finding {
	findings := webhook.Validate(object, policy)
	finding := Finding{
		Namespace: object.GetNamespace(), Kind: kindOf(object), Name: object.GetName(),
		Differences: append(differences(object), findings.Warnings...),
	}
	for _, refusal := range findings.Refusals() {
		finding.Refusals = append(finding.Refusals, refusal.Error())
	}
	return finding
}

// differences are the changes of behaviour that admission does not warn of, since nothing is wrong with the manifest.
func differences(object client.Object) (said []string) {
	sayIf := func(holds bool, text string) {
		if holds {
			said = append(said, text)
		}
	}
	sayIf(needsAccount(object), "its runners get the namespace's shared service account "+
		v1alpha1.ProvidedServiceAccount+", with the rights that the hooks need")
	if pool := kinds.Of(object); pool != nil {
		sayIf(!pool.Kind.HasTemplate,
			"it gets a new pod after each job, where ARC let it end; delete it if it was meant for one")
		sayIf(len(pool.Claims) > 0,
			"its runners get new claims, so caches start empty; ARC's claims stay until you delete them")
		sayIf(pool.Kind.ConfigIn == kinds.InSpec && pool.Config.ServiceAccountName != "" &&
			pool.Config.Mode() != v1alpha1.ModeKubernetes,
			"spec.serviceAccountName takes effect, which ARC ignored outside kubernetes mode")
		sayIf(pool.IsMaxLowered, "spec.maxRunners counts as 10000")
	}
	if object, ok := object.(*v1alpha1.HorizontalRunnerAutoscaler); ok {
		_, followsEvents := object.Spec.JobTrigger()
		sayIf(followsEvents && len(object.Spec.Metrics) > 0,
			"a job counts once, where ARC added the trigger's count to the metric's")
		sayIf(slices.ContainsFunc(object.Spec.ScheduledOverrides, recursOutsideUTC),
			"a schedule recurs in the offset that its startTime is written in; give it a timeZone for daylight saving")
	}
	return said
}

func recursOutsideUTC(override v1alpha1.ScheduledOverride) bool {
	_, offset := override.StartTime.Zone()
	return override.Frequency() != "" && override.TimeZone == "" && offset != 0
}
