{{- if .Values.rbac.create -}}
# Tenants may see their limits, but not lift them.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "sluice.fullname" . }}-policy-viewer
  labels:
    {{- include "sluice.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [sluice.dev]
    resources: [ratelimitpolicies, clusterratelimitpolicies, storageguards]
    verbs: [get, list, watch]
---
# Bind this across the cluster to whoever may see all figures, and change nothing.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "sluice.fullname" . }}-viewer
  labels: {{- include "sluice.labels" . | nindent 4 }}
rules:
  - apiGroups: [sluice.dev]
    resources: [ratelimitpolicies, clusterratelimitpolicies, storageguards, ratelimitgrants, ratelimitlockouts]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [{{ include "sluice.fullname" . }}-history]
    verbs: [get]
  # A question to the running Sluice must be a write. This one can change nothing, because no pod can have such a name.
  - apiGroups: [""]
    resources: [pods/eviction]
    resourceNames: ["sluice:question"]
    verbs: [create]
---
# Bind this in a namespace to delegate its policies.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "sluice.fullname" . }}-policy-editor
  labels: {{- include "sluice.labels" . | nindent 4 }}
rules:
  - apiGroups: [sluice.dev]
    resources: [ratelimitpolicies, clusterratelimitpolicies]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - apiGroups: [sluice.dev]
    resources: [ratelimitlockouts, storageguards]
    verbs: [get, list, watch]
---
# Bind this to whoever may raise a limit for a while or end a lockout, such as on-call staff.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "sluice.fullname" . }}-grant-editor
  labels: {{- include "sluice.labels" . | nindent 4 }}
rules:
  - apiGroups: [sluice.dev]
    resources: [ratelimitgrants]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - apiGroups: [sluice.dev]
    resources: [ratelimitpolicies, clusterratelimitpolicies, storageguards]
    verbs: [get, list, watch]
  - apiGroups: [sluice.dev]
    resources: [ratelimitlockouts]
    verbs: [get, list, watch, delete, deletecollection]
{{- end }}
