{{- if .Values.priorityClass.create -}}
# Sluice has a class of its own, because a quota may keep the system classes to kube-system, as on GKE.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: {{ include "sluice.fullname" . }}
  labels: {{- include "sluice.labels" . | nindent 4 }}
value: 1000000000 # the highest below the system classes
description: Keeps Sluice from being the first to be evicted. No other pod should use it.
{{- end }}
