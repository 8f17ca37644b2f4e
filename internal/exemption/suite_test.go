package exemption_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestExempt(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Exempt")
}
