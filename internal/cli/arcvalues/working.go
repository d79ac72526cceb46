package arcvalues

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// keepWorking mends the values that both charts have, but that would not give a working operator here as they are.
func (c *conversion) keepWorking() {
	c.convertCredential()
	c.convertReplicas()
	c.convertPod()
	c.avoidClashes()
	if Get[string](c.Values, "admissionWebHooks.existingSecret") == "" {
		c.drop("admissionWebHooks.caBundle", "its certificate names ARC's Service; Paddock issues one of its own")
	}
	if !Get[bool](c.Values, receiver+".enabled") {
		return
	}
	if Get[bool](c.Values, receiver+".ingress.enabled") && !has(c.Values, receiver+".ingress.hosts") {
		c.drop(receiver+".ingress", "it names no host")
	}
	if !Get[bool](c.Values, receiver+".ingress.enabled") {
		c.note(receiver, "the receiver's Service is named paddock-receiver, in a release named paddock; "+
			"point your own Ingress or GitHub's webhook at it")
	}
	if !has(c.Values, receiver+".secret.github_webhook_secret_token") &&
		!strings.Contains(asJSON(c.Values["env"]), "GITHUB_WEBHOOK_SECRET_TOKEN") {
		c.note(receiver, "unlike ARC's, the receiver refuses every delivery until its Secret has "+
			"github_webhook_secret_token, and GitHub's webhook has the same")
	}
}

// convertCredential reads authSecret.enabled as the first charts meant it, where nothing else makes sense.
func (c *conversion) convertCredential() {
	holdsOne := has(c.Values, "authSecret.github_token") || has(c.Values, "authSecret.github_app_private_key")
	if holdsOne && !has(c.Values, "authSecret.create") {
		Set(c.Values, "authSecret.create", true)
		c.note("authSecret", "create: true has been added, so that the credential here is used")
	}
	isCredential := func(variable Values) bool { return isCredentialVariable(Get[string](variable, "name")) }
	if Get[any](c.Values, "authSecret.enabled") == false && !holdsOne &&
		!slices.ContainsFunc(variables(c.Values["env"]), isCredential) {
		c.drop("authSecret.enabled", "env has no credential, so the Secret is read if it exists")
	}
}

func (c *conversion) convertReplicas() {
	replicas, err := Get[json.Number](c.Values, "replicaCount").Int64()
	switch isLeaderless := Get[any](c.Values, "enableLeaderElection") == false; {
	case isLeaderless && err != nil:
		Set(c.Values, "replicaCount", json.Number("1"))
	case isLeaderless && replicas > 1:
		c.drop("enableLeaderElection", "several replicas need a leader")
	case replicas == 1:
		c.note("replicaCount", "with one replica, no runner pod can be created while it restarts; remove this for two")
	}
}

func (c *conversion) convertPod() {
	// Kubernetes did this for ARC. Here the chart's default request could be above the limit.
	for name, limit := range Get[Values](c.Values, "resources.limits") {
		if path := "resources.requests." + name; (name == "cpu" || name == "memory") && !has(c.Values, path) {
			Set(c.Values, path, limit)
		}
	}
	for _, path := range []string{"securityContext.runAsUser", "podSecurityContext.runAsUser"} {
		if Get[json.Number](c.Values, path) == "0" {
			c.drop(path, "Paddock does not run as root")
		}
	}
}

// avoidClashes mends the values that ARC's chart had room for, and Paddock's has not.
func (c *conversion) avoidClashes() {
	if Get[any](c.Values, "serviceAccount.create") == false && !has(c.Values, "serviceAccount.name") {
		c.drop("serviceAccount.create", "it names no account, and Paddock's rights must not go to the default one")
	}
	for _, key := range []string{nameLabel, instanceLabel} {
		if labels := Get[Values](c.Values, "labels"); labels[key] != nil {
			delete(labels, key)
			c.note("labels", "%s is left out: Paddock's Services find its pods by that label", key)
		}
	}
	if fmt.Sprint(Get[any](c.Values, "metrics.port")) == "8081" && !has(c.Values, "healthProbeBindAddress") {
		c.Values["healthProbeBindAddress"] = ":8082"
	}
}
