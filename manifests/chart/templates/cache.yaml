{{- $cache := .Values.cache }}
{{- if $cache.enabled }}
{{- $name := printf "%s-cache" (include "paddock.fullname" .) }}
{{- $secret := include "paddock.cacheSecret" . }}
{{- $host := include "paddock.cacheHost" . }}
{{- /* A name of its own keeps these pods out of the operator's Service and disruption budget. */}}
{{- $selector := dict "app.kubernetes.io/name" "paddock-cache" "app.kubernetes.io/instance" .Release.Name }}
{{- $labels := merge (deepCopy $selector) .Values.labels }}
{{- $metadata := dict "name" $name "namespace" .Release.Namespace "labels" $labels }}
{{- $issuers := $cache.issuers }}
{{- if not $issuers }}
{{- $server := .Values.githubEnterpriseServerURL | trimSuffix "/" | trimSuffix "/api/v3" }}
{{- $issuers = list (ternary (printf "%s/_services/token" $server) "https://token.actions.githubusercontent.com" (ne $server "")) }}
{{- with regexFind "[a-z0-9-]+[.]ghe[.]com$" $server }}{{ $issuers = list (printf "https://token.actions.%s" .) }}{{ end }}
{{- end }}
{{- if and (gt (int $cache.replicas) 1) (not $cache.bucket) }}
{{- fail "cache.replicas above 1 needs cache.bucket, since a volume has room for one server" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata: {{ toJson $metadata }}
spec:
  replicas: {{ $cache.replicas }}
  strategy:
    type: {{ ternary "Recreate" "RollingUpdate" (empty $cache.bucket) }}
  selector:
    matchLabels: {{ toJson $selector }}
  template:
    metadata:
      labels: {{ toJson $labels }}
    spec:
      automountServiceAccountToken: false
      securityContext: {{ toJson $cache.podSecurityContext }}
      {{- range $field, $value := merge (pick $cache "serviceAccountName" "nodeSelector" "tolerations") (pick .Values "imagePullSecrets" "priorityClassName") }}
      {{- if $value }}
      {{ $field }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
      containers:
        - name: cache
          image: "{{ .Values.image.repository }}:{{ default .Chart.AppVersion .Values.image.tag }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - cache-server
            - --addr=:8443
            - --metrics-addr=:8080
            - --admin-addr=127.0.0.1:8082
            - --cert-dir=/var/run/paddock/tls
            - {{ printf "--storage=%s" (default "file:///cache" $cache.bucket) | quote }}
            - {{ printf "--issuer=%s" (join "," $issuers) | quote }}
            - {{ printf "--size=%s" $cache.size | quote }}
            - {{ printf "--repository-quota=%s" $cache.repositoryQuota | quote }}
          env: {{ toJson $cache.env }}
          ports:
            - {name: https, containerPort: 8443}
            - {name: metrics, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            periodSeconds: 2
            timeoutSeconds: 3
          resources: {{ toJson $cache.resources }}
          securityContext: {{ toJson .Values.securityContext }}
          volumeMounts:
            - {name: tls, mountPath: /var/run/paddock/tls, readOnly: true}
            {{- if .Values.podDefaults.caBundle }}
            - {name: ca, mountPath: /etc/pki/tls/certs, readOnly: true}
            {{- end }}
            {{- if not $cache.bucket }}
            - {name: cache, mountPath: /cache}
            {{- end }}
      volumes:
        - {name: tls, secret: {secretName: {{ $secret | quote }}}}
        {{- if .Values.podDefaults.caBundle }}
        - {name: ca, configMap: {name: {{ $name }}}}
        {{- end }}
        {{- if not $cache.bucket }}
        - {name: cache, persistentVolumeClaim: {claimName: {{ $name }}}}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata: {{ toJson $metadata }}
spec:
  selector: {{ toJson $selector }}
  ports:
    - {name: https, port: 443, targetPort: https}
    - {name: metrics, port: 8080, targetPort: metrics}
{{- with .Values.podDefaults.caBundle }}
---
# For an issuer or a bucket with a private CA. Go reads this folder beside the image's own.
apiVersion: v1
kind: ConfigMap
metadata: {{ toJson $metadata }}
data: {ca.crt: {{ toJson . }}}
{{- end }}
{{- if not $cache.bucket }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {{ toJson $metadata }}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: {{ $cache.size | quote }}}}
  {{- with $cache.storageClassName }}
  storageClassName: {{ quote . }}
  {{- end }}
{{- end }}
{{- if $cache.existingSecret }}
{{- else if eq (include "paddock.certificateMode" .) "cert-manager" }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {{ toJson $metadata }}
spec:
  secretName: {{ $secret }}
  dnsNames: [{{ $host | quote }}]
  duration: {{ .Values.certManager.duration }}
  renewBefore: {{ .Values.certManager.renewBefore }}
  privateKey: {algorithm: ECDSA, rotationPolicy: Always}
  issuerRef: {{ default (dict "name" (printf "%s-ca" (include "paddock.fullname" .))) .Values.certManager.issuerRef | toJson }}
{{- else }}
{{- $data := get (lookup "v1" "Secret" .Release.Namespace $secret) "data" }}
{{- if not $data }}
{{- $ca := genCA $name 3650 }}
{{- $pair := genSignedCert $name nil (list $host) 3650 $ca }}
{{- $data = dict "ca.crt" (b64enc $ca.Cert) "tls.crt" (b64enc $pair.Cert) "tls.key" (b64enc $pair.Key) }}
{{- end }}
---
apiVersion: v1
kind: Secret
metadata: {{ merge (dict "name" $secret) $metadata | toJson }}
data: {{ toJson $data }}
{{- end }}
{{- if .Values.metrics.serviceMonitor.enable }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{ merge (dict "labels" (deepCopy .Values.metrics.serviceMonitor.labels)) $metadata | toJson }}
spec:
  selector:
    matchLabels: {{ toJson $selector }}
  endpoints:
    - {port: metrics, interval: {{ .Values.metrics.serviceMonitor.interval }}}
{{- end }}
{{- end }}
