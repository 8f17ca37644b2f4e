{{- if .Values.rbac.create }}
{{- $name := include "sluice.fullname" . -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "sluice.labels" . | nindent 4 }}
rules:
  - apiGroups: [sluice.dev]
    resources: [ratelimitpolicies, clusterratelimitpolicies, storageguards]
    verbs: [get, list, watch]
  - apiGroups: [sluice.dev]
    resources: [ratelimitpolicies/status, clusterratelimitpolicies/status, storageguards/status]
    verbs: [update]
  # Sluice deletes only the policies that sluice freeze made, once they have expired.
  - apiGroups: [sluice.dev]
    resources: [clusterratelimitpolicies]
    verbs: [delete]
  - apiGroups: [sluice.dev]
    resources: [ratelimitgrants]
    verbs: [list, watch, delete]
  - apiGroups: [sluice.dev]
    resources: [ratelimitgrants/status]
    verbs: [update]
  - apiGroups: [sluice.dev]
    resources: [ratelimitlockouts]
    verbs: [list, watch, create, patch, delete]
  # A policy in Losses prices a namespace or an owner by these. Sluice reads only their metadata.
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [list, watch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [{{ $name }}]
    verbs: [list, watch, patch]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  # Each API server's metrics say how many writes passed while Sluice did not answer.
  - nonResourceURLs: [/metrics]
    verbs: [get]
  # This lists the API servers, so that Sluice can check each of them.
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    resourceNames: [kubernetes]
    verbs: [get]
  # Each API server holds a Lease, which shows how many stand behind one address.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels: {{- include "sluice.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "sluice.serviceAccountName" . }}, namespace: {{ quote .Release.Namespace }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "sluice.metadata" (list . "" nil) | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [{{ $name }}-journal, {{ $name }}-history]
    verbs: [get, list, watch, update]
  # A replica that has stopped reporting still gets calls for as long as its pod is ready.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get]
  {{- if not .Values.certManager.enabled }}
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ $name }}-ca]
    verbs: [get, update, patch, create]
  {{- end }}
  {{- if include "sluice.hasCheckpoint" . }}
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ $name }}-checkpoint]
    verbs: [get, list, watch, update]
  {{- end }}
  {{- if .Values.valkey.enabled }}
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ include "sluice.valkey.fullname" . }}]
    verbs: [get, update]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "sluice.metadata" (list . "" nil) | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "sluice.serviceAccountName" . }}, namespace: {{ quote .Release.Namespace }}}
{{- end }}
