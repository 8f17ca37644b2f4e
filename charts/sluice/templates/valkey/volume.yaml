{{- if and .Values.valkey.enabled .Values.valkey.persistence.enabled -}}
# The claim belongs to the release, and not to the StatefulSet, whose own claims
# no upgrade can change and no uninstall removes.
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {{- include "sluice.valkey.metadata" . | nindent 2 }}
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.valkey.persistence.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests:
      storage: {{ quote .Values.valkey.persistence.size }}
{{- end }}
