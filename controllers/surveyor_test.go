package controllers

import (
	"context"
	"errors"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sluice.dev/sluice/internal/exemption"
)

var _ = Describe("The surveyor", func() {
	var (
		s       *surveyor
		groups  []string
		failure error
		nudges  int
	)
	protectsCalico := func() bool {
		run(s, client.ObjectKey{})
		return s.exemptions.Load().ForNamespace("calico-system") != ""
	}
	BeforeEach(func() {
		groups, failure, nudges = []string{"apps"}, nil, 0
		s = &surveyor{
			listGroups: func(context.Context) ([]string, error) { return groups, failure },
			exemptions: &atomic.Pointer[exemption.Table]{}, published: func() { nudges++ },
		}
	})

	It("follows a product as it comes and goes, and nudges only then", func() {
		Expect([]bool{protectsCalico(), protectsCalico()}).To(HaveEach(BeFalse()))
		groups = []string{"apps", "crd.projectcalico.org"}
		Expect([]bool{protectsCalico(), protectsCalico()}).To(HaveEach(BeTrue()))
		groups = []string{"apps"}
		Expect(protectsCalico()).To(BeFalse())
		Expect(nudges).To(Equal(3))
	})

	It("publishes nothing until it gets an answer, and keeps the last while it gets none", func() {
		failure = errors.New("refused")
		Expect(run(s, client.ObjectKey{})).To(Equal(surveyInterval))
		Expect(s.exemptions.Load()).To(BeNil())
		groups, failure = []string{"crd.projectcalico.org"}, nil
		Expect(protectsCalico()).To(BeTrue())
		groups, failure = nil, errors.New("refused")
		Expect(protectsCalico()).To(BeTrue())
	})

	It("asks nothing if the infrastructure is given", func() {
		s.protection.Infrastructure, failure = []string{"calico-system"}, errors.New("refused")
		Expect(protectsCalico()).To(BeTrue())
		Expect(run(s, client.ObjectKey{})).To(BeZero())
	})
})
