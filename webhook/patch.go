package webhook

import (
	"bytes"
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	"gomodules.xyz/jsonpatch/v2"
	corev1 "k8s.io/api/core/v1"
)

// Patch is the JSON patch that makes a change to the raw pod's metadata and spec. Fields that our types do not know
// stay with the list item that they came with, even when that moves. pod is raw, decoded, and is changed.
func Patch(raw []byte, pod *corev1.Pod, change func(*corev1.Pod)) []jsonpatch.Operation {
	before := encode(pod)
	change(pod)
	after := encode(pod)
	if bytes.Equal(before, after) {
		return nil
	}
	if bytes.Equal(bytes.TrimSpace(raw), before) { // As is usual, our types know every field.
		return replacing(&pod.ObjectMeta, &pod.Spec)
	}
	rawTree, beforeTree, afterTree := treeOf(raw), treeOf(before), treeOf(after)
	followContainers(rawTree, beforeTree, afterTree)
	grafted := graftObject(rawTree, beforeTree, afterTree)
	return replacing(grafted["metadata"], grafted["spec"])
}

// replacing sends both parts whole. Most of an injected pod is new, and finding the rest took a third of admission.
func replacing[Metadata, Spec any](metadata Metadata, spec Spec) []jsonpatch.Operation {
	return []jsonpatch.Operation{
		jsonpatch.NewOperation("add", "/metadata", metadata), jsonpatch.NewOperation("add", "/spec", spec),
	}
}

func encode[T *corev1.Pod | object](value T) []byte {
	data, _ := json.Marshal(value) // Plain data always encodes.
	return data
}

func treeOf(pod []byte) (tree object) {
	decoder := json.NewDecoder(bytes.NewReader(pod))
	decoder.UseNumber()
	_ = decoder.Decode(&tree) // It has been a pod, so it is an object.
	return tree
}

// object is a JSON object of unknown shape, which is the point here.
type object = map[string]any

// graft applies to raw the difference between before and after, which are our types' view of it.
func graft(raw, before, after any) any {
	switch after := after.(type) {
	case object:
		rawObject, _ := raw.(object)
		beforeObject, _ := before.(object)
		return graftObject(rawObject, beforeObject, after)
	case []any:
		rawList, _ := raw.([]any)
		beforeList, _ := before.([]any)
		return graftList(rawList, beforeList, after)
	default:
		return after
	}
}

func graftObject(raw, before, after object) object {
	if raw == nil {
		return after
	}
	result := maps.Clone(raw)
	for key := range before {
		if _, kept := after[key]; !kept {
			delete(result, key)
		}
	}
	for key, value := range after {
		if !reflect.DeepEqual(before[key], value) {
			result[key] = graft(raw[key], before[key], value)
		}
	}
	return result
}

// graftList pairs each item with the one that it was. raw and before have the same items in the same order.
func graftList(raw, before, after []any) []any {
	if len(raw) != len(before) {
		return after
	}
	result, paired := slices.Clone(after), make([]bool, len(before))
	for i, item := range after {
		for j := range before {
			if key := identity(item); key != "" && !paired[j] && key == identity(before[j]) {
				result[i], paired[j] = graft(raw[j], before[j], item), true
				break
			}
		}
	}
	return result
}

// identity is the key of an item in the lists that injection changes.
func identity(item any) string {
	fields, _ := item.(object)
	name, _ := fields["name"].(string)
	mountPath, _ := fields["mountPath"].(string)
	return name + mountPath
}

// followContainers copies each container that the change made an init container into that list, to be paired there.
func followContainers(raw, before, after object) {
	list := func(tree object, key string) []any {
		spec, _ := tree["spec"].(object)
		items, _ := spec[key].([]any)
		return items
	}
	const from, to = "containers", "initContainers"
	for i, container := range list(before, from) {
		if !slices.ContainsFunc(list(after, to), func(init any) bool { return identity(init) == identity(container) }) {
			continue
		}
		for _, tree := range []object{raw, before} {
			if spec, ok := tree["spec"].(object); ok && i < len(list(tree, from)) {
				spec[to] = append(list(tree, to), list(tree, from)[i])
			}
		}
	}
}
