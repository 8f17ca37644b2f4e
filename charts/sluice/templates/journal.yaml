# Each replica keeps its record here. It is rendered empty, so that applying it again leaves those alone.
apiVersion: v1
kind: ConfigMap
metadata: {{- include "sluice.metadata" (list . "-journal" nil) | nindent 2 }}
