{{/*
The port of the webhook, as values.yaml describes it. An upgrade keeps the one that
it finds, because a firewall may be open only for that.
*/}}
{{- define "sluice.webhookPort" -}}
{{- $onEKS := or (contains "-eks-" .Capabilities.KubeVersion.Version) (.Capabilities.APIVersions.Has "vpcresources.k8s.aws/v1beta1") -}}
{{- $port := ternary 9443 10250 $onEKS -}}
{{- if .Release.IsUpgrade -}}
{{- $installed := lookup "apps/v1" "Deployment" .Release.Namespace (include "sluice.fullname" .) -}}
{{- range dig "spec" "template" "spec" "containers" list $installed -}}
{{- range .ports -}}
{{- if eq (toString .name) "webhook" }}{{ $port = int .containerPort }}{{ end -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{- if and .Values.hostNetwork (eq $port 10250) }}{{ $port = 9443 }}{{ end -}}
{{- .Values.webhook.port | default $port | int -}}
{{- end }}
