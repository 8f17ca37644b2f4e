{{- range $name, $spec := .Files.Get "files/policies.yaml" | fromYaml }}
{{- $values := get $.Values.policies $name | default dict }}
{{- if $values.enabled }}

{{- $_ := set $spec "mode" ($values.mode | default $.Values.mode) }}
{{- $_ = set $spec "limit" (int64 $values.limit) }}
{{- $_ = set $spec "period" $values.period }}

{{- /* The API server rejects an empty list, so a field with no value is left out. */}}
{{- $optional := dict
      "burst" (int64 $values.burst)
      "overrides" $values.overrides
      "excludeSubjects" (concat ($spec.excludeSubjects | default list) ($values.excludeSubjects | default list))
      "olderThan" $values.olderThan
      "lockout" $values.lockout
      "message" ($values.message | default $.Values.message) }}
{{- range $field, $value := $optional }}
{{- if $value }}{{ $_ = set $spec $field $value }}{{ end }}
{{- end }}
---
apiVersion: sluice.dev/v1alpha1
kind: ClusterRateLimitPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "sluice-policies.labels" $ | nindent 4 }}
  annotations:
    sluice.dev/values-key: policies.{{ $name }}
spec: {{- toYaml $spec | nindent 2 }}
{{- end }}
{{- end }}
