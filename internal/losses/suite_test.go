package losses_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestLosses(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Losses")
}
