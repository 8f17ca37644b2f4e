package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"sluice.dev/sluice/internal/testkit/testproc"
	"sluice.dev/sluice/test/internal/cluster"
	. "sluice.dev/sluice/test/internal/harness"
)

var (
	// headingOrBlock captures either a heading of a page or the text of a shell block.
	headingOrBlock = regexp.MustCompile("(?ms)^#+ ([^\n]+)$|^ *```sh\n(.*?)^ *```$")
	// shellCommand matches a command with its here-document, or else one line.
	shellCommand = regexp.MustCompile(`(?ms)^[^\n]*<<EOF$.*?^EOF$|^[^\n]+$`)
	// assignment captures the variable that a command sets.
	assignment = regexp.MustCompile(`^(?:export )?(\w+)=`)
	// sluiceRelease matches a command that installs or upgrades Sluice itself.
	sluiceRelease = regexp.MustCompile(`^helm (install|upgrade) sluice `)
)

// followPage runs the commands of a page's shell blocks in order, apart from make, and
// returns what each section has printed. A command must succeed, unless it ends with
// the comment "is refused". The steps in before run at the headings that they name.
func followPage(page string, before map[string]func()) map[string]string {
	GinkgoHelper()
	// The commands run in a directory of their own, so that they leave no file in the checkout.
	dir := GinkgoT().TempDir()
	Expect(os.Symlink(filepath.Dir(Kube.Binary), filepath.Join(dir, "bin"))).To(Succeed())
	Expect(os.WriteFile(filepath.Join(dir, "variables"), nil, 0o600)).To(Succeed())

	printed, section := map[string]string{}, ""
	for _, found := range headingOrBlock.FindAllStringSubmatch(string(Must(os.ReadFile(filepath.Join(Kube.Root, page)))), -1) {
		if found[1] != "" {
			section = found[1]
			if step := before[section]; step != nil {
				step()
			}
		}
		for _, command := range shellCommand.FindAllString(found[2], -1) {
			if !strings.HasPrefix(command, "make ") {
				printed[section] += runDocumented(dir, command)
			}
		}
	}
	return printed
}

// runDocumented runs one command with the variables that earlier ones have set.
// The cluster has no kubelet, so this starts Sluice's replica where Helm would wait for the pod.
func runDocumented(dir, command string) string {
	GinkgoHelper()
	By(command)
	command = strings.ReplaceAll(command, "oci://$REGISTRY/charts", filepath.Join(Kube.Root, "charts"))
	installs := sluiceRelease.MatchString(command)
	if installs {
		command = fmt.Sprintf("%s --set service.port=%d", strings.TrimSuffix(command, " --wait"), Kube.Service.Port)
	}
	script := `cd "$0"; . ./variables; exec 2>&1; ` + command
	if variable := assignment.FindStringSubmatch(command); variable != nil {
		script += "\ndeclare -p " + variable[1] + " >>variables"
	}
	output, err := Kube.Run("", "bash", "-euo", "pipefail", "-c", script, dir)
	GinkgoWriter.Print(output)
	if strings.HasSuffix(command, "# is refused") {
		Expect(err).To(HaveOccurred(), output)
		Expect(output).To(ContainSubstring("denied the request"))
	} else {
		Expect(err).NotTo(HaveOccurred(), output)
	}
	if installs {
		Expect(Kube.RouteService()).To(Succeed())
		if len(Kube.Replicas) == 0 {
			Start(1)
		}
	}
	return output
}

var _ = Describe("The commands of the manual", func() {
	BeforeEach(func() {
		Uninstall()
		DeferCleanup(func() {
			HelmUninstall("helm")
			KillReplicas()
			Must(Kube.Run("", "helm", "uninstall", "sluice-policies", "--namespace", cluster.Namespace, "--ignore-not-found"))
			Kubectl("delete", "cslp,slg,sll", "--all")
			Uninstall()
		})
	})

	It("lead from the README's install to a stopped flood, a stopped prune and a report", func() {
		testproc.Require("kube-controller-manager") // It finishes the deletion of the namespace.
		DeferCleanup(func() { Kubectl("delete", "namespace", "trial", "--ignore-not-found", "--wait=false") })
		printed := followPage("README.md", map[string]func(){
			"See what happened": func() {
				Eventually(Lockouts).ShouldNot(BeEmpty()) // A reader takes longer than Sluice does to store it.
				Expect(Living("deployments", "-n", "trial")).To(Equal(5))
				Expect(Kubectl("get", "ssg,cslp", "-o", "jsonpath={.items[*].spec.mode}")).To(MatchRegexp(`^Enforce( Enforce)+$`))
			},
		})

		Expect(strings.Count(printed["Stop a flood"], "configmap/flood-")).To(Equal(20))
		Expect(printed["Stop a flood"]).To(ContainSubstring("is over 20 per 1h"))
		Expect(printed["See what happened"]).To(MatchRegexp(`(?m)^namespace-losses-\w+ .* 25 workloads`))
		Expect(printed["See what happened"]).To(And(ContainSubstring("Sluice has refused"), ContainSubstring("Wrote report.html")))
		Expect(Lockouts()).To(BeEmpty())
	})

	It("work through each incident of the runbook", func() {
		testproc.Require("etcdctl")
		GinkgoT().Setenv("ETCDCTL_ENDPOINTS", Kube.EtcdURL())
		GinkgoT().Setenv("PATH", filepath.Dir(Kube.Binary)+string(os.PathListSeparator)+os.Getenv("PATH"))
		HelmInstall("helm")
		Start(1)
		enforceStartingPolicies()
		prune := func() {
			namespace := NewNamespace()
			StoreOld(cluster.Manifests(26, cluster.DeploymentManifest, "old", namespace))
			_, refusal := KubectlAs("system:serviceaccount:flux-system:kustomize-controller", "", "delete", "deployments", "--all", "--wait=false", "-n", namespace)
			Expect(refusal).To(MatchError(ContainSubstring("the budget is shut")))
			Eventually(Lockouts).ShouldNot(BeEmpty())
		}

		printed := followPage("docs/runbook.md", map[string]func(){
			"etcd is already full": func() {
				Kubectl("wait", "ssg/cluster", "--for=condition=Ready")
				DeferCleanup(Kube.SetEtcdFull, false)
				Expect(Kube.SetEtcdFull(true)).To(Succeed())
			},
			"A mass deletion was stopped": prune,
			"If it was meant": func() {
				Expect(Lockouts()).To(BeEmpty())
				prune()
			},
			"Lift a limit": func() { Eventually(Lockouts).Should(BeEmpty()) },
		})

		Expect(printed["etcd is already full"]).To(ContainSubstring("NOSPACE"))
		Expect(printed["A mass deletion was stopped"]).To(ContainSubstring("deployments.apps"))
		Expect(printed["If it was meant"]).To(MatchRegexp(`It ended [1-9]`))
		Expect(Kubectl("get", "ssg/cluster", "-o", "jsonpath={.spec.quota}")).To(Equal("8Gi"))
		// The last wait may have seen a status from before the stop.
		Eventually(func() error {
			return ErrorOf(KubectlAs("system:serviceaccount:team-a:runaway", "", "create", "configmap", "thawed", "--dry-run=server", "-n", "default", "--warnings-as-errors"))
		}).Should(MatchError(ContainSubstring("is frozen")))
	})
})
