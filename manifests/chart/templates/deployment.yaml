{{- if and (gt (int .Values.replicaCount) 1) (not .Values.enableLeaderElection) }}
{{- fail "replicaCount above 1 needs enableLeaderElection: true" }}
{{- end }}
{{- if regexMatch "(actions-runner|gha-runner-scale-set)-controller[^/]*$" .Values.image.repository }}
{{- fail (printf "image.repository is %s, which is ARC's image and cannot run Paddock; remove image.repository and image.tag, or set them to your copy of Paddock's image. \"paddock convert values FILE\" converts a whole file" .Values.image.repository) }}
{{- end }}
{{- $receiver := .Values.githubWebhookServer -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "paddock.metadata" (list . "") | nindent 2 }}
    {{- if .Values.scaleSets.enabled }}
    # The chart gha-runner-scale-set finds its controller by these.
    app.kubernetes.io/part-of: gha-rs-controller
    actions.github.com/controller-service-account-name: {{ include "paddock.serviceAccount" . | quote }}
    actions.github.com/controller-service-account-namespace: {{ .Release.Namespace | quote }}
    {{- $namespaces := include "paddock.namespaces" . | fromJsonArray }}
    {{- if eq (len $namespaces) 1 }}
    actions.github.com/controller-watch-single-namespace: {{ first $namespaces | quote }}
    {{- end }}
    {{- end }}
spec:
  replicas: {{ .Values.replicaCount }}
  strategy:
    {{- if not .Values.enableLeaderElection }}
    type: Recreate
    {{- else if .Values.hostNetwork }}
    # An extra pod would need a node whose ports are free.
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
    {{- else }}
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
    {{- end }}
  selector:
    matchLabels:
      {{- include "paddock.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "paddock.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "paddock.serviceAccount" . }}
      terminationGracePeriodSeconds: 45
      {{- $dnsPolicy := default (ternary "ClusterFirstWithHostNet" "" .Values.hostNetwork) .Values.dnsPolicy }}
      {{- $passed := pick .Values "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" "hostNetwork" "topologySpreadConstraints" }}
      {{- range $field, $value := merge (dict "securityContext" .Values.podSecurityContext "dnsPolicy" $dnsPolicy) $passed }}
      {{- if $value }}
      {{- dict $field $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- if not .Values.topologySpreadConstraints }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "paddock.selectorLabels" . | nindent 14 }}
      {{- end }}
      containers:
        - name: paddock
          image: "{{ .Values.image.repository }}:{{ default .Chart.AppVersion .Values.image.tag }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            {{- include "paddock.args" . | nindent 12 }}
          env:
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
            {{- if kindIs "slice" .Values.env }}
            {{- with .Values.env }}{{ toYaml . | nindent 12 }}{{ end }}
            {{- else }}
            {{- range $name, $value := .Values.env }}
            - name: {{ $name | quote }}
              value: {{ include "paddock.text" $value | quote }}
            {{- end }}
            {{- end }}
          ports:
            - {name: admission, containerPort: {{ include "paddock.webhookPort" . }}}
            - {name: metrics, containerPort: {{ .Values.metrics.port }}}
            - {name: health, containerPort: {{ splitList ":" .Values.healthProbeBindAddress | last }}}
            {{- if $receiver.enabled }}
            - {name: receiver, containerPort: {{ $receiver.port }}}
            {{- end }}
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 2
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            {{- toYaml .Values.securityContext | nindent 12 }}
          volumeMounts:
            - {name: tls, mountPath: /var/run/paddock/tls, readOnly: true}
            {{- if .Values.cache.enabled }}
            - {name: cache-ca, mountPath: /var/run/paddock/cache, readOnly: true}
            {{- end }}
            {{- with .Values.additionalVolumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        # Optional, so that the operator starts without a certificate and can say why there is none.
        - name: tls
          secret: {secretName: {{ include "paddock.servingSecret" . | quote }}, optional: true}
        {{- if .Values.cache.enabled }}
        - name: cache-ca
          secret: {secretName: {{ include "paddock.cacheSecret" . | quote }}, optional: true, items: [{key: ca.crt, path: ca.crt}]}
        {{- end }}
        {{- with .Values.additionalVolumes }}{{ toYaml . | nindent 8 }}{{ end }}
{{- with .Values.podDisruptionBudget }}
{{- if .enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "paddock.metadata" (list $ "") | nindent 2 }}
spec:
  {{- if .minAvailable }}
  minAvailable: {{ .minAvailable }}
  {{- else }}
  maxUnavailable: {{ .maxUnavailable }}
  {{- end }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "paddock.selectorLabels" $ | nindent 6 }}
{{- end }}
{{- end }}
