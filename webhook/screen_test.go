package webhook

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	admissionv1 "k8s.io/api/admission/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

func TestHugeQuantitiesReachNoHandler(t *testing.T) {
	pod := func(cpu string) string {
		return fmt.Sprintf(`{"spec": {"containers": [{"env": [{"value": "12e45678"}], "resources": {"limits": {"cpu": %q}}}]}}`, cpu)
	}
	owner := func(cpu string) string { return `{"spec": {"template": ` + pod(cpu) + `}}` }
	const huge = "100e1999999998"
	for name, c := range map[string]struct {
		kind, old, object string
		allowed           bool
	}{
		"a usual pod":          {"Pod", "", pod("1e3"), true},
		"a pod":                {"Pod", "", pod(huge), false},
		"many digits":          {"Pod", "", pod(strings.Repeat("7", 100) + "m"), false},
		"a Job":                {"Job", "", owner(huge), false},
		"a StatefulSet":        {"StatefulSet", "", owner(huge), false},
		"an edit":              {"StatefulSet", owner("1"), owner(huge), false},
		"one that is stored":   {"StatefulSet", owner(huge), owner(huge), true},
		"a pod that is stored": {"Pod", pod(huge), pod(huge), true},
	} {
		var request admission.Request
		request.Kind.Kind, request.Object.Raw, request.OldObject.Raw = c.kind, []byte(c.object), []byte(c.old)
		if c.old != "" {
			request.Operation = admissionv1.Update
		}
		response := screened(func(context.Context, admission.Request) admission.Response { return admission.Allowed("") })(t.Context(), request)
		if assert.Equal(t, c.allowed, response.Allowed, name) && !c.allowed {
			assert.Contains(t, response.Result.Message, "containers[0].resources.limits[cpu]: Invalid value: write a quantity", name)
		}
	}
}
