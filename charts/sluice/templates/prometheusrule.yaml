{{- if .Values.prometheusRule.enabled }}
{{- $ours := printf "job=%q, namespace=%q" (include "sluice.fullname" .) .Release.Namespace -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "sluice.metadata" (list . "" .Values.prometheusRule.labels) | nindent 2 }}
spec:
  groups:
    - name: sluice
      rules:
        - alert: SluiceAbsent
          expr: absent(up{ {{- $ours -}} } == 1)
          for: 2m
          labels: {severity: critical}
          annotations:
            summary: No replica of Sluice is up, so no policy is enforced.
        - alert: SluiceNotEnforcing
          expr: min by (namespace) (sluice_webhook_reachable{ {{- $ours -}} }) == 0
          for: 2m
          labels: {severity: critical}
          annotations:
            summary: The API server is not calling Sluice. Any policy's Ready condition says why.
        - alert: SluicePolicyNotReady
          expr: max by (namespace, policy) (sluice_policy_ready{ {{- $ours -}} }) == 0 and on () min(sluice_webhook_reachable{ {{- $ours -}} }) == 1
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: Policy {{`{{ $labels.policy }}`}} does not do what it says. Its Ready condition says why.
        - alert: SluiceStoreDegraded
          expr: sum by (namespace) (increase(sluice_store_errors_total{ {{- $ours -}} }[3m])) > 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: The shared store is unavailable, so each replica admits the full limit.
        {{- /* A fault that is over shows for only five minutes, so its alert must not wait. */}}
        - alert: SluiceWritesUncounted
          expr: max by (namespace) (sluice_fault{ {{- $ours -}} , reason="WritesUncounted"}) == 1
          labels: {severity: warning}
          annotations:
            summary: Writes passed uncounted while Sluice was down or slow. A policy's Degraded condition says when, and how many.
        - alert: SluiceCountsLost
          expr: max by (namespace) (sluice_fault{ {{- $ours -}} , reason="CountsLost"}) == 1
          labels: {severity: warning}
          annotations:
            summary: Budgets were refilled early, or a restart would refill them. A policy's Degraded condition says why.
        {{- if not .Values.store.allowPerReplicaLimits }}
        - alert: SluicePerReplicaCounts
          expr: max by (namespace) (sluice_fault{ {{- $ours -}} , reason="PerReplicaCounts"}) == 1
          labels: {severity: warning}
          annotations:
            summary: Several replicas run with no shared store, so each admits the full limit. Run one, or set valkey.enabled.
        {{- end }}
        - alert: SluiceStoreMayEvict
          expr: max by (namespace) (sluice_store_may_evict{ {{- $ours -}} }) == 1
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: The shared store refills budgets when it is short of memory. Set its maxmemory-policy to noeviction.
        - alert: SluiceLockout
          expr: max by (namespace, policy) (sluice_lockouts{ {{- $ours -}} , mode="Enforce"}) > 0
          labels: {severity: critical}
          annotations:
            summary: Policy {{`{{ $labels.policy }}`}} has locked a writer out. Run kubectl get sll -o wide to see who, and what they had deleted.
        - alert: SluiceStorageBrake
          expr: max by (namespace, policy) (sluice_storage_brake_engaged{ {{- $ours -}} }) == 1
          labels: {severity: critical}
          annotations:
            summary: etcd's database is over the size in policy {{`{{ $labels.policy }}`}}. Delete what is not needed, and then defragment etcd.
        - alert: SluiceStorageRationing
          expr: max by (namespace, state) (sluice_storage_state{ {{- $ours -}} , state!="Open"}) == 1
          labels: {severity: critical}
          annotations:
            summary: The storage guard's state is {{`{{ $labels.state }}`}}. Run kubectl describe ssg to see what fills etcd, and who is refused.
        - alert: SluiceStorageFullWithinADay
          expr: min by (namespace) (sluice_storage_full_timestamp_seconds{ {{- $ours -}} } > 0) - time() < 86400
          {{- /* One large install shows in the growth for an hour. */}}
          for: 70m
          labels: {severity: warning}
          annotations:
            summary: At its present growth, etcd would be full within a day. Run kubectl describe ssg to see what grows.
        - alert: SluiceConditionFailing
          expr: sum by (namespace, policy) (rate(sluice_condition_failures_total{ {{- $ours -}} }[5m])) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: A condition of policy {{`{{ $labels.policy }}`}} has kept failing for 15 minutes. Its Degraded condition says which.
        - alert: SluiceSustainedThrottling
          expr: sum by (namespace, policy) (rate(sluice_decisions_total{ {{- $ours -}} , result="refused"}[5m])) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: Policy {{`{{ $labels.policy }}`}} has refused writes for 15 minutes. Run sluice top -A to see whose.
        - alert: SluiceCertificateExpiring
          expr: min by (namespace) (sluice_certificate_expiry_timestamp_seconds{ {{- $ours -}} }) - time() < 7 * 86400
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: The webhook's certificate expires within a week, so its renewal is failing.
{{- end }}
