package status

import (
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/history"
	"sluice.dev/sluice/internal/live"
	"sluice.dev/sluice/internal/testkit/storetest"
)

func TestStatus(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Status")
}

var _ = Describe("The screen, while etcd grows by 10 MiB in an hour,", func() {
	var s *status
	added := func(writer string, bytes int64) history.Flow {
		return history.Flow{Key: history.Key{Writer: writer, Namespace: "a", Resource: "secrets"}, Counts: history.Counts{Writes: 1, Added: bytes}}
	}
	BeforeEach(func() {
		now := storetest.Start()
		s = &status{Time: now, Answers: new(true), Policies: []policyState{{Policy: "p", Mode: v1alpha1.ModeEnforce}}, Storage: &storage{v1alpha1.ModeEnforce, v1alpha1.StorageFigures{
			State: v1alpha1.StorageOpen, ReadTime: &metav1.Time{Time: now}, FullTime: &metav1.Time{Time: now.Add(9 * time.Hour)}, Used: "38Mi", Quota: "128Mi", Growth: "10Mi",
		}}}
	})
	next := func(flows ...history.Flow) string {
		s.Traffic = (&live.Flows{By: history.Fields{Writer: true, Namespace: true, Resource: true}, Limit: maxFlows}).Answer(flows, nil)
		s.screen(false)
		return s.Next
	}

	It("advises a freeze of the writer that has added that, as one word of a shell", func() {
		Expect(next(added("o'brien", 9<<20), added("ann", 1000))).To(HavePrefix(`sluice freeze --user 'o'\''brien' --for 1h`))
	})

	It("knows that each byte of that writer takes several of the file", func() {
		s.Storage.OverheadPercent = 300
		Expect(next(added("ann", 3<<20))).To(HavePrefix("sluice freeze --user ann"))
	})

	It("advises none of a namespace's chief writer that has added little", func() {
		s.Namespace = "a"
		Expect(next(added("ann", 1000))).To(Equal("sluice status"))
	})

	It("advises none of the largest of many writers", func() {
		flows := []history.Flow{added("ann", 6<<20)}
		for i := range 150 {
			flows = append(flows, added(fmt.Sprint(i), 100<<10))
		}
		Expect(next(flows...)).To(HavePrefix("sluice top"))
	})

	It("advises none of a name that stands for others too", func() {
		Expect(next(added("*", 9<<20))).To(HavePrefix("kubectl get secrets -n a"))
	})

	It("advises none of a writer whose objects have been deleted since", func() {
		Expect(next(added("ann", 9<<20), added("operator", -9<<20))).To(HavePrefix("sluice top"))
		s.Storage.Used = "1Mi"
		Expect(next(added("ann", 9<<20))).To(HavePrefix("sluice top"))
	})

	It("sees such a clean-up among many busier writers", func() {
		flows := []history.Flow{added("ann", 9<<20), added("operator", -9<<20)}
		flows[0].Bytes = 9 << 20
		for i := range 150 {
			flows = append(flows, history.Flow{Key: history.Key{Writer: fmt.Sprint(i), Resource: "nodes"}, Counts: history.Counts{Writes: 60, Bytes: 6000}})
		}
		Expect(next(flows...)).To(HavePrefix("sluice top"))
	})

	It("still advises one after only one of the writer's namespaces was cleaned up", func() {
		flows := []history.Flow{added("ann", 2<<20), added("operator", -2<<20)}
		for i := range 8 {
			flows = append(flows, added("ann", 1<<20))
			flows[len(flows)-1].Namespace = fmt.Sprint("team-", i)
		}
		Expect(next(flows...)).To(HavePrefix("sluice freeze --user ann"))
	})

	It("still advises one after somebody has deleted other things", func() {
		cleanUp := added("operator", -8<<20)
		cleanUp.Resource = "configmaps"
		Expect(next(added("ann", 9<<20), cleanUp)).To(HavePrefix("sluice freeze --user ann"))
	})

	It("does not call etcd short of room, if the guard rations although it has room", func() {
		s.Storage.State = v1alpha1.StorageRationing
		Expect(s.screen(false)[0]).To(Equal("The guard is rationing, though etcd has room: 38 MiB of 128 MiB is in use (29%)."))
		s.Storage.Used = "105Mi"
		Expect(s.screen(false)[0]).To(HavePrefix("etcd is short of room"))
	})

	It("tells Kubernetes' controllers apart", func() {
		const prefix = "system:serviceaccount:kube-system:"
		next(added(prefix+"deployment-controller", 9), added(prefix+"replicaset-controller", 8), added(strings.Repeat("x", 99), 7))
		Expect(s.screen(false)).To(ContainElements(HavePrefix("  deployment-controller "), HavePrefix("  replicaset-controller ")))
	})

	It("neither advises deleting a lockout while Sluice does not answer, nor promises that it holds", func() {
		s.Answers, s.Lockouts = new(false), []lockout{{Name: "l", Budget: "ann"}}
		Expect(strings.Join(strings.Fields(strings.Join(s.screen(false), " ")), " ")).To(And(
			ContainSubstring("An UntilReset lockout on deletes holds while Sluice is down, but only if its webhook is still registered"),
			Not(ContainSubstring("Delete it")), Not(ContainSubstring("limits nothing"))))
	})

	It("cuts a long sentence at its end", func() {
		s.Notes = []string{strings.Repeat("word ", 100) + "last."}
		Expect(s.screen(false)).To(And(ContainElement(HaveSuffix("word word ..")), Not(ContainElement(ContainSubstring("last.")))))
	})

	It("fits with every section full, and has colours only if asked", func() {
		long := strings.Repeat("long words ", 100)
		s.Answers, s.Notes, s.Policies[0].NotReady = new(false), []string{long, long}, long
		var flows []history.Flow
		for i := range 9 {
			flows = append(flows, history.Flow{Key: history.Key{Writer: fmt.Sprint(long, i), Namespace: long, Resource: long}, Counts: history.Counts{Writes: 1, Refused: 1, WouldRefuse: 1}})
			s.Lockouts, s.Freezes, s.Grants = append(s.Lockouts, lockout{Name: "l", Budget: long}), append(s.Freezes, exception{Reason: long}), append(s.Grants, exception{Reason: long})
		}
		next(flows...)
		lines := s.screen(false)
		Expect(len(lines)).To(BeNumerically("<", 40))
		Expect(lines).To(HaveEach(MatchRegexp(`^[^\x1b]{0,80}$`)))
		Expect(s.screen(true)[0]).To(HavePrefix("\x1b[1;31mSluice does not answer"))
	})
})
