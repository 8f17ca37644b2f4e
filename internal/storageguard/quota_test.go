package storageguard_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"sluice.dev/sluice/internal/storageguard"
)

var _ = DescribeTable("The quota", func(platform storageguard.Platform, stated int, want string) {
	Expect(fmt.Sprintln(platform.Quota(int64(stated)))).To(Equal(want + "\n"))
},
	Entry("is the stated one anywhere", storageguard.Platform{Version: "v1.34.1-eks-3cfe0ce"}, 16_000_000_000, "16000000000 Spec"),
	Entry("on EKS", storageguard.Platform{Version: "v1.34.1-eks-3cfe0ce"}, 0, "8000000000 EKS"),
	Entry("on GKE", storageguard.Platform{Version: "v1.33.5-gke.1080000"}, 0, "6000000000 GKE"),
	Entry("on AKS", storageguard.Platform{SystemLabels: map[string]string{"kubernetes.azure.com/managedby": "aks"}}, 0, "8000000000 AKS"),
	Entry("on OpenShift", storageguard.Platform{APIGroups: []string{"config.openshift.io"}}, 0, "8589934592 OpenShift"),
	Entry("anywhere else", storageguard.Platform{Version: "v1.34.3+k3s1"}, 0, "2147483648 Assumed"),
)
