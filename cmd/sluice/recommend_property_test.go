package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"sluice.dev/sluice/internal/cli/replay"
)

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// drawTraffic returns the log of some writers, of which each makes bursts, writes steadily, floods or loops.
func drawTraffic(random *rand.Rand) string {
	var log strings.Builder
	log.WriteString(event(2*24*3600, "last") + reads(oneOf(random, 1, 48)))
	for writer := range 1 + random.IntN(8) {
		user := oneOf(random, fmt.Sprint("user-", writer), fmt.Sprint("system:serviceaccount:ci:job-", writer), "system:serviceaccount:kube-system:job-controller")
		start, kind := random.IntN(600), random.IntN(12)
		times, apart, each := 1+random.IntN(3), 1+random.IntN(400), 1+random.IntN(120)
		changes := []string{`"namespace":"a"`, `"namespace":"` + oneOf(random, "a", "b", "c") + `"`}
		switch {
		case kind == 0:
			times, apart, each = 11, 60, 660
		case kind < 3:
			times, apart, each, changes = 1+random.IntN(100), 1+random.IntN(5), 1+random.IntN(4), append(changes, updateOf(fmt.Sprint("web-", writer))...)
		case kind < 6:
			times, apart, each = 20+random.IntN(40), 10+random.IntN(50), 1+random.IntN(12)
		}
		for i := range times {
			log.WriteString(strings.ReplaceAll(burst(start+i*apart, each, user, changes...), `"auditID":"`, fmt.Sprintf(`"auditID":"%d-`, writer)))
		}
	}
	return log.String()
}

var _ = It("recommend gives advice under which the same traffic has only its loops and floods refused", func() {
	random := rand.New(rand.NewPCG(uint64(GinkgoRandomSeed()), 0))
	for range 25 {
		algorithm := oneOf(random, "TokenBucket", "TokenBucket", "TokenBucket, burst: "+fmt.Sprint(1+random.IntN(100)), "FixedWindow", "SlidingWindow")
		spec := fmt.Sprintf("algorithm: %s, limit: %d, period: %s, per: [%s], mode: %s, resourceRules: [{resources: [pods], operations: [CREATE, UPDATE]}]",
			algorithm, oneOf(random, 1, 10, 60, 1000), oneOf(random, "1s", "1m", "1h"), oneOf(random, "User", "User, Namespace", "Namespace", "Policy", "User, Object"), oneOf(random, "Audit", "Enforce"))
		log := file(drawTraffic(random))
		advice := recommendationOf(clusterPolicy("p", spec), log, oneOf(random, "--raise-only", "--raise-only=false"))

		output, err := run(advice.Text, "simulate", "-f", "-", "-o", "json", log)
		Expect(err).NotTo(HaveOccurred())
		var report replay.Report
		Expect(json.Unmarshal([]byte(output), &report)).To(Succeed())
		for _, b := range report.Policies[0].Budgets {
			if b.Refused > 0 {
				Expect(advice.Warnings).To(MatchRegexp(b.User+`.*`+b.Name+`.*`+b.Namespace+` peaked .* That is a (loop|flood)`), "%s\n%s\n%+v", spec, advice.Text, b)
			}
		}
	}
})
