{{- /*
The API server would refuse a mistyped quota too, but only after Helm has applied the policies, and so left them with no guard.
*/ -}}
{{- with and (dig "enabled" false (.Values.storageGuard | default dict)) (include "sluice-policies.quota" .) }}
{{- $units := dict "" 1 "k" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 "Ki" 1024 "Mi" 1048576 "Gi" 1073741824 "Ti" 1099511627776 }}
{{- $unit := regexFind "[A-Za-z]*$" . }}
{{- $bytes := mulf (float64 (trimSuffix $unit .)) (get $units $unit | default 0) }}
{{- if or (lt $bytes (float64 (mul 64 $units.Mi))) (gt $bytes (float64 $units.Ti)) }}
{{- fail (printf "storageGuard.quota is %q. Write etcd's quota as a size from 64Mi to 1Ti, such as 8Gi or 8G." .) }}
{{- end }}
{{- end }}
