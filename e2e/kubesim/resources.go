package kubesim

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"strings"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/paddock/paddock/internal/cli/manifest"
)

// resource is a kind that the cluster serves.
type resource struct {
	kind          schema.GroupVersionKind
	plural        string
	isClusterWide bool
	// schema is that of a custom resource.
	schema *structural.Structural
}

func (r *resource) groupResource() schema.GroupResource {
	return schema.GroupResource{Group: r.kind.Group, Resource: r.plural}
}

var builtIn []*resource

func namespaced(apiVersion, kind string) *resource {
	r := &resource{kind: schema.FromAPIVersionAndKind(apiVersion, kind)}
	plural, _ := meta.UnsafeGuessKindToResource(r.kind)
	r.plural, builtIn = plural.Resource, append(builtIn, r)
	return r
}

func clusterWide(apiVersion, kind string) *resource {
	r := namespaced(apiVersion, kind)
	r.isClusterWide = true
	return r
}

const rbacAPI, admissionAPI = "rbac.authorization.k8s.io/v1", "admissionregistration.k8s.io/v1"

var (
	namespaces          = clusterWide("v1", "Namespace")
	nodes               = clusterWide("v1", "Node")
	pods                = namespaced("v1", "Pod")
	secrets             = namespaced("v1", "Secret")
	configMaps          = namespaced("v1", "ConfigMap")
	accounts            = namespaced("v1", "ServiceAccount")
	quotas              = namespaced("v1", "ResourceQuota")
	events              = namespaced("events.k8s.io/v1", "Event")
	statefulSets        = namespaced("apps/v1", "StatefulSet")
	roles               = namespaced(rbacAPI, "Role")
	roleBindings        = namespaced(rbacAPI, "RoleBinding")
	clusterRoles        = clusterWide(rbacAPI, "ClusterRole")
	clusterRoleBindings = clusterWide(rbacAPI, "ClusterRoleBinding")
	mutatingWebhooks    = clusterWide(admissionAPI, "MutatingWebhookConfiguration")
	validatingWebhooks  = clusterWide(admissionAPI, "ValidatingWebhookConfiguration")
	accessReviews       = clusterWide("authorization.k8s.io/v1", "SubjectAccessReview")
	localAccessReviews  = namespaced("authorization.k8s.io/v1", "LocalSubjectAccessReview")
	// These are stored, and have no effect.
	_ = []*resource{
		namespaced("v1", "Event"), namespaced("v1", "Service"),
		namespaced("v1", "LimitRange"), namespaced("v1", "PersistentVolumeClaim"), namespaced("apps/v1", "Deployment"),
		namespaced("batch/v1", "Job"), namespaced("policy/v1", "PodDisruptionBudget"),
		namespaced("coordination.k8s.io/v1", "Lease"), clusterWide("storage.k8s.io/v1", "StorageClass"),
		clusterWide("flowcontrol.apiserver.k8s.io/v1", "FlowSchema"),
		clusterWide(admissionAPI, "ValidatingAdmissionPolicy"),
		clusterWide(admissionAPI, "ValidatingAdmissionPolicyBinding"),
	}
)

// parsed holds the resources of each file of CRDs, since a file takes longer to read than most tests to run.
var parsed sync.Map

func resourcesWith(crdFiles []string) ([]*resource, error) {
	all := slices.Clone(builtIn)
	for _, path := range crdFiles {
		if _, isKnown := parsed.Load(path); !isKnown {
			found, err := readCRDs(path)
			if err != nil {
				return nil, err
			}
			parsed.Store(path, found)
		}
		stored, _ := parsed.Load(path)
		found, _ := stored.([]*resource)
		all = append(all, found...)
	}
	return all, nil
}

func readCRDs(path string) (found []*resource, _ error) {
	text, readErr := os.ReadFile(path)
	documents, err := manifest.Read(bytes.NewReader(text))
	for _, document := range documents {
		var (
			crd      apiextensionsv1.CustomResourceDefinition
			internal apiextensions.JSONSchemaProps
		)
		if err := json.Unmarshal(document.JSON, &crd); err != nil {
			return nil, err
		}
		version := crd.Spec.Versions[0]
		convertErr := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(
			version.Schema.OpenAPIV3Schema, &internal, nil)
		fields, schemaErr := structural.NewStructural(&internal)
		err = errors.Join(err, convertErr, schemaErr)
		found = append(found, &resource{
			kind:   schema.GroupVersionKind{Group: crd.Spec.Group, Version: version.Name, Kind: crd.Spec.Names.Kind},
			plural: crd.Spec.Names.Plural, schema: fields,
		})
	}
	return found, errors.Join(readErr, err)
}

func (c *Cluster) find(apiVersion, plural string) *resource {
	for _, r := range c.resources {
		if r.plural == plural && r.kind.GroupVersion().String() == apiVersion {
			return r
		}
	}
	return nil
}

// discovery is the document at a path such as /apis or /apis/apps/v1, or nil.
func (c *Cluster) discovery(path string) any {
	groups, list := &metav1.APIGroupList{}, &metav1.APIResourceList{}
	for _, r := range c.resources {
		apiVersion := r.kind.GroupVersion().String()
		version := metav1.GroupVersionForDiscovery{GroupVersion: apiVersion, Version: r.kind.Version}
		isListed := func(group metav1.APIGroup) bool { return group.Name == r.kind.Group }
		if r.kind.Group != "" && !slices.ContainsFunc(groups.Groups, isListed) {
			groups.Groups = append(groups.Groups, metav1.APIGroup{
				Name: r.kind.Group, Versions: []metav1.GroupVersionForDiscovery{version}, PreferredVersion: version,
			})
		}
		if path == "/api/"+apiVersion || path == "/apis/"+apiVersion {
			list.GroupVersion, list.APIResources = apiVersion, append(list.APIResources, metav1.APIResource{
				Name: r.plural, SingularName: strings.ToLower(r.kind.Kind), Kind: r.kind.Kind,
				Namespaced: !r.isClusterWide,
			})
		}
	}
	switch {
	case path == "/api":
		return &metav1.APIVersions{Versions: []string{"v1"}}
	case path == "/apis":
		return groups
	case list.GroupVersion != "":
		return list
	default:
		return nil
	}
}
