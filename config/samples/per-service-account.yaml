# Each service account of this namespace may create 60 objects a minute here.
apiVersion: sluice.dev/v1alpha1
kind: RateLimitPolicy
metadata:
  name: per-service-account
spec:
  limit: 60
  period: 1m
  subjects:
    - {kind: ServiceAccount, name: "*"}
