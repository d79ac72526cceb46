package certs

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/wait"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// +kubebuilder:rbac:groups=cert-manager.io,resources=certificates;issuers,verbs=get,roleName=own-namespace

const isItRunning = "check that cert-manager is running"

// ExplainCertificate says why a cert-manager Certificate has not been delivered.
func ExplainCertificate(ctx context.Context, live client.Reader, name client.ObjectKey) string {
	trouble, err := Trouble(ctx, live, name)
	if err != nil {
		return fmt.Sprintf("Certificate %s cannot be read: %v", name, err)
	}
	return cmp.Or(trouble,
		fmt.Sprintf("Certificate %s is ready; the kubelet can take a minute to mount its Secret", name))
}

// Trouble says what keeps cert-manager from issuing or renewing a Certificate, or is empty if nothing does.
// An issuer that is missing or failing counts even while the last certificate is still good.
func Trouble(ctx context.Context, live client.Reader, name client.ObjectKey) (string, error) {
	certificate := &cmapi.Certificate{}
	switch err := live.Get(ctx, name, certificate); {
	case meta.IsNoMatchError(err):
		return "cert-manager is not installed; install it, or set the chart value certManagerEnabled=false", nil
	case apierrors.IsNotFound(err):
		return fmt.Sprintf("Certificate %s does not exist; install or upgrade Paddock again", name), nil
	case err != nil:
		return "", err
	}
	own, issuers := certificateTrouble(certificate, time.Now()), issuerTrouble(ctx, live, certificate)
	if own == "" && issuers == "" {
		return "", nil
	}
	return fmt.Sprintf("Certificate %s, from issuer %s, %s", name, certificate.Spec.IssuerRef.Name,
		strings.TrimSuffix(cmp.Or(own, "cannot be renewed")+"; "+issuers, "; ")), nil
}

func certificateTrouble(certificate *cmapi.Certificate, now time.Time) string {
	var (
		status  = certificate.Status
		said    []string
		isReady bool
	)
	for _, c := range status.Conditions {
		said = append(said, fmt.Sprintf("%s=%s (%s: %s)", c.Type, c.Status, c.Reason, c.Message))
		isReady = isReady || c.Type == cmapi.CertificateConditionReady && c.Status == cmmeta.ConditionTrue
	}
	switch says := "says " + strings.Join(said, ", "); {
	case len(said) == 0:
		return "has no status; " + isItRunning
	case isOverdue(status, now):
		if isReady && len(said) == 1 { // A renewal that has begun shows as a second condition.
			says = "no renewal has begun; " + isItRunning
		}
		return fmt.Sprintf("is overdue for renewal since %s, and expires at %s: %s",
			status.RenewalTime.UTC().Format(time.RFC3339), status.NotAfter.UTC().Format(time.RFC3339), says)
	case !isReady:
		return says
	default:
		return ""
	}
}

// isOverdue gives a renewal ten minutes, or a tenth of the time that the certificate has left for it.
func isOverdue(status cmapi.CertificateStatus, now time.Time) bool {
	if status.RenewalTime == nil || status.NotAfter == nil {
		return false
	}
	return now.Sub(status.RenewalTime.Time) > min(10*time.Minute, status.NotAfter.Sub(status.RenewalTime.Time)/10)
}

// issuerTrouble is empty for an issuer that cannot be read, as one of another project's kinds cannot.
func issuerTrouble(ctx context.Context, live client.Reader, certificate *cmapi.Certificate) string {
	reference := certificate.Spec.IssuerRef
	if reference.Group != "" && reference.Group != cmapi.SchemeGroupVersion.Group {
		return ""
	}
	var issuer cmapi.GenericIssuer = &cmapi.Issuer{}
	kind, key := cmapi.IssuerKind, client.ObjectKey{Namespace: certificate.Namespace, Name: reference.Name}
	if reference.Kind == cmapi.ClusterIssuerKind {
		issuer, kind, key.Namespace = &cmapi.ClusterIssuer{}, cmapi.ClusterIssuerKind, ""
	}
	if err := live.Get(ctx, key, issuer); apierrors.IsNotFound(err) {
		return fmt.Sprintf("%s %s does not exist; create it, or correct the chart value certManager.issuerRef",
			kind, key.Name)
	} else if err != nil {
		return ""
	}
	for _, c := range issuer.GetStatus().Conditions {
		if c.Type == cmapi.IssuerConditionReady && c.Status != cmmeta.ConditionTrue {
			return fmt.Sprintf("%s %s is not ready (%s: %s)", kind, key.Name, c.Reason, c.Message)
		}
	}
	return ""
}

// Renewals logs a Certificate's trouble as it changes, which can be days before admission would fail.
type Renewals struct {
	Live        client.Reader
	Certificate client.ObjectKey
	Interval    time.Duration
}

// NeedLeaderElection implements manager.LeaderElectionRunnable: any replica's log may be the one that is read.
func (Renewals) NeedLeaderElection() bool { return false }

// Start implements manager.Runnable.
func (r Renewals) Start(ctx context.Context) error {
	log, last := ctrl.Log.WithName("certs"), ""
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		switch trouble, err := Trouble(ctx, r.Live, r.Certificate); {
		case err != nil || trouble == last:
		case trouble == "":
			last = ""
			log.Info("cert-manager keeps the serving certificate current again")
		default:
			last = trouble
			log.Info("The serving certificate needs attention: " + trouble)
		}
	}, r.Interval)
	return nil
}
