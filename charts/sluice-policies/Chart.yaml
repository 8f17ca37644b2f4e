apiVersion: v2
name: sluice-policies
description: A starting set of cluster policies for Sluice
type: application
# make generate copies the version from cmd/sluice/version.go.
version: 0.3.0
kubeVersion: ">=1.30.0-0"
keywords: [admission, rate-limit, policy]
