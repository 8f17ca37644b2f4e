package history

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/admission"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/testkit/storetest"
	"sluice.dev/sluice/internal/testkit/writes"
)

func TestHistory(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "History")
}

func flowOf(writer, namespace string, writes int64) Flow {
	return Flow{Key{Writer: writer, Namespace: namespace, Resource: "secrets"}, Counts{Writes: writes, Bytes: 100 * writes, Added: 100 * writes}}
}

func writesOf(flows []Flow, keep func(Key) bool) int64 {
	return Total(slices.DeleteFunc(slices.Clone(flows), func(f Flow) bool { return !keep(f.Key) })).Writes
}

var _ = Describe("Folding", func() {
	var teams []Flow
	BeforeEach(func() {
		teams = nil
		for i := range 200 {
			teams = append(teams, flowOf(fmt.Sprint("dev-", i), fmt.Sprint("team-", i), int64(300-i)))
		}
	})

	It("keeps every total and its bound, whatever the flows", func() {
		random := rand.New(rand.NewPCG(uint64(GinkgoRandomSeed()), 0))
		for range 100 {
			var flows []Flow
			for range random.IntN(400) {
				name := func(most int) string { return strconv.Itoa(random.IntN(most)) }
				flows = append(flows, Flow{Key{name(50), name(20), name(4), name(2)}, Counts{random.Int64N(9), random.Int64N(999), random.Int64N(99) - 50, random.Int64N(2), 1}})
			}
			most := 1 + random.IntN(100)
			folded := Fold(flows, most)
			Expect(len(folded)).To(BeNumerically("<=", most))
			Expect(Total(folded)).To(Equal(Total(flows)))
		}
	})

	It("gives a namespace with many busy accounts only its share of the rows, and all of its writes", func() {
		for i := range 1000 {
			teams = append(teams, flowOf(policy.ServiceAccountUser("crowd", strconv.Itoa(i)), "crowd", 1000))
		}
		folded := Fold(teams, 48)
		own := slices.DeleteFunc(slices.Clone(folded), func(f Flow) bool { return f.Namespace != "crowd" })
		Expect(len(own)).To(BeNumerically("<=", 48/tenantShare))
		Expect(Total(own).Writes).To(BeEquivalentTo(1_000_000))
		Expect(folded).To(ContainElements(teams[:20]))
	})

	It("gives the accounts of one namespace only their share, wherever they write", func() {
		for i := range 1000 {
			teams = append(teams, flowOf(policy.ServiceAccountUser("ci", strconv.Itoa(i)), fmt.Sprint("preview-", i), 1000))
		}
		folded := Fold(teams, 48)
		Expect(len(slices.DeleteFunc(slices.Clone(folded), func(f Flow) bool { return !strings.Contains(f.Writer, ":ci:") }))).To(BeNumerically("<=", 48/tenantShare))
		Expect(folded).To(ContainElements(teams[:20]))
	})

	It("keeps the name of a writer that is small in each of many namespaces", func() {
		for i := range 5000 {
			teams = append(teams, flowOf("operator", fmt.Sprint("other-", i), 10))
		}
		Expect(writesOf(Fold(teams, 48), func(k Key) bool { return k.Writer == "operator" })).To(BeEquivalentTo(50_000))
	})

	It("keeps a quiet writer of large objects, and one that is refused", func() {
		large, refused := Flow{Key{Writer: "large"}, Counts{Writes: 1, Bytes: 1 << 20}}, Flow{Key{Writer: "refused", Policy: "p"}, Counts{Refused: 1}}
		Expect(Fold(append(teams, large, refused), 16)).To(ContainElements(large, refused))
	})
})

var _ = It("The recorder counts the bytes of a create that is tried again only once, unless the object was deleted", func() {
	recorder := NewRecorder(Step)
	for _, operation := range []v1alpha1.Operation{"CREATE", "CREATE", "CREATE", "DELETE", "CREATE"} {
		w, size := writes.New(writes.To(operation, "", "secrets")), 100
		if w.At = storetest.Start(); operation == "DELETE" {
			recorder.Add(w, &admission.Decision{}, 0, -size)
		} else {
			recorder.Add(w, &admission.Decision{}, size, size)
		}
	}
	Expect(Total(new(recorder.History()).Flows())).To(Equal(Counts{Writes: 5, Bytes: 200, Added: 100}))
})

var _ = Describe("A stored history", func() {
	start := storetest.Start()

	// Each round is one Step, in which some writers of a large cluster write.
	DescribeTable("keeps its size and its sums, and names a leak, among", Label("slow"), func(rounds, writers, nameLength int) {
		random := rand.New(rand.NewPCG(uint64(GinkgoRandomSeed()), 0))
		nameOf := func(number int) string {
			letters, name := rand.New(rand.NewPCG(uint64(number), 1)), make([]byte, nameLength)
			for i := range name {
				name[i] = byte('a' + letters.IntN(26))
			}
			return string(name)
		}
		var h History
		var stored corev1.ConfigMap
		var now time.Time
		for round := range rounds {
			// The rounds are closer together towards the end, so that spans of every length have some.
			left := float64(rounds-round) / float64(rounds)
			now = start.Add(-time.Duration(left * left * left * float64(Retention-time.Hour)))
			recorder := NewRecorder(Step)
			for i := range writers / rounds {
				number := round*(writers/rounds) + i
				namespace := fmt.Sprint(nameOf(number % 10_000)[:min(nameLength, 58)], number%10_000)
				w := writes.New(writes.By(policy.ServiceAccountUser(namespace, nameOf(number))), writes.In(namespace), writes.Named(strconv.Itoa(i)))
				w.At = now
				recorder.Add(w, &admission.Decision{}, 1000+random.IntN(9000), 1000)
			}
			leak := writes.New(writes.By("leak"), writes.In("team-12"))
			leak.At = now
			recorder.Add(leak, &admission.Decision{}, 300_000, 300_000)
			h.Add(new(recorder.History()))
			if round%(rounds/5) == 0 {
				h.Encode(now, &stored)
			}
		}
		h.Encode(now, &stored)
		AddReportEntry(fmt.Sprintf("%d KiB", len(stored.BinaryData[dataKey])>>10))
		Expect(2 * stored.Size()).To(BeNumerically("<", 500<<10))

		read, err := Decode(&stored)
		Expect(err).NotTo(HaveOccurred())
		Expect(Total(read.Flows()).Writes).To(BeEquivalentTo(writers + rounds))
		Expect(writesOf(read.Flows(), func(k Key) bool { return k.Writer == "leak" && k.Namespace == "team-12" })).To(BeEquivalentTo(rounds))
		Expect(writesOf(read.Flows(), Key.IsFolded)).To(BeNumerically(">", writers/2))
	},
		Entry("100,000 writers in 10,000 namespaces", 200, 100_000, 12),
		Entry("writers with the longest names", 100, 20_000, 170),
	)

	fixture := func() (stored *corev1.ConfigMap) {
		text, err := os.ReadFile("testdata/version-1.yaml")
		Expect(err).NotTo(HaveOccurred())
		Expect(yaml.UnmarshalStrict(text, &stored)).To(Succeed())
		return stored
	}
	whole := History{
		Watched: Intervals{{start, start.Add(Step)}},
		Spans: []Span{{start, 600, []Flow{{Key{"ann", "team-a", "deployments.apps", "creates"}, Counts{1, 2, 3, 4, 5}}},
			&Storage{6, 7, 8, []Resource{{"secrets", 9, 10}}}}},
		Lockouts:   []Lockout{{start, "losses", "ann", true}},
		Demands:    []Demand{{"uid/1", "ci", policy.Budget{{Kind: policy.PartUser, Value: "ann"}}, 0, start, 11, 12, 13, true, Loop}, {Group: "uid/1", Folded: 14, At: start}},
		DemandsCut: start, Parts: map[string]PartID{"replica": {15, start}}, Saves: 1, Replaced: start,
	}

	It("of version 1 opens whole", func() {
		Expect(Decode(fixture())).To(Equal(whole))
	})

	DescribeTable("is not used if it", func(change func(*corev1.ConfigMap), cause error) {
		stored := fixture()
		change(stored)
		Expect(Decode(stored)).Error().To(MatchError(cause))
	},
		Entry("is newer", func(m *corev1.ConfigMap) { m.Data[versionKey] = "2" }, ErrNewer),
		Entry("has no version", func(m *corev1.ConfigMap) { m.Data = nil }, ErrDamaged),
		Entry("has no data", func(m *corev1.ConfigMap) { m.BinaryData = nil }, ErrDamaged),
		Entry("is cut short", func(m *corev1.ConfigMap) {
			m.BinaryData[dataKey] = m.BinaryData[dataKey][:len(m.BinaryData[dataKey])-1]
		}, ErrDamaged),
		Entry("has a wrong bit", func(m *corev1.ConfigMap) { m.BinaryData[dataKey][100] ^= 1 }, ErrDamaged),
	)

	It("keeps a lower demand after a higher one from the week before has expired", func() {
		h := History{Demands: []Demand{{Group: "g", At: start, Peak: 100}}}
		h.Add(&History{Demands: []Demand{{Group: "g", At: start.Add(week), Peak: 50}}})
		Expect(MergeDemands(h.Demands, false)).To(HaveExactElements(HaveField("Peak", 100)))
		h.Encode(start.Add(Retention+time.Hour), &corev1.ConfigMap{})
		Expect(h.Demands).To(HaveExactElements(HaveField("Peak", 50)))
	})

	It("names each user that was over a limit, although another has many budgets, and keeps the most of the rest", func() {
		var demands []Demand
		for i := range 1000 {
			budget := policy.Budget{{Kind: policy.PartUser, Value: "operator"}, {Kind: policy.PartName, Value: strconv.Itoa(i)}}
			demands = append(demands, Demand{Group: "g", Budget: budget, At: start, Backlog: 2000 - i, Over: true})
		}
		ann := Demand{Group: "g", Budget: policy.Budget{{Kind: policy.PartUser, Value: "ann"}}, At: start, Backlog: 5, Over: true}
		kept, cut := FoldDemands(append(demands, ann), maxDemands)
		Expect(cut).To(BeFalse())
		Expect(kept).To(And(HaveLen(namedDemands+1), ContainElements(ann, And(HaveField("Folded", 953), HaveField("Backlog", 1953)))))
	})
})

func FuzzDecode(f *testing.F) {
	f.Add([]byte(`{"watched":[{"from":"2030-01-01T00:00:00Z","to":"2030-01-01T00:10:00Z"}],"spans":[{"start":"2030-01-01T00:00:00Z","seconds":600,` +
		`"flows":[{"writer":"a","writes":1}]}],"demands":[{"group":"g","at":"2030-01-01T00:00:00Z","peak":1}]}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		stored := &corev1.ConfigMap{Data: map[string]string{versionKey: "1"}, BinaryData: map[string][]byte{dataKey: zip(text)}}
		h, err := Decode(stored)
		if err != nil {
			return
		}
		h.Encode(storetest.Start(), stored)
		if again, err := Decode(stored); err != nil || Total(again.Flows()) != Total(h.Flows()) {
			t.Fatalf("what was read does not survive a save: %v", err)
		}
	})
}

var _ = It("A span has the most that was in use, and the counts that have caught up with that", func() {
	stale, counted := []Resource{{"secrets", 1, 10}}, []Resource{{"configmaps", 9, 80}, {"secrets", 1, 10}}
	peak, later := &Storage{100, 95, 200, stale}, &Storage{100, 90, 200, counted}
	Expect([]*Storage{fuller(peak, later), fuller(later, peak)}).To(HaveEach(Equal(&Storage{100, 95, 200, counted})))
})
