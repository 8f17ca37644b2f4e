package e2e_test

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	. "sluice.dev/sluice/test/internal/harness"
)

// productLabel is on the CRDs of every generated product.
const productLabel = "generated-product"

// productTemplates make 200 objects, all of which change with the chart's version.
const productTemplates = `
{{- range $i := until 40 }}
{{- $metadata := dict "name" (print "part-" $i) "labels" (dict "version" $.Chart.Version) | toJson }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {{ $metadata }}, data: {dashboard: {{ $.Files.Get (print "dashboards/" $i) | repeat 4 | quote }} } }
---
{apiVersion: v1, kind: Secret, metadata: {{ $metadata }}, stringData: {setting: value} }
---
{apiVersion: v1, kind: ServiceAccount, metadata: {{ $metadata }} }
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {{ $metadata }}, rules: [{apiGroups: [""], resources: [pods], verbs: [get]}] }
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {{ $metadata }},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: part-{{ $i }} }, subjects: [{kind: ServiceAccount, name: part-{{ $i }} }] }
{{- end }}
`

const productDefinition = `{"apiVersion":"apiextensions.k8s.io/v1","kind":"CustomResourceDefinition",
"metadata":{"name":"parts%[1]d.%[2]s.example.com","labels":{%[3]q:"v%[4]d"}},
"spec":{"group":"%[2]s.example.com","scope":"Namespaced","names":{"plural":"parts%[1]d","kind":"Part%[1]d"},
"versions":[{"name":"v1","served":true,"storage":true,"schema":{"openAPIV3Schema":{"type":"object","description":%[5]q}}}]}}`

// productChart generates one version of a chart in the shape of a monitoring stack:
// 200 objects, among them 1 MB of dashboards, and 3.5 MB of CRDs, the largest of 1 MB.
func productChart(name string, version int) (dir string) {
	GinkgoHelper()
	dir = GinkgoT().TempDir()
	write := func(path, text string) {
		path = filepath.Join(dir, path)
		Expect(os.MkdirAll(filepath.Dir(path), 0o700)).To(Succeed())
		Expect(os.WriteFile(path, []byte(text), 0o600)).To(Succeed())
	}
	write("Chart.yaml", fmt.Sprintf("{apiVersion: v2, name: %s, version: %d.0.0}", name, version))
	write("templates/objects.yaml", productTemplates)
	for i := range 40 {
		// Helm compresses its record of a release, and random text keeps that record large.
		noise := make([]byte, 4700)
		_, _ = rand.Read(noise) // It never fails.
		write(fmt.Sprint("dashboards/", i), base64.StdEncoding.EncodeToString(noise))
	}
	for i, kilobytes := range []int{1000, 700, 600, 500, 400, 300} {
		write(fmt.Sprintf("crds/%d.yaml", i), fmt.Sprintf(productDefinition, i, name, productLabel, version, strings.Repeat("The field.", kilobytes*100)))
	}
	return dir
}

// installAndUpgrade takes a generated product through two versions, as one user.
func installAndUpgrade(product, user string) {
	GinkgoHelper()
	namespace := NewNamespace()
	helm := func(action, chart string) {
		Must(Kube.Run("", "helm", action, product, chart, "--namespace", namespace, "--kube-as-user", user, "--kube-as-group", "system:masters"))
	}
	helm("install", productChart(product, 1))
	next := productChart(product, 2)
	// Helm does not upgrade CRDs, so such products ask for this step.
	Kubectl("apply", "--server-side", "--force-conflicts", "--validate=false", "--filename", filepath.Join(next, "crds"), "--as", user, "--as-group", "system:masters")
	helm("upgrade", next)
}
