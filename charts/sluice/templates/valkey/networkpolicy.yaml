{{- if and .Values.valkey.enabled .Values.networkPolicy.enabled -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "sluice.valkey.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "sluice.valkey.selectorLabels" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: valkey}]
      from:
        - podSelector:
            matchLabels: {{- include "sluice.selectorLabels" . | nindent 14 }}
        {{- with .Values.networkPolicy.valkeyFrom }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- end }}
