{{- if .Values.valkey.enabled -}}
apiVersion: v1
kind: Service
metadata: {{- include "sluice.valkey.metadata" . | nindent 2 }}
spec:
  selector: {{- include "sluice.valkey.selectorLabels" . | nindent 4 }}
  ports:
    - name: tcp-valkey
      port: 6379
      targetPort: valkey
{{- end }}
