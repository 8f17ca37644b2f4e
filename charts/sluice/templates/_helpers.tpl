{{- define "sluice.name" -}}
{{ .Values.nameOverride | default .Chart.Name | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "sluice.fullname" -}}
{{- $name := include "sluice.name" . -}}
{{- $full := contains $name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name $name) -}}
{{ .Values.fullnameOverride | default $full | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "sluice.serviceAccountName" -}}
{{- if .Values.serviceAccount.create -}}
{{ .Values.serviceAccount.name | default (include "sluice.fullname" .) }}
{{- else -}}
{{ required "serviceAccount.name is required when serviceAccount.create is false" .Values.serviceAccount.name }}
{{- end -}}
{{- end }}

{{/* A published chart has its image's digest in an annotation. As a value, it would override a user's tag. */}}
{{- define "sluice.image" -}}
{{- $image := .Values.image -}}
{{- $published := index .Chart.Annotations "sluice.dev/image-digest" -}}
{{- if $image.digest -}}
{{ $image.repository }}@{{ $image.digest }}
{{- else if and $published (not $image.tag) -}}
{{ $image.repository }}@{{ $published }}
{{- else -}}
{{ $image.repository }}:{{ $image.tag | default .Chart.AppVersion }}
{{- end -}}
{{- end }}

{{- define "sluice.selectorLabels" -}}
app.kubernetes.io/name: {{ include "sluice.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* "sluice explain" finds the installation by part-of, so that label does not follow nameOverride. */}}
{{- define "sluice.labels" -}}
{{- $labels := include "sluice.selectorLabels" . | fromYaml -}}
{{- $_ := set $labels "app.kubernetes.io/part-of" "sluice" -}}
{{- $_ := set $labels "app.kubernetes.io/version" .Chart.AppVersion -}}
{{- $_ := set $labels "app.kubernetes.io/managed-by" .Release.Service -}}
{{ merge $labels (.Values.commonLabels | default dict) | toYaml }}
{{- end }}

{{/*
The API server is in no service mesh, so its calls must not pass through a mesh's proxy.
These defaults are here, and not in values.yaml, because they follow webhook.port.
*/}}
{{- define "sluice.podAnnotations" -}}
{{- $port := include "sluice.webhookPort" . -}}
{{- $annotations := dict
  "traffic.sidecar.istio.io/excludeInboundPorts" $port
  "ambient.istio.io/bypass-inbound-capture" "true"
  "config.linkerd.io/skip-inbound-ports" $port -}}
{{- range $key, $value := .Values.podAnnotations }}{{ $_ := set $annotations $key $value }}{{ end -}}
{{ toYaml $annotations }}
{{- end }}

{{/* The metadata of a namespaced object: (list $ name-suffix extra-labels). */}}
{{- define "sluice.metadata" -}}
{{- $root := index . 0 -}}
name: {{ include "sluice.fullname" $root }}{{ index . 1 }}
namespace: {{ $root.Release.Namespace | quote }}
labels: {{- merge (include "sluice.labels" $root | fromYaml) (index . 2 | default dict) | toYaml | nindent 2 }}
{{- end }}

{{/* A list as comma-separated values. */}}
{{- define "sluice.csv" -}}
{{- $fields := list -}}
{{- range . -}}
{{- $fields = regexMatch "[,\"\\s]" . | ternary (printf "\"%s\"" (replace "\"" "\"\"" .)) . | append $fields -}}
{{- end -}}
{{ join "," $fields }}
{{- end }}

{{/*
A container's resources. A limit that the user removed with null comes back as a null
under --reuse-values, which the API server would read as a limit of 0.
*/}}
{{- define "sluice.resources" -}}
{{- $resources := deepCopy (. | default dict) -}}
{{- range $name, $limit := $resources.limits -}}
{{- if kindIs "invalid" $limit }}{{ $_ := unset $resources.limits $name }}{{ end -}}
{{- end -}}
{{ toYaml $resources }}
{{- end }}

{{- /* Takes the root and a priorityClassName. It is empty for a pod that is to have no class. */}}
{{- define "sluice.priorityClassName" -}}
{{- last . | default ((first .).Values.priorityClass.create | ternary (include "sluice.fullname" (first .)) "") }}
{{- end }}
