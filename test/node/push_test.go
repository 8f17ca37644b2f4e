//go:build linux && node

package node_test

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"sluice.dev/sluice/test/internal/cluster"
	"sluice.dev/sluice/test/internal/node"
)

var _ = Describe("What make push publishes", Ordered, ContinueOnFailure, func() {
	const (
		registry   = node.Registry + "/team"
		repository = registry + "/sluice"
		platform   = "--platform=linux/" + runtime.GOARCH
	)
	var version, image, manifest string

	// push builds for the node's architecture only, which the Dockerfile's build has left in Go's cache.
	push := func(ctx context.Context) (dir string) {
		GinkgoHelper()
		dist := GinkgoT().TempDir()
		must(kube.Make(ctx, "push", "REGISTRY="+registry, "PLAIN_HTTP=true", "ARCHITECTURES="+runtime.GOARCH, "DIST="+dist))
		return filepath.Join(dist, "push")
	}
	// elsewhere runs a program in an empty directory, as a user with no checkout would.
	elsewhere := func(ctx context.Context, program string, args ...string) string {
		GinkgoHelper()
		return strings.TrimSpace(must(kube.RunIn(ctx, GinkgoT().TempDir(), program, args...)))
	}
	installChart := func(ctx context.Context, name string) {
		GinkgoHelper()
		elsewhere(ctx, "helm", "install", name, "oci://"+registry+"/charts/"+name, "--version", version, "--plain-http",
			"--namespace", cluster.Namespace, "--create-namespace", "--wait", "--timeout=2m")
	}

	BeforeAll(func(ctx context.Context) {
		DeferCleanup(must(kube.StartRegistry(ctx)).Kill)
		manifest = filepath.Join(push(ctx), "sluice.yaml")
		_, version, _ = strings.Cut(must(kube.Run(ctx, "helm", "show", "chart", "charts/sluice")), "appVersion: ")
		version, _, _ = strings.Cut(version, "\n")
		image = repository + "@" + elsewhere(ctx, "crane", "digest", repository+":"+version)
	})

	It("installs from the registry, is pulled by digest, and throttles a write", func(ctx context.Context) {
		DeferCleanup(uninstall)
		installChart(ctx, cluster.Release)
		pods := must(sluicePods(ctx))
		Expect(pods).To(ConsistOf(And(HaveField("Spec.Containers", ConsistOf(HaveField("Image", image))), haveContainer(HaveField("ImageID", image)))))
		Expect(kubectl(ctx, "exec", "--namespace", cluster.Namespace, pods[0].Name, "--", "/sluice", "version")).To(HavePrefix("sluice " + version + " "))

		namespace := newNamespace(ctx)
		policy := limitDaily(ctx, namespace, 2)
		Expect(write(ctx, namespace, "runaway", 3)).To(HaveExactElements(beAdmitted(), beAdmitted(), beRefusedBy(policy)))

		By("installing the starting policies")
		DeferCleanup(func(ctx context.Context) {
			must(kube.Run(ctx, "helm", "uninstall", "sluice-policies", "--namespace", cluster.Namespace, "--ignore-not-found"))
		})
		installChart(ctx, "sluice-policies")
		Expect(kubectl(ctx, "get", "clusterratelimitpolicies", "--selector=app.kubernetes.io/managed-by=Helm", "--output=name")).NotTo(BeEmpty())
	})

	It("takes over from 0.2.0 under a flood, by the manual's commands", func(ctx context.Context) { upgradeUnderFlood(ctx, registry) })

	It("names the same digest in the plain manifest", func() {
		Expect(os.ReadFile(manifest)).To(And(ContainSubstring("image: %s\n", image), ContainSubstring("kind: CustomResourceDefinition")))
	})

	It("has the Dockerfile's user, entrypoint and files", func(ctx context.Context) {
		var file struct {
			Config struct {
				User       string
				Entrypoint []string
			}
		}
		Expect(json.Unmarshal([]byte(elsewhere(ctx, "crane", "config", platform, image)), &file)).To(Succeed())
		Expect(file.Config).To(And(HaveField("User", "65532:65532"), HaveField("Entrypoint", ConsistOf("/sluice"))))

		const roots = "etc/ssl/certs/ca-certificates.crt"
		archive := filepath.Join(GinkgoT().TempDir(), "files.tar")
		elsewhere(ctx, "crane", "export", platform, image, archive)
		Expect(strings.Fields(elsewhere(ctx, "tar", "--list", "--file", archive))).To(ConsistOf("etc", "etc/ssl", "etc/ssl/certs", roots, "sluice"))
		Expect(elsewhere(ctx, "tar", "--extract", "--to-stdout", "--file", archive, roots)).To(ContainSubstring("BEGIN CERTIFICATE"))
	})

	It("has an SBOM attached to the image, which lists its Go modules", func(ctx context.Context) {
		sbom := elsewhere(ctx, "oras", "discover", "--plain-http", platform, image, "--format=go-template={{range .manifests}}{{.reference}}{{end}}")
		dir := GinkgoT().TempDir()
		elsewhere(ctx, "oras", "pull", "--plain-http", sbom, "--output", dir)
		Expect(os.ReadFile(filepath.Join(dir, "sluice-image-"+runtime.GOARCH+".cdx.json"))).To(ContainSubstring("pkg:golang/k8s.io/client-go@"))
	})

	It("has the same digests after a second push", func(ctx context.Context) {
		digests := func() map[string]string {
			found := map[string]string{}
			for _, name := range []string{repository, registry + "/charts/sluice", registry + "/charts/sluice-policies"} {
				// The tags include the one under which the SBOM is listed.
				for tag := range strings.FieldsSeq(elsewhere(ctx, "crane", "ls", "--full-ref", name)) {
					found[tag] = elsewhere(ctx, "crane", "digest", tag)
				}
			}
			return found
		}
		first := digests()
		Expect(first).To(HaveLen(4))
		push(ctx)
		Expect(digests()).To(Equal(first))
	})
})
