# Generated from charts/sluice by make generate. Do not edit.
---
# Sluice puts its CA here. Rendering it empty keeps every render the same.
apiVersion: v1
kind: Secret
metadata:
  name: sluice-ca
  namespace: "sluice-system"
  labels:
    app.kubernetes.io/instance: sluice
    app.kubernetes.io/name: sluice
    app.kubernetes.io/part-of: sluice
    app.kubernetes.io/version: 0.3.0
type: Opaque
---
# Sluice saves its counts here. It is rendered empty, so that applying it again leaves them alone.
apiVersion: v1
kind: Secret
metadata:
  name: sluice-checkpoint
  namespace: "sluice-system"
  labels:
    app.kubernetes.io/instance: sluice
    app.kubernetes.io/name: sluice
    app.kubernetes.io/part-of: sluice
    app.kubernetes.io/version: 0.3.0
type: Opaque
---
# Sluice saves its history here. It is rendered empty, so that applying it again leaves that alone.
apiVersion: v1
kind: ConfigMap
metadata:
  name: sluice-history
  namespace: "sluice-system"
  labels:
    app.kubernetes.io/instance: sluice
    app.kubernetes.io/name: sluice
    app.kubernetes.io/part-of: sluice
    app.kubernetes.io/version: 0.3.0
---
# Each replica keeps its record here. It is rendered empty, so that applying it again leaves those alone.
apiVersion: v1
kind: ConfigMap
metadata:
  name: sluice-journal
  namespace: "sluice-system"
  labels:
    app.kubernetes.io/instance: sluice
    app.kubernetes.io/name: sluice
    app.kubernetes.io/part-of: sluice
    app.kubernetes.io/version: 0.3.0
---
apiVersion: v1
kind: Service
metadata:
  name: sluice
  namespace: "sluice-system"
  labels:
    app.kubernetes.io/instance: sluice
    app.kubernetes.io/name: sluice
    app.kubernetes.io/part-of: sluice
    app.kubernetes.io/version: 0.3.0
spec:
  selector:
    app.kubernetes.io/name: "sluice"
    app.kubernetes.io/instance: "sluice"
  ports:
    - name: webhook
      port: 443
      targetPort: webhook
    - name: metrics
      port: 8080
      targetPort: metrics
---
# Sluice has a class of its own, because a quota may keep the system classes to kube-system, as on GKE.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: sluice
  labels:
    app.kubernetes.io/instance: sluice
    app.kubernetes.io/name: sluice
    app.kubernetes.io/part-of: sluice
    app.kubernetes.io/version: 0.3.0
value: 1000000000 # the highest below the system classes
description: Keeps Sluice from being the first to be evicted. No other pod should use it.
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: sluice
  namespace: "sluice-system"
  labels:
    app.kubernetes.io/instance: sluice
    app.kubernetes.io/name: sluice
    app.kubernetes.io/part-of: sluice
    app.kubernetes.io/version: 0.3.0
spec:
  replicas: 1
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
    type: RollingUpdate
  selector:
    matchLabels:
      app.kubernetes.io/name: "sluice"
      app.kubernetes.io/instance: "sluice"
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: sluice
        app.kubernetes.io/name: sluice
        app.kubernetes.io/part-of: sluice
        app.kubernetes.io/version: 0.3.0
      annotations:
        ambient.istio.io/bypass-inbound-capture: "true"
        config.linkerd.io/skip-inbound-ports: "10250"
        traffic.sidecar.istio.io/excludeInboundPorts: "10250"
    spec:
      serviceAccountName: sluice
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      dnsPolicy: ClusterFirst
      priorityClassName: "sluice"
      nodeSelector:
        kubernetes.io/os: linux
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: sluice
          image: "sluice:0.3.0"
          imagePullPolicy: IfNotPresent
          args:
            - serve
            - --name=sluice
            - --own-namespace=sluice-system
            - --own-service-account=sluice
            - --webhook-bind-address=:10250
            - --metrics-bind-address=:8080
            - --health-probe-bind-address=:8081
            - --max-delay=1s
            - --max-retry-after=10s
            - --max-buckets=200000
            - --drain-delay=5s
            - --webhook-timeout=3s
            - --termination-grace-period=60s
            - --log-level=0
            - "--protected-groups=system:nodes,eks:managed"
            - "--protected-namespaces=kube-system,kube-node-lease"
            - "--protected-users=system:apiserver,system:kube-scheduler,system:kube-controller-manager,system:serviceaccount:kube-system:*,eks:*,aksService,*@container-engine-robot.iam.gserviceaccount.com"
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {apiVersion: v1, fieldPath: metadata.name}
            - name: SLUICE_MEMORY_LIMIT
              valueFrom:
                resourceFieldRef: {resource: limits.memory, divisor: "1"}
          ports:
            - name: webhook
              containerPort: 10250
            - name: metrics
              containerPort: 8080
            - name: health
              containerPort: 8081
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 2
            timeoutSeconds: 3
            failureThreshold: 5
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            limits:
              memory: 256Mi
            requests:
              cpu: 100m
              memory: 128Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
---
# Sluice fills in the rules, matchConditions, caBundle, path and objectSelector.
# Until it has, nothing matches.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: sluice
  labels:
    app.kubernetes.io/instance: sluice
    app.kubernetes.io/name: sluice
    app.kubernetes.io/part-of: sluice
    app.kubernetes.io/version: 0.3.0
  annotations:
    admissions.enforcer/disabled: "true"
webhooks:
  - name: limit.sluice.dev
    admissionReviewVersions: [v1]
    clientConfig:
      service: {name: sluice, namespace: "sluice-system", port: 443}
    failurePolicy: Ignore
    sideEffects: NoneOnDryRun
    timeoutSeconds: 3
  # This matches only the dry run by which Sluice checks that it is being called.
  # It fails closed so that the API server says why a call did not get through.
  - name: probe.sluice.dev
    admissionReviewVersions: [v1]
    clientConfig:
      service: {name: sluice, namespace: "sluice-system", port: 443}
    failurePolicy: Fail
    sideEffects: None
    timeoutSeconds: 3
  # This matches only the dry runs by which sluice top and explain ask for live figures.
  # It fails open, because a call that fails closed shows the client its secret path.
  - name: question.sluice.dev
    admissionReviewVersions: [v1]
    clientConfig:
      service: {name: sluice, namespace: "sluice-system", port: 443}
    failurePolicy: Ignore
    sideEffects: None
    timeoutSeconds: 3
