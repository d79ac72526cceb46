package arcvalues

const legacyChart, scaleSetChart = "actions-runner-controller", "gha-runner-scale-set-controller"

type rename struct{ from, to string }

// renames are the settings that have another name in Paddock's chart.
var renames = []rename{
	// The legacy chart.
	{"controller.enableLeaderElection", "enableLeaderElection"},
	{"controller.leaderElectionId", "leaderElectionId"},

	// The scale-set controller's chart.
	{"flags.logLevel", "logLevel"},
	{"flags.logFormat", "logFormat"},
	{"flags.healthProbeBindAddress", "healthProbeBindAddress"},
	{"volumes", "additionalVolumes"},
	{"volumeMounts", "additionalVolumeMounts"},

	// Its experimental form.
	{"controller.replicaCount", "replicaCount"},
	{"controller.serviceAccount", "serviceAccount"},
	{"controller.metrics", "metrics"},
	{"controller.pprof", "pprof"},
	{"controller.manager.container.pullPolicy", "image.pullPolicy"},
	{"controller.manager.container.env", "env"},
	{"controller.manager.container.resources", "resources"},
	{"controller.manager.container.securityContext", "securityContext"},
	{"controller.pod.metadata.labels", "podLabels"},
	{"controller.pod.metadata.annotations", "podAnnotations"},
	{"controller.pod.volumeMounts", "additionalVolumeMounts"},
	{"controller.pod.spec.volumes", "additionalVolumes"},
	{"controller.pod.spec.securityContext", "podSecurityContext"},
	{"controller.pod.spec.priorityClassName", "priorityClassName"},
	{"controller.pod.spec.nodeSelector", "nodeSelector"},
	{"controller.pod.spec.tolerations", "tolerations"},
	{"controller.pod.spec.affinity", "affinity"},
	{"controller.pod.spec.topologySpreadConstraints", "topologySpreadConstraints"},
	{"controller.pod.spec.hostNetwork", "hostNetwork"},
	{"controller.pod.spec.dnsPolicy", "dnsPolicy"},
}

// flags are the settings that become one of the operator's flags.
var flags = []rename{
	{"flags.k8sClientRateLimiterQPS", "--k8s-client-rate-limiter-qps"},
	{"flags.k8sClientRateLimiterBurst", "--k8s-client-rate-limiter-burst"},
	{"pprof.addr", "--pprof-addr"},
}

// unused are the settings that have no meaning here.
var unused = []struct {
	why   string
	paths []string
}{
	{"the receiver runs in the operator's own pods, with their settings and their credential",
		under("githubWebhookServer",
			"replicaCount", "logFormat", "logLevel", "syncPeriod", "imagePullSecrets", "nameOverride",
			"fullnameOverride", "serviceAccount", "podAnnotations", "podLabels", "podSecurityContext",
			"securityContext", "resources", "nodeSelector", "tolerations", "affinity", "topologySpreadConstraints",
			"priorityClassName", "podDisruptionBudget", "terminationGracePeriodSeconds", "lifecycle",
			"secret.enabled", "secret.github_token", "secret.github_app_id", "secret.github_app_installation_id",
			"secret.github_app_private_key")},
	{"Paddock always asks which runner groups a repository can use", []string{
		"githubWebhookServer.useRunnerGroupsVisibility",
	}},
	{"each delivery is stored at once, with no queue", []string{"githubWebhookServer.queueLimit"}},
	{"the operator serves the metrics of jobs itself", []string{
		"actionsMetrics", "actionsMetricsServer", "metrics.listenerAddr", "metrics.listenerEndpoint",
	}},
	{"the operator checks who reads its metrics, without a proxy", []string{"metrics.proxy", "kube_rbac_proxy"}},
	{"the ServiceMonitor stays beside the Secret with its CA", []string{"metrics.serviceMonitor.namespace"}},
	{"only the API server calls the admission webhooks, through a Service of the chart's own", []string{
		"service", "ingress",
	}},
	{"give Helm that namespace with --namespace", []string{"namespaceOverride"}},
	{"one replica does the work, and replicaCount sets how many stand by", []string{"autoscaling"}},
	{"the operator starts without a credential", []string{"createDummySecret"}},
	{"GitHub is asked only for what has changed", []string{"githubAPICacheDuration"}},
	{"a rollout always waits for running jobs", []string{"flags.updateStrategy"}},
	{"Paddock paces its own work", []string{
		"flags.runnerMaxConcurrentReconciles", "runnerMaxConcurrentReconciles", "flags.rateLimiter",
	}},
	{"the labels by which GitOps tools track a set never reach its pods, and its other labels always do", []string{
		"flags.excludeLabelPropagationPrefixes",
	}},
	{"these are for ARC's program; Paddock's flags go in extraArgs", under("controller.manager.container",
		"extraArgs", "extraPorts")},
	{"Paddock's chart has no such setting", []string{"controller.metadata", "controller.pod.spec"}},
}

func under(parent string, names ...string) (paths []string) {
	for _, name := range names {
		paths = append(paths, parent+"."+name)
	}
	return paths
}
