{{- $name := include "sluice.fullname" . }}
{{- $secrets := dict "store-ca" .Values.store.caSecret "store-client" .Values.store.clientCertSecret "client-ca" .Values.webhook.clientAuth.caSecret }}
{{- $_ := set $secrets "tls" (.Values.certManager.enabled | ternary (print $name "-tls") "") }}
{{- $mounts := list }}
{{- $volumes := list }}
{{- range $volume, $secret := $secrets }}
{{- if $secret }}
{{- $mounts = append $mounts (dict "name" $volume "mountPath" (print "/etc/sluice/" $volume) "readOnly" true) }}
{{- $volumes = append $volumes (dict "name" $volume "secret" (dict "secretName" $secret)) }}
{{- end }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "sluice.metadata" (list . "" nil) | nindent 2 }}
spec:
  replicas: {{ .Values.replicaCount }}
  strategy: {{- include "sluice.strategy" . | nindent 4 }}
  selector:
    matchLabels: {{- include "sluice.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "sluice.labels" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      annotations: {{- include "sluice.podAnnotations" . | nindent 8 }}
    spec:
      serviceAccountName: {{ include "sluice.serviceAccountName" . }}
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ int .Values.terminationGracePeriodSeconds }}
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      {{- end }}
      dnsPolicy: {{ .Values.dnsPolicy | default (.Values.hostNetwork | ternary "ClusterFirstWithHostNet" "ClusterFirst") }}
      {{- with include "sluice.priorityClassName" (list . .Values.priorityClassName) }}
      priorityClassName: {{ quote . }}
      {{- end }}
      {{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" }}
      {{- with get $.Values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- if and (gt (int .Values.replicaCount) 1) (not .Values.topologySpreadConstraints) }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "sluice.selectorLabels" $ | nindent 14 }}
        {{- end }}
      {{- end }}
      securityContext: {{- toYaml .Values.podSecurityContext | nindent 8 }}
      containers:
        - name: sluice
          image: {{ include "sluice.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - serve
            - --name={{ $name }}
            - --own-namespace={{ .Release.Namespace }}
            - --own-service-account={{ include "sluice.serviceAccountName" . }}
            - --webhook-bind-address=:{{ include "sluice.webhookPort" . }}
            - --metrics-bind-address=:{{ .Values.metrics.port }}
            - --health-probe-bind-address=:{{ .Values.health.port }}
            - --max-delay={{ .Values.maxDelay }}
            - --max-retry-after={{ .Values.maxRetryAfter }}
            - --max-buckets={{ int .Values.maxBuckets }}
            - --drain-delay={{ .Values.drainDelay }}
            - --webhook-timeout={{ .Values.webhook.timeoutSeconds }}s
            - --termination-grace-period={{ int .Values.terminationGracePeriodSeconds }}s
            - --log-level={{ int .Values.logLevel }}
            {{- range $list, $entries := .Values.protected }}
            {{- /* An empty extra list needs no flag. An empty infrastructure list turns the detection off. */}}
            {{- if and (kindIs "slice" $entries) (or $entries (not (hasPrefix "extra" $list))) }}
            - {{ printf "--protected-%s=%s" (kebabcase $list) (include "sluice.csv" $entries) | quote }}
            {{- end }}
            {{- end }}
            {{- with .Values.store.url }}
            - {{ print "--store=" . | quote }}
            {{- end }}
            {{- if .Values.valkey.enabled }}
            - --store=valkey://{{ include "sluice.valkey.fullname" . }}.{{ .Release.Namespace }}.svc:6379
            - --store-password-secret={{ include "sluice.valkey.fullname" . }}
            {{- end }}
            {{- with .Values.store.keyPrefix }}
            - {{ print "--store-key-prefix=" . | quote }}
            {{- end }}
            {{- if .Values.store.caSecret }}
            - --store-ca-file=/etc/sluice/store-ca/ca.crt
            {{- end }}
            {{- if .Values.store.clientCertSecret }}
            - --store-client-cert-dir=/etc/sluice/store-client
            {{- end }}
            {{- if not .Values.checkpoint.enabled }}
            - --checkpoint=false
            {{- end }}
            {{- if .Values.certManager.enabled }}
            - --cert-dir=/etc/sluice/tls
            {{- end }}
            {{- if .Values.webhook.clientAuth.caSecret }}
            - --client-ca-file=/etc/sluice/client-ca/ca.crt
            {{- end }}
            {{- with .Values.webhook.clientAuth.commonName }}
            - {{ print "--client-name=" . | quote }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {apiVersion: v1, fieldPath: metadata.name}
            {{- if ((.Values.resources).limits).memory }}
            - name: SLUICE_MEMORY_LIMIT
              valueFrom:
                resourceFieldRef: {resource: limits.memory, divisor: "1"}
            {{- end }}
            {{- with .Values.store.existingSecret }}
            - name: SLUICE_STORE_PASSWORD
              valueFrom:
                secretKeyRef: {name: {{ quote . }}, key: password}
            - name: SLUICE_STORE_SENTINEL_USERNAME
              valueFrom:
                secretKeyRef: {name: {{ quote . }}, key: sentinel-username, optional: true}
            - name: SLUICE_STORE_SENTINEL_PASSWORD
              valueFrom:
                secretKeyRef: {name: {{ quote . }}, key: sentinel-password, optional: true}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - name: webhook
              containerPort: {{ include "sluice.webhookPort" . }}
            {{- range list "metrics" "health" }}
            - name: {{ . }}
              containerPort: {{ (get $.Values .).port }}
            {{- end }}
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 2
            timeoutSeconds: 3
            failureThreshold: 5
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 5
            failureThreshold: 6
          resources: {{- include "sluice.resources" .Values.resources | nindent 12 }}
          securityContext: {{- toYaml .Values.securityContext | nindent 12 }}
          {{- with $mounts }}
          volumeMounts: {{- toYaml . | nindent 12 }}
          {{- end }}
      {{- with $volumes }}
      volumes: {{- toYaml . | nindent 8 }}
      {{- end }}
