apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
clientConnection:
  kubeconfig: /run/node/kube-proxy.kubeconfig
mode: nftables
featureGates: {NFTablesProxyMode: true} # which is off in Kubernetes 1.30
clusterCIDR: 10.202.0.0/24

# Zero leaves each of these as it is. The node's root may not change them.
oomScoreAdj: 0
conntrack:
  maxPerCore: 0
  tcpCloseWaitTimeout: 0s
  tcpEstablishedTimeout: 0s
