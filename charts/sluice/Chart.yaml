apiVersion: v2
name: sluice
description: Puts a rate on writes to the Kubernetes API
type: application
# make generate copies the version from cmd/sluice/version.go.
version: 0.3.0
appVersion: 0.3.0
kubeVersion: ">=1.30.0-0"
keywords: [admission, rate-limit, webhook]
