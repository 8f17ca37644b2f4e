// The specs here check the links of the manual, and run the scripts in hack with stand-ins for whatever would use the network.
package scripts_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestScripts(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Scripts")
}
