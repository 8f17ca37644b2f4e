{{- with .Values.storageGuard }}
{{- if .enabled }}
apiVersion: sluice.dev/v1alpha1
kind: StorageGuard
metadata:
  name: cluster
  labels: {{- include "sluice-policies.labels" $ | nindent 4 }}
spec:
  mode: {{ .mode | default $.Values.mode }}
  {{- with include "sluice-policies.quota" $ }}
  quota: {{ quote . }}
  {{- end }}
  {{- with .maxObjects }}
  maxObjects: {{ int64 . }}
  {{- end }}
  {{- with .excludeSubjects }}
  excludeSubjects: {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- with $.Values.message }}
  message: {{ toJson . }}
  {{- end }}
{{- end }}
{{- end }}
