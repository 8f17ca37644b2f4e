package chart_test

import (
	"os"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
)

// valuesFile returns the argument that gives Helm a file with this text.
func valuesFile(text string) string {
	GinkgoHelper()
	path := filepath.Join(GinkgoT().TempDir(), "values.yaml")
	Expect(os.WriteFile(path, []byte(text), 0o600)).To(Succeed())
	return "--values " + path
}

func deployment(arguments string) appsv1.DeploymentSpec {
	GinkgoHelper()
	return rendered[appsv1.Deployment]("deployment.yaml", arguments).Spec
}
