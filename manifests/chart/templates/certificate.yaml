{{- $name := include "paddock.fullname" . }}
{{- $mode := include "paddock.certificateMode" . }}
{{- if eq $mode "self-managed" }}
# The operator fills this in.
apiVersion: v1
kind: Secret
metadata:
  {{- include "paddock.metadata" (list . "-serving-cert") | nindent 2 }}
{{- else if eq $mode "cert-manager" }}
{{- if not .Values.certManager.issuerRef }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "paddock.metadata" (list . "-self-signed") | nindent 2 }}
spec:
  selfSigned: {}
---
# The CA outlives the serving certificates, so a pod whose mounted copy is behind is still trusted.
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "paddock.metadata" (list . "-ca") | nindent 2 }}
spec:
  isCA: true
  commonName: {{ $name }}-ca
  secretName: {{ $name }}-ca
  duration: 87600h
  privateKey: {algorithm: ECDSA, rotationPolicy: Never}
  issuerRef: {name: {{ $name }}-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "paddock.metadata" (list . "-ca") | nindent 2 }}
spec:
  ca: {secretName: {{ $name }}-ca}
---
{{- end }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "paddock.metadata" (list . "-serving") | nindent 2 }}
spec:
  secretName: {{ include "paddock.servingSecret" . }}
  dnsNames: {{ include "paddock.dnsNames" . | splitList "," | toJson }}
  duration: {{ .Values.certManager.duration }}
  renewBefore: {{ .Values.certManager.renewBefore }}
  privateKey: {algorithm: ECDSA, rotationPolicy: Always}
  issuerRef: {{ default (dict "name" (printf "%s-ca" $name)) .Values.certManager.issuerRef | toJson }}
{{- end }}
