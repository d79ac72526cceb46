package kubesim

import (
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/watch"
)

// selection is which objects of a resource a list or a watch is for.
type selection struct {
	call
	labels labels.Selector
	fields fields.Selector
}

func (s selection) has(o *object) bool {
	if o == nil || s.Namespace != "" && o.GetNamespace() != s.Namespace {
		return false
	}
	values := fields.Set{}
	for _, requirement := range s.fields.Requirements() {
		values[requirement.Field], _, _ = unstructured.NestedString(o.Object, strings.Split(requirement.Field, ".")...)
	}
	return s.fields.Matches(values) && s.labels.Matches(labels.Set(o.GetLabels()))
}

func (c *Cluster) serveCollection(w http.ResponseWriter, request *http.Request, ask call, isWatch bool) error {
	byLabel, labelErr := labels.Parse(request.URL.Query().Get("labelSelector"))
	byField, fieldErr := fields.ParseSelector(request.URL.Query().Get("fieldSelector"))
	if err := errors.Join(labelErr, fieldErr); err != nil {
		return err
	}
	selected := selection{ask, byLabel, byField}
	objects, version := c.snapshot(ask.resource, ask.Namespace)
	items := []map[string]any{}
	for _, o := range objects {
		if selected.has(o) {
			items = append(items, shown(request, o))
		}
	}
	// An object without a name stands for the list, and for the end of a watch's first events.
	whole := &object{}
	whole.SetGroupVersionKind(ask.kind)
	whole.SetResourceVersion(strconv.Itoa(version))
	if isWatch {
		c.watch(w, request, selected, items, whole)
		return nil
	}
	list := unstructured.Unstructured{Object: shown(request, whole)}
	list.SetKind(list.GetKind() + "List")
	list.Object["items"] = items
	return json.NewEncoder(w).Encode(list.Object)
}

func (c *Cluster) watch(
	w http.ResponseWriter, request *http.Request, selected selection, present []map[string]any, mark *object,
) {
	_ = http.NewResponseController(w).Flush()
	encoder := json.NewEncoder(w)
	send := func(kind watch.EventType, fields map[string]any) {
		_ = encoder.Encode(map[string]any{"type": kind, "object": fields})
	}
	version, _ := strconv.Atoi(request.URL.Query().Get("resourceVersion"))
	if wantsMark := request.URL.Query().Get("sendInitialEvents") == "true"; wantsMark || version == 0 {
		version, _ = strconv.Atoi(mark.GetResourceVersion())
		for _, item := range present {
			send(watch.Added, item)
		}
		if mark.SetAnnotations(map[string]string{metav1.InitialEventsAnnotationKey: "true"}); wantsMark {
			send(watch.Bookmark, shown(request, mark))
		}
	}
	for {
		changes, grown := c.since(selected.resource, version)
		for _, next := range changes {
			version = next.version
			switch was, is := selected.has(next.before), selected.has(next.after) && !next.isDeletion; {
			case was && is:
				send(watch.Modified, shown(request, next.after))
			case is:
				send(watch.Added, shown(request, next.after))
			case was:
				send(watch.Deleted, shown(request, next.after))
			}
		}
		select {
		case <-grown:
		case <-request.Context().Done():
			return
		}
	}
}
