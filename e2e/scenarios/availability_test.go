package scenarios

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/e2e/certmanager"
	"github.com/paddock/paddock/e2e/harness"
)

var startCertManager = sync.OnceValue(func() error { return certmanager.Start(context.Background(), world.Cluster) })

func needCertManager(t *testing.T) {
	t.Helper()
	require.NoError(t, startCertManager())
}

// admitWithoutPause creates runner pods, as dry runs, until the result is called. It fails the test if one is refused.
func (tm *team) admitWithoutPause() (stop func()) {
	ctx, cancel := context.WithCancel(tm.Context())
	var (
		done     sync.WaitGroup
		admitted int
	)
	done.Go(func() {
		for ; ctx.Err() == nil && assert.NoError(tm, tm.Client.Create(tm.ctx, tm.runnerPod("load", "repository: acme/app"), client.DryRunAll)); admitted++ {
			time.Sleep(10 * time.Millisecond) // Leaves some of the machine to the other tests.
		}
	})
	return func() {
		cancel()
		done.Wait()
		assert.Greater(tm, admitted, 10)
	}
}

// servedCertificate is the one that a replica presents now.
func (tm *team) servedCertificate(replica *harness.Replica) []byte {
	connection, err := tls.Dial("tcp", replica.Admission, &tls.Config{InsecureSkipVerify: true})
	require.NoError(tm, err)
	defer connection.Close()
	return connection.ConnectionState().PeerCertificates[0].Raw
}

func (tm *team) issuedCertificate() []byte {
	secret := &corev1.Secret{}
	_ = tm.Client.Get(tm.ctx, client.ObjectKey{Namespace: tm.Name, Name: tm.Name + "-serving-cert"}, secret)
	if chain, err := cert.ParseCertsPEM(secret.Data[corev1.TLSCertKey]); err == nil {
		return chain[0].Raw
	}
	return nil
}

// serveOnceIssued plays the kubelet, which mounts the Secret once it is there.
func (tm *team) serveOnceIssued(replica *harness.Replica) {
	tm.until(func() error { return tm.MountCertificate(tm.ctx) })
	require.NoError(tm, replica.Serve(tm.ctx))
	tm.namespace = tm.addNamespace(allowedScopes)
}

func (tm *team) launch() *harness.Replica {
	replica, err := tm.Launch()
	require.NoError(tm, err)
	return replica
}

func TestRenewalAndRollingRestartFailNoAdmission(t *testing.T) {
	onCluster(t)
	needCertManager(t)
	tm := install(t, harness.Options{OwnCertificate: true, Values: []string{"replicaCount=2", "enableLeaderElection=true"}, Args: []string{"--shutdown-delay=3s"}})
	tm.serveOnceIssued(tm.launch())
	tm.startReplica()
	tm.up(pool{replicas: 1})
	before, first := tm.uids(), tm.issuedCertificate()
	stop := tm.admitWithoutPause()

	tm.kubectl("-n", tm.Name, "patch", "certificate", tm.Name+"-serving", "--type=merge", "-p", `{"spec": {"duration": "200h"}}`)
	tm.untilTrue("cert-manager renews it", func() bool { return !bytes.Equal(first, tm.issuedCertificate()) })
	// The mounted copy is late. New replicas force new handshakes with the old certificate.
	for _, old := range slices.Clone(tm.Replicas) {
		tm.startReplica()
		old.Terminate()
	}
	assert.Equal(t, first, tm.servedCertificate(tm.Replicas[0]))

	require.NoError(t, tm.MountCertificate(tm.ctx))
	for _, replica := range tm.Replicas {
		tm.untilTrue("the new certificate is served", func() bool { return bytes.Equal(tm.issuedCertificate(), tm.servedCertificate(replica)) })
	}
	assert.InDelta(t, time.Now().Add(200*time.Hour).Unix(), tm.metric("paddock_certificate_expiry_timestamp_seconds"), 600)
	tm.startReplica()
	tm.Replicas[0].Terminate()
	stop()
	assert.Equal(t, before, tm.uids())
	tm.run(2)
}

func TestMissingCertificateIsExplainedAndOwnIssuerWorks(t *testing.T) {
	onCluster(t)
	needCertManager(t)
	tm := install(t, harness.Options{OwnCertificate: true, Values: []string{"certManager.issuerRef.name=ours"}})
	replica := tm.launch()
	tm.untilLog("from issuer ours, says")
	assert.Contains(t, tm.Log(), "Ready=False (DoesNotExist")
	assert.Contains(t, tm.Log(), "Issuer ours does not exist")
	tm.untilTrue("the probe answers", func() bool { return strings.Contains(fmt.Sprint(replica.Ready()), "certificate failed") })

	tm.namespace = tm.Name
	tm.create("{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: ours}, spec: {selfSigned: {}}}")
	tm.serveOnceIssued(replica)
}

func TestFailingIssuerAndOverdueRenewalAreNamed(t *testing.T) {
	onCluster(t)
	needCertManager(t)
	name := newNamespaceName()
	issuer := func(spec string) string {
		return "{apiVersion: cert-manager.io/v1, kind: ClusterIssuer, metadata: {name: " + name + "}, spec: {" + spec + "}}"
	}
	tm := install(t, harness.Options{OwnCertificate: true, Values: []string{"certManager.issuerRef.name=" + name, "certManager.issuerRef.kind=ClusterIssuer"}})
	replica := tm.launch()
	tm.untilLog("ClusterIssuer " + name + " does not exist")
	tm.create(issuer("selfSigned: {}"))
	tm.serveOnceIssued(replica)
	tm.untilPrints(`ok +certificate: trusted`, "doctor")

	t.Log("The issuer breaks while the certificate is good")
	tm.kubectl("patch", "clusterissuer", name, "--type=merge", "-p", `{"spec": {"selfSigned": null, "ca": {"secretName": "missing"}}}`)
	failing := "ClusterIssuer " + name + " is not ready"
	tm.diagnose("certificate", "cannot be renewed; "+failing+` .*"missing" not found`)
	tm.untilLog("cannot be renewed; " + failing)

	t.Log("Its renewal comes and goes")
	// Ten minutes cannot be waited for, so the certificate that cert-manager finds is one that was due an hour ago.
	tm.backdateCertificate(168*time.Hour, 71*time.Hour)
	tm.diagnose("certificate", "is overdue for renewal since .*"+failing)
	tm.untilLog("is overdue for renewal since")

	tm.kubectl("patch", "clusterissuer", name, "--type=merge", "-p", `{"spec": {"selfSigned": {}, "ca": null}}`)
	tm.untilPrints(`ok +certificate: trusted`, "doctor")
}

// backdateCertificate signs the self-signed serving certificate again, with that length of life and that much of it left.
func (tm *team) backdateCertificate(life, left time.Duration) {
	secret := &corev1.Secret{}
	require.NoError(tm, tm.Client.Get(tm.ctx, client.ObjectKey{Namespace: tm.Name, Name: tm.Name + "-serving-cert"}, secret))
	pair, err := tls.X509KeyPair(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey])
	require.NoError(tm, err)
	pair.Leaf.NotBefore, pair.Leaf.NotAfter = time.Now().Add(left-life), time.Now().Add(left)
	signed, err := x509.CreateCertificate(rand.Reader, pair.Leaf, pair.Leaf, pair.Leaf.PublicKey, pair.PrivateKey)
	require.NoError(tm, err)
	text := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})
	secret.Data[corev1.TLSCertKey], secret.Data["ca.crt"] = text, text
	require.NoError(tm, tm.Client.Update(tm.ctx, secret))
}

func TestSelfManagedCertificate(t *testing.T) {
	onCluster(t)
	tm := install(t, harness.Options{OwnCertificate: true, Values: []string{"certManagerEnabled=false"}})
	tm.serveOnceIssued(tm.launch())
	var validating admissionv1.ValidatingWebhookConfiguration
	require.NoError(t, tm.Client.Get(tm.ctx, client.ObjectKey{Name: tm.Name}, &validating))
	for _, webhook := range validating.Webhooks {
		assert.NotEmpty(t, webhook.ClientConfig.CABundle, webhook.Name)
	}
	tm.up(pool{replicas: 1})
}

func TestStandbyGuardsAndTakesOverFromAKilledLeader(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		tm := start(t, values("replicaCount=2", "enableLeaderElection=true"))
		tm.up(pool{replicas: 2})
		tm.startReplica()
		job := tm.hold("ci-0")

		tm.Replicas[0].Kill()
		tm.until(func() error { return tm.TryAdmission(tm.ctx, tm.namespace) })
		tm.requireRefusal(tm.evict("ci-0"), "is running a job")
		tm.finish(job)
		tm.run(3)

		lease := &coordinationv1.Lease{}
		require.NoError(t, tm.Client.Get(tm.ctx, client.ObjectKey{Namespace: tm.Name, Name: tm.Name}, lease))
		assert.EqualValues(t, 1, *lease.Spec.LeaseTransitions)
		assert.Less(t, *lease.Spec.LeaseDurationSeconds, int32(15), "it bounds the take-over, which the benchmark times")
	})
}
