{{- define "sluice-policies.labels" -}}
{{- $labels := dict
      "app.kubernetes.io/name" .Chart.Name
      "app.kubernetes.io/instance" .Release.Name
      "app.kubernetes.io/managed-by" .Release.Service }}
{{- merge $labels (.Values.commonLabels | default dict) | toYaml }}
{{- end }}

{{/* The storage guard's quota as text, or nothing if it has none. Helm reads a number in a file as a float. */}}
{{- define "sluice-policies.quota" -}}
{{- $quota := dig "quota" "" (.Values.storageGuard | default dict) }}
{{- if kindIs "string" $quota }}{{ $quota }}{{ else if not (kindIs "invalid" $quota) }}{{ int64 $quota }}{{ end }}
{{- end }}
