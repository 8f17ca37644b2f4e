package chart_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("The pod's annotations for service meshes", func() {
	It("take the webhook's port past the proxy", func() {
		const values = "--set webhook.port=10250,podAnnotations.team=platform"
		want := map[string]string{
			"traffic.sidecar.istio.io/excludeInboundPorts": "10250",
			"ambient.istio.io/bypass-inbound-capture":      "true",
			"config.linkerd.io/skip-inbound-ports":         "10250",
			"team":                                         "platform",
		}
		Expect(deployment(values).Template.Annotations).To(Equal(want))
	})

	It("give way to podAnnotations, even to an empty one", func() {
		Expect(deployment(valuesFile(`
podAnnotations:
  traffic.sidecar.istio.io/excludeInboundPorts: "9443,8080"
  ambient.istio.io/bypass-inbound-capture: "false"
  config.linkerd.io/skip-inbound-ports: ""
`)).Template.Annotations).To(Equal(map[string]string{
			"traffic.sidecar.istio.io/excludeInboundPorts": "9443,8080",
			"ambient.istio.io/bypass-inbound-capture":      "false",
			"config.linkerd.io/skip-inbound-ports":         "",
		}))
	})
})
