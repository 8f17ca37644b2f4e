package certs

import (
	"context"
	"errors"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"sluice.dev/sluice/internal/testkit/policytest"
	"sluice.dev/sluice/internal/testkit/testcert"
)

func TestCerts(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Certs")
}

var _ = Describe("A stored CA", func() {
	It("is renewed after two thirds of a year, and serves on if the Secret cannot be written", func(ctx context.Context) {
		const day = 24 * time.Hour
		clock, full := policytest.NewClock(), false
		api := fake.NewClientBuilder().WithObjects(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "n", Name: "ca"}}).
			WithInterceptorFuncs(interceptor.Funcs{Update: func(ctx context.Context, c client.WithWatch, o client.Object, _ ...client.UpdateOption) error {
				if full {
					return errors.New("database space exceeded")
				}
				return c.Update(ctx, o)
			}}).Build()
		restartAfter := func(span time.Duration) []byte {
			clock.Step(span)
			rotator := &Rotator{Client: api, Secret: client.ObjectKey{Namespace: "n", Name: "ca"}, Clock: clock}
			bundle, err := rotator.Bundle(ctx, nil)
			Expect(err).NotTo(HaveOccurred())
			return bundle
		}
		first := restartAfter(0)
		Expect(restartAfter(243 * day)).To(Equal(first))
		full = true
		Expect(restartAfter(day)).To(Equal(first))
		full = false
		Expect(restartAfter(0)).NotTo(Equal(first))
	})

	It("must be a CA, with its own key", func() {
		ca := testcert.NewCA()
		leaf := ca.Issue("leaf")
		Expect(parseAuthority(leaf.Cert, leaf.Key, time.Now())).Error().To(MatchError(ContainSubstring("not a CA")))
		Expect(parseAuthority(ca.Cert, leaf.Key, time.Now())).Error().To(MatchError(ContainSubstring("does not match")))
	})
})
