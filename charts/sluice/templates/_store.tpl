{{/* Where the counts are kept. Each of these is "true" or empty. */}}
{{- define "sluice.hasSharedStore" -}}
{{ if or .Values.store.url .Values.valkey.enabled }}true{{ end }}
{{- end }}

{{- define "sluice.hasCheckpoint" -}}
{{ if and .Values.checkpoint.enabled (not (include "sluice.hasSharedStore" .)) }}true{{ end }}
{{- end }}
