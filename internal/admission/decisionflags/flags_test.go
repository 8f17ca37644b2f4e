package decisionflags_test

import (
	"os"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/spf13/pflag"
	"sigs.k8s.io/yaml"

	"sluice.dev/sluice/internal/admission/decisionflags"
	"sluice.dev/sluice/internal/exemption"
)

func TestFlags(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Flags")
}

func parse(args ...string) *decisionflags.Flags {
	GinkgoHelper()
	var s decisionflags.Flags
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	s.AddFlags(flags)
	Expect(flags.Parse(args)).To(Succeed())
	return &s
}

var _ = It("takes the last value of a list, and always protects Sluice itself", func() {
	s := parse("--protected-users=a", `--protected-users=b, "CN=c,O=d"`, "--protected-groups=", "--protected-namespaces=", "--own-namespace=ops")
	Expect(s.Protection()).To(Equal(exemption.Protection{
		Users: []string{"b", "CN=c,O=d", "system:serviceaccount:ops:sluice"}, Groups: []string{}, Namespaces: []string{"ops"},
		OwnNamespace: "ops", OwnName: "sluice", OwnUser: "system:serviceaccount:ops:sluice",
	}))
})

var _ = It("tells an empty list of infrastructure from none", func() {
	Expect(parse().Protection().Infrastructure).To(BeNil())
	Expect(parse("--protected-infrastructure=").Protection().Infrastructure).To(And(Not(BeNil()), BeEmpty()))
})

var _ = It("refuses a delay that no webhook timeout can hold", func() {
	Expect(parse("--max-delay=30s").Validate()).To(MatchError(ContainSubstring("--max-delay is 30s")))
})

var _ = It("protects by default what the chart does", func() {
	text, err := os.ReadFile("../../../charts/sluice/values.yaml")
	Expect(err).NotTo(HaveOccurred())
	var values struct{ Protected exemption.Protection }
	Expect(yaml.Unmarshal(text, &values)).To(Succeed())
	want := exemption.DefaultProtection()
	want.ExtraUsers, want.ExtraGroups, want.ExtraNamespaces = []string{}, []string{}, []string{}
	Expect(values.Protected).To(Equal(want))
})
