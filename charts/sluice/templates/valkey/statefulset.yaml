{{- if .Values.valkey.enabled }}
{{- $name := include "sluice.valkey.fullname" . }}
{{- $valkey := .Values.valkey }}
{{- $user := dict "runAsNonRoot" true "runAsUser" 999 "runAsGroup" 999 "fsGroup" 999 "seccompProfile" (dict "type" "RuntimeDefault") -}}
# A Deployment would start a second Valkey on the same files while the first was still stopping.
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "sluice.valkey.metadata" . | nindent 2 }}
spec:
  replicas: 1
  serviceName: {{ $name }}
  # Under the default, an upgrade could not replace a pod that never became ready.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "sluice.valkey.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "sluice.valkey.labels" . | nindent 8 }}
      {{- with $valkey.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with include "sluice.priorityClassName" (list . $valkey.priorityClassName) }}
      priorityClassName: {{ quote . }}
      {{- end }}
      {{- range $field := list "nodeSelector" "tolerations" "affinity" }}
      {{- with get $valkey $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      securityContext: {{- $valkey.podSecurityContext | default $user | toYaml | nindent 8 }}
      containers:
        - name: valkey
          {{- with $valkey.image }}
          image: "{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ required "valkey.image needs a tag or a digest." .tag }}{{ end }}"
          imagePullPolicy: {{ .pullPolicy }}
          {{- end }}
          # Valkey reads its settings from standard input, so the password is in no argument and no file.
          # Half of the memory limit is left for the process that rewrites the append-only file.
          command:
            - sh
            - -ec
            - |
              : "${REDISCLI_AUTH:?the password is empty}"
              exec valkey-server - <<END
              requirepass "$REDISCLI_AUTH"
              maxmemory $((MEMORY_LIMIT / 2))
              maxmemory-policy noeviction
              dir /data
              appendonly yes
              appendfsync everysec
              save ""
              END
          env:
            # The kubelet retries until Sluice has written this key. valkey-cli reads the variable too.
            - name: REDISCLI_AUTH
              valueFrom:
                secretKeyRef: {name: {{ $name }}, key: password}
            # With no limit, this is the node's memory.
            - name: MEMORY_LIMIT
              valueFrom:
                resourceFieldRef: {resource: limits.memory, divisor: "1"}
          ports:
            - name: valkey
              containerPort: 6379
          # While it loads its file, Valkey answers with an error, which fails only the probe with -e.
          readinessProbe:
            exec: {command: [valkey-cli, -e, ping]}
            periodSeconds: 2
            timeoutSeconds: 3
            failureThreshold: 5
          livenessProbe:
            exec: {command: [valkey-cli, ping]}
            timeoutSeconds: 5
            failureThreshold: 6
          resources: {{- include "sluice.resources" $valkey.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
      volumes:
        - name: data
          {{- if $valkey.persistence.enabled }}
          persistentVolumeClaim: {claimName: {{ $name }}}
          {{- else }}
          emptyDir: {}
          {{- end }}
{{- end }}
