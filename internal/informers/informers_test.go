package informers

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"

	"sluice.dev/sluice/internal/policy/rawpolicy"
)

var _ = DescribeTable("An informer loads all of 60 policies, in pages,", func(ctx context.Context, compactions int) {
	const policies = 60
	informer := New(&toolscache.ListWatch{
		ListWithContextFunc: func(_ context.Context, options metav1.ListOptions) (runtime.Object, error) {
			defer GinkgoRecover()
			Expect(options.Limit).To(BeEquivalentTo(pageSize))
			if options.Continue != "" && compactions > 0 {
				compactions--
				return nil, apierrors.NewResourceExpired("the provided continue parameter is too old")
			}
			first, _ := strconv.Atoi(options.Continue) // the first page has no token
			page := &rawpolicy.ClusterRateLimitPolicyList{}
			page.Items = make([]rawpolicy.ClusterRateLimitPolicy, min(pageSize, policies-first))
			for i := range page.Items {
				page.Items[i].Name = fmt.Sprint("policy-", first+i)
			}
			if next := first + pageSize; next < policies {
				page.Continue = strconv.Itoa(next)
			}
			return page, nil
		},
		WatchFuncWithContext: func(_ context.Context, options metav1.ListOptions) (watch.Interface, error) {
			if options.SendInitialEvents != nil {
				return nil, errors.New("this API server cannot stream a list")
			}
			return watch.NewFake(), nil
		},
	}, &rawpolicy.ClusterRateLimitPolicy{}, 0, nil)

	go informer.RunWithContext(ctx)
	Eventually(informer.HasSynced, "30s").Should(BeTrue())
	Expect(informer.GetStore().ListKeys()).To(HaveLen(policies))
},
	Entry("when nothing disturbs the list", 0),
	Entry("when etcd is compacted between two pages", 1),
	Entry("when it is compacted during the second try too", 2),
)
