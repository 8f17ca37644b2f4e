{{- if .Values.valkey.enabled -}}
# Sluice puts Valkey's password here. Rendering it empty keeps every render the same.
apiVersion: v1
kind: Secret
metadata: {{- include "sluice.valkey.metadata" . | nindent 2 }}
type: Opaque
{{- end }}
