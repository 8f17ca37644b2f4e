package harness

import (
	"context"
	"fmt"
	"runtime"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sluice.dev/sluice/test/internal/cluster"
)

// Start starts replicas, and makes them the only endpoints once they are ready.
func Start(count int) []*cluster.Replica {
	GinkgoHelper()
	replicas, err := Kube.StartReplicas(context.Background(), count)
	Kube.Replicas = append(Kube.Replicas, replicas...)
	Expect(err).NotTo(HaveOccurred())
	return replicas
}

// StartUnready starts a replica. It neither waits for it nor makes it an endpoint.
func StartUnready(options cluster.ReplicaOptions) *cluster.Replica {
	GinkgoHelper()
	replica := Must(Kube.StartReplicaWith(context.Background(), options))
	Kube.Replicas = append(Kube.Replicas, replica)
	return replica
}

// StartSuccessor starts a replica, and waits until it enforces a policy. The
// policy's Ready condition cannot tell, because it may be the predecessor's.
func StartSuccessor(policy client.Object) *cluster.Replica {
	GinkgoHelper()
	replica := Start(1)[0]
	Eventually(replica.Metric).WithArguments("sluice_policy_ready", KeyOf(policy)).Should(BeEquivalentTo(1))
	return replica
}

// Terminate stops a replica as the kubelet does, and expects a clean exit.
func Terminate(replica *cluster.Replica) {
	GinkgoHelper()
	replica.Terminate()
	Eventually(replica.Exited()).WithTimeout(10 * time.Second).Should(BeClosed())
	Expect(replica.ExitCode()).To(BeZero())
}

// KillReplicas crashes every replica.
func KillReplicas() {
	for _, replica := range Kube.Replicas {
		replica.Kill()
	}
	Kube.Replicas = nil
}

// StartEnforcing starts a replica, and waits until so many policies are in force.
func StartEnforcing(policies int) *cluster.Replica {
	GinkgoHelper()
	replica := Start(1)[0]
	Eventually(replica.Metric).WithArguments("sluice_policy_ready").WithPolling(500 * time.Millisecond).Should(BeEquivalentTo(policies))
	return replica
}

// ExpectMemoryUnder expects that a replica, which must be a process, has never had
// so large a share of the chart's memory limit resident.
func ExpectMemoryUnder(share float64, replica *cluster.Replica) {
	GinkgoHelper()
	if runtime.GOOS != "linux" {
		Skip("reading a process's memory needs Linux")
	}
	peak := Must(replica.PeakMemory())
	AddReportEntry(fmt.Sprintf("peak memory %d MiB of %d", peak>>20, replica.MemoryLimit>>20))
	Expect(peak).To(BeNumerically("<", share*float64(replica.MemoryLimit)))
}
