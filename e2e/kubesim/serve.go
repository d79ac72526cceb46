package kubesim

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"regexp"
	"strings"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/kubernetes/scheme"
)

// call is what a user asks of one object or collection.
type call struct {
	*resource
	types.NamespacedName
	user, subresource string
	// manager is the field manager that a write names.
	manager  string
	isDryRun bool
	// answer, if set, takes the webhooks' warnings.
	answer http.Header
}

// route gives the version of the core group or of another, the namespace, resource, name and subresource.
var route = regexp.MustCompile(
	`^/(?:api/(v1)|apis/([^/]+/[^/]+))/(?:namespaces/([^/]+)/)?(\w+)(?:/([^/]+))?(?:/(\w+))?$`)

var verbs = map[string]string{
	http.MethodGet: "get", http.MethodPost: "create", http.MethodPut: "update", http.MethodPatch: "patch",
	http.MethodDelete: "delete",
}

func (c *Cluster) serve(w http.ResponseWriter, request *http.Request) {
	w.Header().Set("Content-Type", runtime.ContentTypeJSON)
	parts := route.FindStringSubmatch(request.URL.Path)
	if parts == nil || c.find(parts[1]+parts[2], parts[4]) == nil {
		if document := c.discovery(request.URL.Path); document != nil {
			_ = json.NewEncoder(w).Encode(document)
		} else {
			http.NotFound(w, request)
		}
		return
	}
	ask := call{
		resource: c.find(parts[1]+parts[2], parts[4]), subresource: parts[6],
		NamespacedName: types.NamespacedName{Namespace: parts[3], Name: parts[5]},
		isDryRun:       request.URL.Query().Has("dryRun"), answer: w.Header(),
		manager: request.URL.Query().Get("fieldManager"),
		user: cmp.Or(request.Header.Get("Impersonate-User"),
			strings.TrimPrefix(request.Header.Get("Authorization"), "Bearer ")),
	}
	if err := c.answer(w, request, ask); err != nil {
		refusal, isStatus := errors.AsType[*apierrors.StatusError](err)
		if !isStatus {
			refusal = apierrors.NewBadRequest(err.Error())
		}
		status := refusal.Status()
		status.APIVersion, status.Kind = "v1", "Status"
		w.WriteHeader(int(status.Code))
		_ = json.NewEncoder(w).Encode(status)
	}
}

func (c *Cluster) answer(w http.ResponseWriter, request *http.Request, ask call) error {
	verb := verbs[request.Method]
	switch {
	case verb == "get" && request.URL.Query().Has("watch"):
		verb = "watch"
	case verb == "get" && ask.Name == "":
		verb = "list"
	}
	if err := c.authorize(ask, verb); err != nil {
		return err
	}
	switch {
	case verb == "list", verb == "watch":
		return c.serveCollection(w, request, ask, verb == "watch")
	case ask.subresource == "log":
		request.URL.Path = "/containerLogs/" + ask.String() + "/" + request.URL.Query().Get("container")
		c.Kubelet.ServeHTTP(w, request)
		return nil
	}
	result, err := c.serveObject(request.Context(), request, ask, verb)
	if err == nil {
		err = json.NewEncoder(w).Encode(shown(request, result))
	}
	return err
}

func (c *Cluster) serveObject(ctx context.Context, request *http.Request, ask call, verb string) (*object, error) {
	data, _ := io.ReadAll(request.Body)
	if verb == "patch" {
		return c.patch(ctx, ask, types.PatchType(request.Header.Get("Content-Type")), data, ask.manager)
	}
	body, err := decode(data)
	switch {
	case err != nil:
		return nil, err
	case verb == "get":
		return c.existing(ask)
	case verb == "delete":
		return c.delete(ctx, ask, *convert[metav1.DeleteOptions](body))
	case verb == "update" && ask.subresource == "scale":
		_, err = c.update(ctx, ask, func(before *object) (*object, error) {
			after := before.clone()
			after.set(int64(convert[autoscalingv1.Scale](body).Spec.Replicas), "spec", "replicas")
			after.SetResourceVersion(body.GetResourceVersion())
			return after, nil
		})
		return body, err
	case verb == "update":
		return c.update(ctx, ask, func(*object) (*object, error) { return body.clone(), nil })
	case ask.subresource == "eviction":
		return body, c.evict(ctx, ask, convert[policyv1.Eviction](body))
	case ask.resource == accessReviews, ask.resource == localAccessReviews:
		return c.review(body), nil
	default:
		return c.create(ctx, ask, body)
	}
}

// decode reads JSON, or the protobuf in which clients send built-in kinds.
func decode(data []byte) (*object, error) {
	o := &object{}
	if len(data) == 0 {
		return o, nil
	}
	if data[0] == '{' {
		return o, utiljson.Unmarshal(data, &o.Object)
	}
	typed, kind, err := scheme.Codecs.UniversalDeserializer().Decode(data, nil, nil)
	if err != nil {
		return nil, err
	}
	o.Object, err = runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	o.SetGroupVersionKind(*kind)
	return o, err
}

func wantsMetadata(request *http.Request) bool {
	return strings.Contains(request.Header.Get("Accept"), "as=PartialObjectMetadata")
}

// shown is the object, or only its metadata if the caller asks for that.
func shown(request *http.Request, o *object) map[string]any {
	if !wantsMetadata(request) {
		return o.Object
	}
	return map[string]any{
		"apiVersion": metav1.SchemeGroupVersion.String(), "kind": "PartialObjectMetadata",
		"metadata": o.Object["metadata"],
	}
}
