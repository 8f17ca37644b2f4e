apiVersion: v2
name: sluice
description: Puts a rate on writes to the Kubernetes API
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
keywords: [admission, rate-limit, webhook]
