package kubesim

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/uuid"
)

// review is a write that webhooks may be asked about.
type review struct {
	operation     admissionv1.Operation
	before, after *object
	options       *metav1.DeleteOptions
}

// webhook has all the fields of a mutating one that matter here.
type webhook = registrationv1.ValidatingWebhook

func (c *Cluster) webhooks(r *resource) (all []webhook) {
	for _, o := range c.list(r, "") {
		all = append(all, as[registrationv1.ValidatingWebhookConfiguration](o).Webhooks...)
	}
	return all
}

func (c *Cluster) mutate(ctx context.Context, ask call, r review) (*object, error) {
	for _, hook := range c.webhooks(mutatingWebhooks) {
		patch, err := c.consult(ctx, hook, ask, r)
		if len(patch) > 0 {
			r.after, err = patched(ask, r.after, types.JSONPatchType, patch)
		}
		if err != nil {
			return nil, err
		}
	}
	return r.after, nil
}

func (c *Cluster) validate(ctx context.Context, ask call, r review) error {
	for _, hook := range c.webhooks(validatingWebhooks) {
		if _, err := c.consult(ctx, hook, ask, r); err != nil {
			return err
		}
	}
	return nil
}

// consult asks a webhook, if the write is its business.
func (c *Cluster) consult(ctx context.Context, hook webhook, ask call, r review) (patch []byte, _ error) {
	if !c.selects(hook, ask, r) {
		return nil, nil
	}
	request := requestFor(ask, r)
	isWanted, err := meetsConditions(hook, request, r)
	if !isWanted {
		return nil, err
	}
	response, err := c.send(ctx, hook, request, r)
	for i := 0; err == nil && ask.answer != nil && i < len(response.Warnings); i++ {
		warning, _ := utilnet.NewWarningHeader(299, "", response.Warnings[i])
		ask.answer.Add("Warning", warning)
	}
	switch {
	case err != nil && *hook.FailurePolicy == registrationv1.Ignore:
		return nil, nil
	case err != nil:
		return nil, apierrors.NewInternalError(fmt.Errorf("failed calling webhook %q: %w", hook.Name, err))
	case response.Allowed:
		return response.Patch, nil
	}
	status := *response.Result
	status.Status, status.Code = metav1.StatusFailure, max(status.Code, http.StatusBadRequest)
	status.Message = fmt.Sprintf("admission webhook %q denied the request: %s", hook.Name, status.Message)
	return nil, &apierrors.StatusError{ErrStatus: status}
}

func requestFor(ask call, r review) *admissionv1.AdmissionRequest {
	request := &admissionv1.AdmissionRequest{
		UID: uuid.NewUUID(), Kind: metav1.GroupVersionKind(cmp.Or(r.after, r.before).GroupVersionKind()),
		Resource:    metav1.GroupVersionResource(ask.kind.GroupVersion().WithResource(ask.plural)),
		SubResource: ask.subresource, Namespace: ask.Namespace, Name: ask.Name, Operation: r.operation,
		DryRun: &ask.isDryRun,
	}
	request.UserInfo.Username = ask.user
	if request.Options.Raw, _ = json.Marshal(metav1.UpdateOptions{FieldManager: ask.manager}); r.options != nil {
		request.Options.Raw, _ = json.Marshal(r.options)
	}
	return request
}

func (c *Cluster) send(
	ctx context.Context, hook webhook, request *admissionv1.AdmissionRequest, r review,
) (*admissionv1.AdmissionResponse, error) {
	if r.before != nil {
		request.OldObject.Raw = r.before.json()
	}
	if r.after != nil {
		request.Object.Raw = r.after.json()
	}
	exchange := admissionv1.AdmissionReview{Request: request}
	exchange.SetGroupVersionKind(admissionv1.SchemeGroupVersion.WithKind("AdmissionReview"))
	body, _ := json.Marshal(exchange)
	ctx, cancel := context.WithTimeout(ctx, time.Duration(*hook.TimeoutSeconds)*time.Second)
	defer cancel()
	service := hook.ClientConfig.Service
	post, _ := http.NewRequestWithContext(ctx, http.MethodPost,
		"http://"+service.Name+"."+service.Namespace+".svc"+*service.Path, bytes.NewReader(body))
	post.Header.Set("Content-Type", "application/json")
	response, err := c.Services.RoundTrip(post)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	err = json.NewDecoder(response.Body).Decode(&exchange)
	return exchange.Response, err
}
