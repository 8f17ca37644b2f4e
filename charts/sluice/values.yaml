# More than one replica needs store.url.
replicaCount: 1

# No image is published: build your own, as the README shows.
image:
  repository: sluice
  tag: "" # defaults to the chart's appVersion
  digest: "" # replaces the tag
  pullPolicy: IfNotPresent
imagePullSecrets: []

nameOverride: ""
fullnameOverride: ""
commonLabels: {}

# Writers and namespaces that no policy limits; * matches any text. A list that
# you give replaces the default, so keep these entries. Sluice adds its own
# service account and namespace. Kubernetes' workload controllers stay limited
# unless you list them by their full names.
protected:
  users:
    - system:apiserver
    - system:kube-scheduler
    - system:kube-controller-manager
    - system:serviceaccount:kube-system:*
    - eks:*
    - aksService
    - "*@container-engine-robot.iam.gserviceaccount.com"
  groups:
    - system:nodes
    - eks:managed
  namespaces:
    - kube-system
    - kube-node-lease

# The longest that a LeakyBucket holds a request. It must be at least 500ms
# under webhook.timeoutSeconds.
maxDelay: 1s
# The longest wait that a client is told to sit out. A longer one fails at once.
maxRetryAfter: 10s
# The most buckets in a replica's memory. Raise the memory limit along with it.
maxBuckets: 200000
# How long a replica keeps answering after SIGTERM.
drainDelay: 5s

webhook:
  # The pod's port, which a firewall must let the control plane reach.
  port: 9443
  # Ignore admits writes while Sluice is down. Fail refuses them.
  failurePolicy: Ignore
  timeoutSeconds: 3
  # For the ValidatingWebhookConfiguration.
  annotations: {}
  # Admit only callers with a client certificate. The API server must be set up to send one.
  clientAuth:
    caSecret: "" # a Secret whose ca.crt has signed that certificate
    commonName: "" # if set, the certificate must have this name
service:
  # The port that the API server dials.
  port: 443
metrics:
  port: 8080
health:
  port: 8081

# Valkey, or Redis 7 or later, for one count across replicas and restarts.
store:
  url: "" # such as valkey://valkey.valkey.svc:6379; empty counts in memory
  existingSecret: "" # a Secret with the key password, and optionally sentinel-password
  caSecret: "" # a Secret whose ca.crt is trusted for TLS
  keyPrefix: "" # defaults to <namespace>.<full name>
  # Accept several replicas with no store, each of which admits the full limit.
  allowPerReplicaLimits: false

# Have cert-manager issue the serving certificate and keep the caBundle.
certManager:
  enabled: false
  issuerRef: {} # defaults to a self-signed CA of the chart's own

crds:
  enabled: true
  # Keep the CRDs, and so every policy, on uninstall.
  keep: true
rbac:
  create: true
serviceAccount:
  create: true
  name: ""
  annotations: {}

networkPolicy:
  enabled: false
  # NetworkPolicy peers. An empty list admits any source.
  webhookFrom: []
  metricsFrom: []

# These two need the Prometheus Operator.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
# A ConfigMap for Grafana's dashboard sidecar.
grafanaDashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"

resources:
  requests:
    cpu: 100m
    memory: 128Mi
  limits:
    memory: 256Mi

# These two apply with more than one replica.
podDisruptionBudget:
  enabled: true
  maxUnavailable: 1
  # minAvailable: 2 # replaces maxUnavailable
topologySpreadConstraints: [] # defaults to a spread over nodes and zones

strategy:
  type: RollingUpdate
  rollingUpdate:
    maxSurge: 1
    maxUnavailable: 0

podLabels: {}
podAnnotations: {}
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
priorityClassName: ""
hostNetwork: false
dnsPolicy: "" # defaults to what suits hostNetwork

podSecurityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

# These come last, so they override the flags that the chart sets.
extraArgs: []
extraEnv: []
