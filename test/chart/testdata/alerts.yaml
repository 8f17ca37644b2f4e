# For promtool. Each case says which alerts are firing, a sample a minute.
rule_files: [rules.yaml]
tests:
  - name: a healthy Sluice, with one store error, a short burst of refusals and a long audit
    input_series:
      - {series: 'up{job="sluice", namespace="sluice-system", pod="a"}', values: 1+0x30}
      - {series: 'up{job="sluice", namespace="sluice-system", pod="b"}', values: 0+0x30}
      - {series: 'sluice_webhook_reachable{job="sluice", namespace="sluice-system"}', values: 1+0x27 0 1 1}
      - {series: 'sluice_policy_ready{job="sluice", namespace="sluice-system", policy="p"}', values: 1+0x30}
      - {series: 'sluice_store_errors_total{job="sluice", namespace="sluice-system"}', values: 0+0x23 1+0x6}
      - {series: 'sluice_decisions_total{job="sluice", namespace="sluice-system", policy="p", result="refused"}', values: 0+0x24 9+9x5}
      - {series: 'sluice_decisions_total{job="sluice", namespace="sluice-system", policy="p", result="audited"}', values: 0+9x30}
      - {series: 'sluice_certificate_expiry_timestamp_seconds{job="sluice", namespace="sluice-system"}', values: 700000+0x30}
      - {series: 'sluice_fault{job="sluice", namespace="sluice-system", reason="WritesUncounted"}', values: 0+0x30}
      - {series: 'sluice_fault{job="sluice", namespace="sluice-system", reason="CountsLost"}', values: 0+0x30}
      - {series: 'sluice_fault{job="sluice", namespace="sluice-system", reason="PerReplicaCounts"}', values: 0+0x30}
      - {series: 'sluice_store_may_evict{job="sluice", namespace="sluice-system"}', values: 0+0x30}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 30m, exp_samples: []}

  - name: no replica is up
    input_series:
      - {series: 'up{job="sluice", namespace="sluice-system"}', values: 1 0 0 0 0}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 4m
        exp_samples: [{labels: '{alertname="SluiceAbsent"}', value: 1}]

  - name: the webhook is unreachable, which is one alert however many policies there are
    input_series:
      - {series: 'up{job="sluice", namespace="sluice-system"}', values: 1+0x30}
      - {series: 'sluice_webhook_reachable{job="sluice", namespace="sluice-system"}', values: 0+0x30}
      - {series: 'sluice_policy_ready{job="sluice", namespace="sluice-system", policy="p"}', values: 0+0x30}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples: [{labels: '{alertname="SluiceNotEnforcing"}', value: 1}]

  - name: a dead policy, a flapping store, lasting refusals and an old certificate
    input_series:
      - {series: 'up{job="sluice", namespace="sluice-system"}', values: 1+0x30}
      - {series: 'sluice_webhook_reachable{job="sluice", namespace="sluice-system"}', values: 1+0x30}
      - {series: 'sluice_policy_ready{job="sluice", namespace="sluice-system", policy="dead"}', values: 0+0x30}
      - {series: 'sluice_store_errors_total{job="sluice", namespace="sluice-system"}', values: 0+0x20 1 1 2 2 3 3 4 4 5 5}
      - {series: 'sluice_decisions_total{job="sluice", namespace="sluice-system", policy="busy", result="refused"}', values: 0+9x30}
      - {series: 'sluice_certificate_expiry_timestamp_seconds{job="sluice", namespace="sluice-system"}', values: 600000+0x30}
    promql_expr_test:
      - expr: count by (alertname, policy) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="SluicePolicyNotReady", policy="dead"}', value: 1}
          - {labels: '{alertname="SluiceStoreDegraded"}', value: 1}
          - {labels: '{alertname="SluiceSustainedThrottling", policy="busy"}', value: 1}
          - {labels: '{alertname="SluiceCertificateExpiring"}', value: 1}

  - name: WritesUncounted shows for five minutes, and two replicas give one alert
    input_series:
      - {series: 'up{job="sluice", namespace="sluice-system"}', values: 1+0x10}
      - {series: 'sluice_fault{job="sluice", namespace="sluice-system", pod="a", reason="WritesUncounted"}', values: 0 0 1+0x4 0+0x3}
      - {series: 'sluice_fault{job="sluice", namespace="sluice-system", pod="b", reason="WritesUncounted"}', values: 0 0 0 1+0x3 0+0x3}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 2m
        exp_samples: [{labels: '{alertname="SluiceWritesUncounted"}', value: 1}]
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 6m
        exp_samples: [{labels: '{alertname="SluiceWritesUncounted"}', value: 1}]
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 8m, exp_samples: []}

  - name: CountsLost shows for five minutes, and two replicas give one alert
    input_series:
      - {series: 'up{job="sluice", namespace="sluice-system"}', values: 1+0x10}
      - {series: 'sluice_fault{job="sluice", namespace="sluice-system", pod="a", reason="CountsLost"}', values: 0 0 1+0x4 0+0x3}
      - {series: 'sluice_fault{job="sluice", namespace="sluice-system", pod="b", reason="CountsLost"}', values: 0 0 0 1+0x3 0+0x3}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 2m
        exp_samples: [{labels: '{alertname="SluiceCountsLost"}', value: 1}]
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 6m
        exp_samples: [{labels: '{alertname="SluiceCountsLost"}', value: 1}]
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 8m, exp_samples: []}

  - name: replicas count apart, a store may evict, and another installation has lost counts
    input_series:
      - {series: 'up{job="sluice", namespace="sluice-system"}', values: 1+0x10}
      - {series: 'sluice_fault{job="sluice", namespace="sluice-system", reason="PerReplicaCounts"}', values: 1+0x10}
      - {series: 'sluice_store_may_evict{job="sluice", namespace="sluice-system"}', values: 1+0x10}
      - {series: 'sluice_fault{job="sluice", namespace="other", reason="CountsLost"}', values: 1+0x10}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="SluicePerReplicaCounts"}', value: 1}
          - {labels: '{alertname="SluiceStoreMayEvict"}', value: 1}

  - name: a lockout and a storage brake fire at once and end at once, and two replicas give one alert
    input_series:
      - {series: 'up{job="sluice", namespace="sluice-system"}', values: 1+0x4}
      - {series: 'sluice_lockouts{job="sluice", namespace="sluice-system", pod="a", policy="guard", mode="Enforce"}', values: 0 0 2 2 0}
      - {series: 'sluice_lockouts{job="sluice", namespace="sluice-system", pod="b", policy="guard", mode="Enforce"}', values: 0 0 0 2 0}
      - {series: 'sluice_lockouts{job="sluice", namespace="sluice-system", pod="a", policy="trial", mode="Audit"}', values: 3+0x4}
      - {series: 'sluice_lockouts{job="sluice", namespace="sluice-system", pod="a", policy="notice", mode="Warn"}', values: 3+0x4}
      - {series: 'sluice_storage_brake_engaged{job="sluice", namespace="sluice-system", pod="a", policy="brake"}', values: 0 0 1 1 0}
      - {series: 'sluice_storage_brake_engaged{job="sluice", namespace="sluice-system", pod="b", policy="brake"}', values: 0 0 0 1 0}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 1m, exp_samples: []}
      - expr: count by (alertname, policy) (ALERTS{alertstate="firing"})
        eval_time: 2m
        exp_samples: &both
          - {labels: '{alertname="SluiceLockout", policy="guard"}', value: 1}
          - {labels: '{alertname="SluiceStorageBrake", policy="brake"}', value: 1}
      - expr: count by (alertname, policy) (ALERTS{alertstate="firing"})
        eval_time: 3m
        exp_samples: *both
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 4m, exp_samples: []}

  - name: one condition keeps failing, and another failed for a few minutes
    input_series:
      - {series: 'up{job="sluice", namespace="sluice-system"}', values: 1+0x20}
      - {series: 'sluice_condition_failures_total{job="sluice", namespace="sluice-system", policy="broken"}', values: 0+1x20}
      - {series: 'sluice_condition_failures_total{job="sluice", namespace="sluice-system", policy="mended"}', values: 0+9x5 45+0x14}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 14m, exp_samples: []}
      - expr: count by (alertname, policy) (ALERTS{alertstate="firing"})
        eval_time: 17m
        exp_samples: [{labels: '{alertname="SluiceConditionFailing", policy="broken"}', value: 1}]

  - name: the storage guard rations on one of two replicas, and then lets go
    input_series:
      - {series: 'up{job="sluice", namespace="sluice-system"}', values: 1+0x4}
      - {series: 'sluice_storage_state{job="sluice", namespace="sluice-system", pod="a", state="Open"}', values: 1 1 0 0 1}
      - {series: 'sluice_storage_state{job="sluice", namespace="sluice-system", pod="a", state="Rationing"}', values: 0 0 1 1 0}
      - {series: 'sluice_storage_state{job="sluice", namespace="sluice-system", pod="b", state="Open"}', values: 1+0x4}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 1m, exp_samples: []}
      - expr: count by (alertname, state) (ALERTS{alertstate="firing"})
        eval_time: 2m
        exp_samples: [{labels: '{alertname="SluiceStorageRationing", state="Rationing"}', value: 1}]
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 4m, exp_samples: []}

  - name: etcd does not grow, then one install shows for an hour, and then a leak would fill it in a day
    input_series:
      - {series: 'up{job="sluice", namespace="sluice-system"}', values: 1+0x400}
      - {series: 'sluice_storage_full_timestamp_seconds{job="sluice", namespace="sluice-system"}', values: 0+0x99 30000+0x59 900000+0x99 90000+0x139}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 99m, exp_samples: []}
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 159m, exp_samples: []}
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 259m, exp_samples: []}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 335m
        exp_samples: [{labels: '{alertname="SluiceStorageFullWithinADay"}', value: 1}]
