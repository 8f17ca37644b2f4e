{{/*
The Deployment's strategy. With hostNetwork, a new pod cannot start beside an old
one, so a rollout that may stop no pod first would wait for ever for a spare node.
*/}}
{{- define "sluice.strategy" -}}
{{- $strategy := deepCopy .Values.strategy -}}
{{- if and .Values.hostNetwork (not .Values.hostNetworkSpareNode) (eq (include "sluice.maxUnavailable" .) "0") -}}
{{- $strategy = mergeOverwrite $strategy (dict "rollingUpdate" (dict "maxUnavailable" 1)) -}}
{{- /* If the only pod may be unavailable, Helm 3's --wait does not wait for it. */ -}}
{{- if eq (int .Values.replicaCount) 1 }}{{ $_ := set $strategy "type" "Recreate" }}{{ end -}}
{{- end -}}
{{ eq $strategy.type "Recreate" | ternary (dict "type" "Recreate") $strategy | toYaml }}
{{- end }}

{{/* How many pods a rolling update may stop first. Kubernetes defaults to 25%, and rounds down. */}}
{{- define "sluice.maxUnavailable" -}}
{{- $value := (.Values.strategy.rollingUpdate).maxUnavailable -}}
{{- $text := kindIs "invalid" $value | ternary "25%" (toString $value) -}}
{{ hasSuffix "%" $text | ternary (div (mul (trimSuffix "%" $text) .Values.replicaCount) 100) $text }}
{{- end }}
