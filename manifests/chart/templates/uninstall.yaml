{{- /*
Only Helm itself knows to keep a hook for later. Whoever applies the output of "helm template" would run this one at
once, so it is left out where there is no cluster to look into. They run "paddock uninstall" themselves.
*/}}
{{- if lookup "v1" "Namespace" "" "kube-system" }}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "paddock.metadata" (list . "-uninstall") | nindent 2 }}
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-output-log-policy: hook-failed
spec:
  # Another try after "paddock uninstall --undo" would start it all again.
  backoffLimit: 0
  podFailurePolicy:
    rules:
      - {action: Ignore, onPodConditions: [{type: DisruptionTarget, status: "True"}]}
  ttlSecondsAfterFinished: 86400
  template:
    metadata:
      # The operator's own labels would put it behind the Service.
      labels:
        {{- merge (dict "app.kubernetes.io/name" "paddock-uninstall") (include "paddock.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      restartPolicy: Never
      serviceAccountName: {{ include "paddock.serviceAccount" . }}
      {{- $passed := pick .Values "imagePullSecrets" "nodeSelector" "tolerations" "priorityClassName" "hostNetwork" }}
      {{- $affinity := pick (default dict .Values.affinity) "nodeAffinity" }}
      {{- range $field, $value := merge (dict "securityContext" .Values.podSecurityContext "affinity" $affinity) $passed }}
      {{- if $value }}
      {{- dict $field $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      containers:
        - name: uninstall
          image: "{{ .Values.image.repository }}:{{ default .Chart.AppVersion .Values.image.tag }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [uninstall, --namespace={{ .Release.Namespace }}, {{ include "paddock.fullname" . | quote }}]
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            {{- toYaml .Values.securityContext | nindent 12 }}
{{- end }}
