# docs/concepts.md defines the terms that these comments use.

# Do not set or copy this. By it the chart notices that helm upgrade --reuse-values
# has brought back the defaults of another release.
defaultsRevision: 3

# More than one replica needs a shared store: see valkey.enabled and store.url.
replicaCount: 1

# There is no public image. make push publishes one, with a chart that names it, as the README shows.
# To pull that image from a mirror, set only repository.
image:
  repository: sluice
  # With neither a tag nor a digest, a published chart uses the digest of the image
  # that was published with it, and the chart in the source uses its appVersion.
  tag: ""
  digest: "" # if set, it is used instead of the tag
  pullPolicy: IfNotPresent
imagePullSecrets: []

nameOverride: ""
fullnameOverride: ""
commonLabels: {}

# The users, groups and namespaces that no policy limits, unless it sets
# includeProtected. In an entry, * matches any text. To protect more, use the
# extra lists: setting users, groups or namespaces replaces that default list.
# Sluice always adds itself, nodes that are joining, and the control-plane users
# of the common distributions.
#
# Wildcards and groups do not protect the Kubernetes controllers that make pods.
# To protect one, list its full name under extraUsers, such as
# system:serviceaccount:kube-system:job-controller.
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
  extraUsers: []
  extraGroups: []
  extraNamespaces: []
  # The namespaces of the cluster's own machinery. Writes in them are protected,
  # and so are writes anywhere by their service accounts. If this is null, Sluice
  # protects the namespaces of Calico, Cilium and OpenShift while the cluster
  # serves that product's API, and Flannel's always. A list, even an empty one, replaces that.
  # The namespaces are kube-flannel, calico-system, calico-apiserver, tigera-operator, cilium, cilium-secrets,
  # cilium-spire and openshift-*. The pods of OpenShift's Builds and DeploymentConfigs are
  # made from there, so limit the Builds and DeploymentConfigs themselves.
  infrastructure: null

# The longest time for which a LeakyBucket policy delays a request. A request
# that would have to wait longer is refused. This must be at least 500ms less
# than webhook.timeoutSeconds, or Sluice refuses to start.
maxDelay: 1s
# The longest wait that Sluice sends in a Retry-After header, which makes kubectl
# and client-go wait and retry. If the wait is longer, the client fails at once.
maxRetryAfter: 10s
# The most buckets that a replica keeps in memory. A bucket is the counter for
# one budget. If you raise this, raise resources.limits.memory too.
maxBuckets: 200000
# How long a replica keeps answering after SIGTERM, so that no call is lost while
# the API server learns that the pod is going away.
drainDelay: 5s
# How long the kubelet waits after SIGTERM before it kills a replica. This must be
# at least 30s more than drainDelay, or Sluice refuses to start.
terminationGracePeriodSeconds: 60
# How much Sluice logs, from 0 to 5. Level 2 adds the details of its own work.
logLevel: 0

webhook:
  # The port that the pod listens on. Any firewall must let the control plane reach it. While this
  # is empty, helm upgrade keeps the port that the pod has, and a new install takes 10250, which private
  # GKE can reach. With hostNetwork, and on EKS because of Fargate, the kubelet has that, so it takes 9443.
  port: ""
  # What happens to a write while Sluice is down: Ignore admits it, and Fail
  # refuses it. Read docs/operations.md before you choose Fail.
  failurePolicy: Ignore
  # How long the API server waits for Sluice before it applies failurePolicy.
  timeoutSeconds: 3
  # Annotations to add to the ValidatingWebhookConfiguration.
  annotations: {}
  # Accept calls only from a caller with a client certificate. You must set the
  # API server up to send one: see docs/security.md.
  clientAuth:
    caSecret: "" # the name of a Secret whose ca.crt has signed that certificate
    commonName: "" # if set, the certificate must have this common name
service:
  # The port of the Service through which the API server calls the webhook.
  port: 443
metrics:
  port: 8080
health:
  port: 8081

# With no shared store, Sluice saves its counts in a Secret in its own namespace,
# so that they outlive the pod. This does not let several replicas share a count.
checkpoint:
  enabled: true

# A shared store lets all replicas share one count. To use your own Valkey server,
# or Redis 7 or later, set these values: see docs/operations.md. The URL may start with
# redis:// or rediss:// too. Sluice reads the passwords only when it starts. With TLS, every
# server's certificate must be valid for the host in the URL, and a renewed client
# certificate needs no restart.
store:
  url: "" # such as valkey://valkey.valkey.svc:6379; if empty, Sluice counts in memory
  existingSecret: "" # the name of a Secret with the key password, and optionally sentinel-username and sentinel-password
  caSecret: "" # the name of a Secret whose ca.crt Sluice trusts for the store's TLS
  clientCertSecret: "" # the name of a kubernetes.io/tls Secret, whose certificate Sluice shows to the store
  keyPrefix: "" # keeps installations apart on one server; defaults to <namespace>.<full name>
  # Allow several replicas without a store. Each replica then admits the full limit.
  allowPerReplicaLimits: false

# Run a Valkey for this release alone, as its shared store: see docs/operations.md.
# It cannot go with store.url. Its image needs sh, valkey-server and valkey-cli, and it syncs
# its file once a second. If it fills, Sluice treats it as a store that has failed.
valkey:
  enabled: false
  image:
    repository: docker.io/valkey/valkey
    tag: "9.1"
    digest: "" # if set, it is used instead of the tag
    pullPolicy: IfNotPresent
  # Valkey's maxmemory is half of the memory limit, or with no limit half of the node's memory.
  resources:
    requests:
      cpu: 100m
      memory: 128Mi
    limits:
      memory: 256Mi
  # Keep the counts on a volume, which uninstall deletes. Without one, every
  # budget is refilled when Valkey's pod is replaced.
  persistence:
    enabled: true
    size: 1Gi
    storageClass: "" # defaults to the cluster's default class
  podAnnotations: {}
  # If this is empty, the pod runs as the image's user and group 999, under the
  # runtime's seccomp profile. Anything that you set replaces all of that.
  podSecurityContext: {}
  nodeSelector:
    kubernetes.io/os: linux
  tolerations: []
  affinity: {}
  priorityClassName: ""

# Let cert-manager issue the webhook's certificate and keep its caBundle up to
# date. By default Sluice does both itself.
certManager:
  enabled: false
  issuerRef: {} # defaults to a self-signed CA that the chart creates

crds:
  enabled: true
  # Keep the CRDs on uninstall. Deleting them would delete every policy too.
  keep: true
rbac:
  create: true
serviceAccount:
  create: true
  name: ""
  annotations: {}

networkPolicy:
  enabled: false
  # Who may connect to the webhook's port and to the metrics port, as lists of
  # NetworkPolicy peers. An empty list allows any source. On GKE and AKS, webhook
  # calls come from the konnectivity-agent pods. An aggregated API server calls from its own pods: see docs/security.md.
  webhookFrom: []
  metricsFrom: []
  # Who may connect to the release's Valkey, besides Sluice's pods. With
  # hostNetwork, Sluice calls from its node's address, so list the nodes here.
  valkeyFrom: []

# serviceMonitor and prometheusRule need the Prometheus Operator.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
# Add a ConfigMap with Sluice's dashboard, for Grafana's sidecar to load.
grafanaDashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"

# Sluice gives Go's runtime 60% of the memory limit, unless extraEnv sets GOMEMLIMIT.
# If you set a limit below the request, lower the request too.
resources:
  requests:
    cpu: 100m
    memory: 128Mi
  limits:
    memory: 256Mi

# The chart adds a PodDisruptionBudget only if there is more than one replica.
podDisruptionBudget:
  enabled: true
  maxUnavailable: 1
  # minAvailable: 2 # if set, it is used instead of maxUnavailable
# If this is empty and there is more than one replica, the pods are spread over
# nodes and zones.
topologySpreadConstraints: []

strategy:
  type: RollingUpdate
  rollingUpdate:
    maxSurge: 1
    maxUnavailable: 0

podLabels: {}
# The chart adds annotations that take the webhook's port past the proxies of Istio
# and Linkerd: see docs/install.md. An annotation that you set here wins.
# To keep the whole pod out of a mesh, set linkerd.io/inject: disabled here, or in podLabels
# sidecar.istio.io/inject: "false" or istio.io/dataplane-mode: none.
podAnnotations: {}
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
# The chart makes a PriorityClass just below the system classes, so that Sluice is not the
# first to be evicted. Sluice's and Valkey's pods have it, unless you name another class.
priorityClass:
  create: true
priorityClassName: ""
# With hostNetwork, a new pod cannot start on the node of an old one. An upgrade
# therefore stops an old pod first, even if strategy allows none to be unavailable.
# With one replica, that leaves a gap in limiting: see docs/operations.md.
hostNetwork: false
# Set this if Sluice can always run on more nodes than it has replicas. The chart
# then uses strategy as it is written, so by default an upgrade leaves no gap.
# If no node is spare after all, the upgrade never ends.
hostNetworkSpareNode: false
dnsPolicy: "" # defaults to ClusterFirst, or with hostNetwork to ClusterFirstWithHostNet

podSecurityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

# More flags for sluice serve. They come last, so they override the chart's flags.
extraArgs: []
# More environment variables for the container.
extraEnv: []
