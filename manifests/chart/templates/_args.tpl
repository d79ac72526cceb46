{{/* The operator's flags, as a YAML list. */}}
{{- define "paddock.args" -}}
{{- $v := .Values -}}
{{- $name := include "paddock.fullname" . -}}
{{- $mode := include "paddock.certificateMode" . -}}
{{- $flags := dict
  "port" (include "paddock.webhookPort" .)
  "cert-dir" "/var/run/paddock/tls"
  "cert-manager-certificate" (ternary (printf "%s-serving" $name) "" (eq $mode "cert-manager"))
  "health-probe-bind-address" $v.healthProbeBindAddress
  "metrics-addr" (printf ":%d" (int $v.metrics.port))
  "metrics-secure" (ternary "false" "true" (eq (toString $v.metrics.secure) "false"))
  "shutdown-delay" "10s"
  "enable-leader-election" $v.enableLeaderElection
  "leader-election-id" (default $name $v.leaderElectionId)
  "log-level" (include "paddock.text" $v.logLevel)
  "log-format" $v.logFormat
  "opt-in-value" $v.optInValue
  "watch-namespace" (include "paddock.namespaces" . | fromJsonArray | join ",")
  "default-allowed-scopes" (join "," $v.defaultAllowedScopes)
  "github-secret" (ternary $v.authSecret.name "" $v.authSecret.enabled)
  "github-enterprise-url" $v.githubEnterpriseServerURL
  "github-url" $v.githubURL
  "github-upload-url" $v.githubUploadURL
  "runner-github-url" $v.runnerGithubURL
  "runner-image" $v.image.actionsRunnerRepositoryAndTag
  "official-runner-image" $v.image.officialRunnerRepositoryAndTag
  "docker-image" $v.image.dindSidecarRepositoryAndTag
  "rootless-docker-image" $v.image.rootlessDindSidecarRepositoryAndTag
  "default-docker-daemon" $v.defaultDockerDaemon
  "teams-trust-each-other" $v.teamsTrustEachOther
  "docker-gid" (include "paddock.text" $v.dockerGID)
  "docker-registry-mirror" $v.dockerRegistryMirror
  "common-runner-labels" (join "," $v.commonRunnerLabels)
  "runner-status-update-hook" $v.runner.statusUpdateHook.enabled
  "provide-service-account" $v.rbac.allowGrantingKubernetesContainerModePermissions
  "scale-sets" $v.scaleSets.enabled
  "sync-period" $v.syncPeriod
  "default-scale-down-delay" $v.defaultScaleDownDelay
  "webhook-addr" (ternary (printf ":%d" (int $v.githubWebhookServer.port)) "" $v.githubWebhookServer.enabled)
  "github-webhook-secret" (ternary $v.githubWebhookServer.secret.name "" $v.githubWebhookServer.enabled)
-}}
{{- if eq $mode "self-managed" -}}
{{- $_ := set $flags "self-managed-cert-secret" (include "paddock.servingSecret" .) -}}
{{- $_ := set $flags "webhook-dns-names" (include "paddock.dnsNames" .) -}}
{{- $_ := set $flags "webhook-configuration" $name -}}
{{- end -}}
{{- if $v.cache.enabled -}}
{{- $_ := set $flags "cache-url" (printf "https://%s" (include "paddock.cacheHost" .)) -}}
{{- $_ := set $flags "cache-ca-file" "/var/run/paddock/cache/ca.crt" -}}
{{- end -}}
{{- $podDefaults := dict -}}
{{- range $field, $value := $v.podDefaults -}}
{{- if kindIs "map" $value -}}
{{- $set := dict -}}
{{- range $key, $item := $value -}}
{{- if or $item (ne $field "proxy") -}}{{- $_ := set $set $key $item -}}{{- end -}}
{{- end -}}
{{- $value = $set -}}
{{- end -}}
{{- if $value -}}{{- $_ := set $podDefaults $field $value -}}{{- end -}}
{{- end -}}
{{- if $podDefaults -}}
{{- /* The kubelet would expand $(NAME) in an argument. */ -}}
{{- $_ := set $flags "pod-defaults" (toJson $podDefaults | replace "$" "\\u0024") -}}
{{- end -}}
{{- $prices := list -}}
{{- range $resource, $price := $v.prices -}}{{- $prices = append $prices (printf "%s=%v" $resource $price) -}}{{- end -}}
{{- $_ := set $flags "prices" (join "," $prices) -}}
{{- $sizes := deepCopy (default dict $v.sizes) -}}
{{- range $size := $sizes -}}
{{- /* To --set, a number with a point is text. */ -}}
{{- if and $size (hasKey $size "price") -}}{{- $_ := set $size "price" (float64 $size.price) -}}{{- end -}}
{{- end -}}
{{- if $sizes -}}{{- $_ := set $flags "sizes" (toJson $sizes) -}}{{- end -}}
{{- $args := list (printf "--allowed-github-hosts=%s" (join "," $v.allowedGitHubHosts)) -}}
{{- range $flag, $value := $flags -}}
{{- if $value -}}{{- $args = append $args (printf "--%s=%v" $flag $value) -}}{{- end -}}
{{- end -}}
{{- range $v.image.actionsRunnerImagePullSecrets -}}
{{- if kindIs "map" . -}}
{{- $args = append $args (printf "--runner-image-pull-secret=%s" .name) -}}
{{- else -}}
{{- $args = append $args (printf "--runner-image-pull-secret=%s" .) -}}
{{- end -}}
{{- end -}}
{{- concat $args $v.extraArgs | toYaml -}}
{{- end -}}
