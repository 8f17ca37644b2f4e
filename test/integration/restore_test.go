package integration_test

import (
	"context"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	. "sluice.dev/sluice/test/internal/harness"
)

var _ = It("slows down an account that restores Secrets into another namespace through client-go, and loses none", func(ctx context.Context) {
	Running()
	home, target := NewNamespace(), NewNamespace()
	restorer := User(target, "system:serviceaccount:"+home+":restorer")
	policy := Apply("", "limit: 300, burst: 5, period: 1m, per: [User]")

	// Past the burst this takes 6 s, which is three times what a shared controller may sleep.
	for i := range 35 {
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("restored-", i)}}
		Expect(ErrorOf(restorer.CoreV1().Secrets(target).Create(ctx, secret, metav1.CreateOptions{}))).To(Succeed())
	}
	Eventually(StatusOf).WithArguments(policy).Should(HaveField("Throttled", BeNumerically(">", 0)))
})
