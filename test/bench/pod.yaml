# A web server with a sidecar, as a ReplicaSet would make it. Its review is 9 kB.
metadata:
  generateName: shop-7d9c5b6f48-
  labels: {app.kubernetes.io/name: shop, app.kubernetes.io/instance: shop, app.kubernetes.io/version: 2.4.1, pod-template-hash: 7d9c5b6f48}
  annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9090", checksum/config: 0f343b0931126a20f133d67c2b018a3b1f5e3c8d7a9b4c6e2d1f0a8b7c6d5e4f}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: shop-7d9c5b6f48, uid: 6f1c2b1e-5d0a-4c55-9a7e-3b8f2d4e6a10, controller: true, blockOwnerDeletion: true}]
spec:
  serviceAccountName: shop
  securityContext: {runAsNonRoot: true, fsGroup: 2000, seccompProfile: {type: RuntimeDefault}}
  affinity:
    podAntiAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
        - {weight: 100, podAffinityTerm: {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app.kubernetes.io/name: shop}}}}
  containers:
    - name: shop
      image: registry.example.com/shop/web:2.4.1
      args: [--config=/etc/shop/config.yaml, --listen=:8080]
      ports: [{name: http, containerPort: 8080}, {name: metrics, containerPort: 9090}]
      env:
        - {name: LOG_LEVEL, value: info}
        - {name: CACHE_URL, value: "valkey://cache.shop.svc:6379"}
        - {name: DATABASE_HOST, value: postgres.shop.svc}
        - {name: DATABASE_USER, valueFrom: {secretKeyRef: {name: database, key: user}}}
        - {name: DATABASE_PASSWORD, valueFrom: {secretKeyRef: {name: database, key: password}}}
        - {name: PAYMENTS_URL, value: "https://payments.shop.svc:8443"}
        - {name: PAYMENTS_TOKEN, valueFrom: {secretKeyRef: {name: payments, key: token}}}
        - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
      resources: &resources {requests: {cpu: 250m, memory: 256Mi}, limits: {memory: 512Mi}}
      readinessProbe: {httpGet: {path: /ready, port: http}}
      livenessProbe: {httpGet: {path: /live, port: http}}
      securityContext: &restricted {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
      volumeMounts: [{name: config, mountPath: /etc/shop}, {name: tmp, mountPath: /tmp}]
    - name: proxy
      image: registry.example.com/mesh/proxy:1.31.0
      ports: [{name: proxy, containerPort: 15001}]
      env: [{name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}]
      resources: *resources
      readinessProbe: {httpGet: {path: /ready, port: 15021}}
      securityContext: *restricted
      volumeMounts: [{name: certificates, mountPath: /etc/certificates}]
  volumes:
    - {name: config, configMap: {name: shop}}
    - {name: tmp, emptyDir: {}}
    - {name: certificates, secret: {secretName: shop-tls}}
