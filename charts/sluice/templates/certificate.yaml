{{- $name := include "sluice.fullname" . }}
{{- if not .Values.certManager.enabled -}}
# Sluice puts its CA here. Rendering it empty keeps every render the same.
apiVersion: v1
kind: Secret
metadata: {{- include "sluice.metadata" (list . "-ca" nil) | nindent 2 }}
type: Opaque
{{- else -}}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {{- include "sluice.metadata" (list . "" nil) | nindent 2 }}
spec:
  secretName: {{ $name }}-tls
  dnsNames: [{{ $name }}.{{ .Release.Namespace }}.svc]
  issuerRef: {{- .Values.certManager.issuerRef | default (dict "name" $name) | toYaml | nindent 4 }}
{{- if not .Values.certManager.issuerRef }}
---
# A long-lived CA, so that renewing the certificate leaves the caBundle as it is.
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {{- include "sluice.metadata" (list . "-root" nil) | nindent 2 }}
spec:
  isCA: true
  commonName: sluice-ca
  duration: 87600h
  secretName: {{ $name }}-root
  issuerRef: {name: {{ $name }}-root}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {{- include "sluice.metadata" (list . "-root" nil) | nindent 2 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {{- include "sluice.metadata" (list . "" nil) | nindent 2 }}
spec:
  ca: {secretName: {{ $name }}-root}
{{- end }}
{{- end }}
