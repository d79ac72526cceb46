package certs

import (
	"github.com/open-policy-agent/cert-controller/pkg/rotator"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
)

// SelfManaged has Paddock issue its own CA and certificate, for clusters without cert-manager.
type SelfManaged struct {
	// Secret must exist, and be mounted at Dir.
	Secret types.NamespacedName
	Dir    string
	// DNSNames are the names by which the API server calls the webhook. The first is the main one.
	DNSNames []string
	// WebhookConfiguration names both the mutating and the validating one, which get the CA.
	WebhookConfiguration string
}

// Setup adds the rotator to the manager. The CA lasts ten years and the certificate one.
func (s SelfManaged) Setup(manager ctrl.Manager) error {
	return rotator.AddRotator(manager, &rotator.CertRotator{
		SecretKey: s.Secret, CertDir: s.Dir, CAName: "paddock-ca", CAOrganization: "paddock",
		DNSName: s.DNSNames[0], ExtraDNSNames: s.DNSNames[1:],
		IsReady: make(chan struct{}), RequireLeaderElection: true,
		Webhooks: []rotator.WebhookInfo{
			{Name: s.WebhookConfiguration, Type: rotator.Mutating},
			{Name: s.WebhookConfiguration, Type: rotator.Validating},
		},
	})
}
