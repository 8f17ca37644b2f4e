{{- /*
An upgrade from 0.2.0 deletes its four policies on deletions, and their lockouts would end with them.
*/ -}}
{{- if .Release.IsUpgrade }}
{{- $found := list }}
{{- range $name := list "namespace-deletions" "crd-deletions" "claim-deletions" "claim-cascades" }}
{{- $policy := lookup "sluice.dev/v1alpha1" "ClusterRateLimitPolicy" "" $name }}
{{- if eq (dig "metadata" "annotations" "meta.helm.sh/release-name" "" $policy) $.Release.Name }}
{{- range dig "status" "lockouts" list $policy }}
{{- if not .predicted }}{{ $found = append $found (printf "  %s has locked out %s since %s" $name .budget .since) }}{{ end }}
{{- end }}
{{- end }}
{{- end }}
{{- with $found }}
{{- fail (printf "This upgrade replaces policies that have lockouts, and would let the deletions go on:\n\n%s\n\nStop each writer, or let it finish with sluice grant. Then end its lockout with kubectl delete sll NAME, and upgrade again.\n" (join "\n" .)) }}
{{- end }}
{{- end }}
