# Sluice saves its history here. It is rendered empty, so that applying it again leaves that alone.
apiVersion: v1
kind: ConfigMap
metadata: {{- include "sluice.metadata" (list . "-history" nil) | nindent 2 }}
