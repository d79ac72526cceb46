package controller

import (
	"context"
	"encoding/json"

	"gomodules.xyz/jsonpatch/v2"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Field is a whole field for SetFields, by its JSON pointer.
func Field[T any](path string, value T) jsonpatch.Operation {
	return jsonpatch.NewOperation("add", path, value)
}

// SetFields replaces fields of exactly this object, and returns it as it is stored then.
// An update would keep losing to the writes of the object's status.
func SetFields[T any, P Object[T]](
	ctx context.Context, writer client.Writer, object P, fields []jsonpatch.Operation, options ...client.PatchOption,
) (P, error) {
	data, err := json.Marshal(append(fields, jsonpatch.NewOperation("replace", "/metadata/uid", object.GetUID())))
	if err != nil {
		return nil, err
	}
	stored := P(new(T))
	stored.SetNamespace(object.GetNamespace())
	stored.SetName(object.GetName())
	return stored, writer.Patch(ctx, stored, client.RawPatch(types.JSONPatchType, data), options...)
}
