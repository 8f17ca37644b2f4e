apiVersion: v1
kind: Service
metadata: {{- include "sluice.metadata" (list . "" nil) | nindent 2 }}
spec:
  selector: {{- include "sluice.selectorLabels" . | nindent 4 }}
  ports:
    - name: webhook
      port: {{ .Values.service.port }}
      targetPort: webhook
    - name: metrics
      port: {{ .Values.metrics.port }}
      targetPort: metrics
