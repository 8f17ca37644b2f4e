{{- if .Values.grafanaDashboard.enabled -}}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "sluice.metadata" (list . "-dashboard" .Values.grafanaDashboard.labels) | nindent 2 }}
data:
  sluice.json: | {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
