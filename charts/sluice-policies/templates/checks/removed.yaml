{{- /*
Refuses the values that the storage guard and the policies in Losses have replaced. helm upgrade --reuse-values from
0.2.0 ends here too, because it brings that release's defaults.
*/ -}}
{{- $removed := list }}
{{- if .Values.storageAbove }}{{ $removed = append $removed "storageAbove" }}{{ end }}
{{- range list "bytes" "lease-bytes" "storage-brake" }}
{{- if get $.Values.policies . }}{{ $removed = append $removed (print "policies." .) }}{{ end }}
{{- end }}
{{- $deletions := list }}
{{- range list "namespace-deletions" "crd-deletions" "claim-deletions" "claim-cascades" }}
{{- if get $.Values.policies . }}{{ $deletions = append $deletions (print "policies." .) }}{{ end }}
{{- end }}

{{- if or $removed $deletions }}
{{- $command := printf "helm upgrade %s oci://$REGISTRY/charts/%s -n %s --reset-then-reuse-values --set mode=%s" .Release.Name .Chart.Name .Release.Namespace .Values.mode }}
{{- range concat $removed $deletions }}{{ $command = printf "%s --set %s=null" $command . }}{{ end }}

{{- $advice := "Set storageGuard.quota to etcd's quota, unless the cluster is on EKS, GKE, AKS or OpenShift." }}
{{- $above := toString .Values.storageAbove }}
{{- $quota := dig "quota" "" (.Values.storageGuard | default dict) }}
{{- if and (not $quota) (regexMatch "^[0-9.]+[MGT]i?$" $above) }}
{{- $quota = print (round (divf (mulf (regexFind "^[0-9.]+" $above) 4) 3) 2) (regexFind "[MGT]i?$" $above) }}
{{- $advice = "The command takes storageAbove for three quarters of etcd's quota. Correct the quota if it was not." }}
{{- else if $quota }}
{{- $advice = "The command keeps your quota." }}
{{- end }}
{{- if $quota }}{{ $command = printf "%s --set storageGuard.quota=%v" $command $quota }}{{ end }}

{{- $sentences := list }}
{{- with $removed }}
{{- $sentences = append $sentences (printf "The storage guard, whose values are under storageGuard, replaces %s. %s" (join ", " .) $advice) }}
{{- end }}
{{- with $deletions }}
{{- $sentences = append $sentences (printf "policies.losses and policies.namespace-losses replace %s. The changelog says how to restate their overrides and excludeSubjects." (join ", " .)) }}
{{- end }}
{{- fail (printf "%s Remove each from your files of values. To upgrade a release that has them, run:\n\n  %s\n" (join " " $sentences) $command) }}
{{- end }}
