{{/* A StatefulSet whose name is longer than 52 characters cannot make pods. */}}
{{- define "sluice.valkey.fullname" -}}
{{ include "sluice.fullname" . | trunc 45 | trimSuffix "-" }}-valkey
{{- end }}

{{/* The name differs from Sluice's, so that nothing that selects Sluice's pods selects Valkey's. */}}
{{- define "sluice.valkey.selectorLabels" -}}
app.kubernetes.io/name: "{{ include "sluice.name" . | trunc 56 | trimSuffix "-" }}-valkey"
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Sluice's version is left out, because a changed label would restart Valkey at every upgrade. */}}
{{- define "sluice.valkey.labels" -}}
{{- $shared := omit (include "sluice.labels" . | fromYaml) "app.kubernetes.io/version" -}}
{{ merge (include "sluice.valkey.selectorLabels" . | fromYaml) $shared | toYaml }}
{{- end }}

{{- define "sluice.valkey.metadata" -}}
name: {{ include "sluice.valkey.fullname" . }}
namespace: {{ .Release.Namespace | quote }}
labels: {{- include "sluice.valkey.labels" . | nindent 2 }}
{{- end }}
