package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/testkit/policytest"
	"sluice.dev/sluice/internal/testkit/writes"
	"sluice.dev/sluice/test/internal/cluster"
)

// generous returns a policy that counts every create and admits all that a benchmark can send.
func generous(namespace, name string) *v1alpha1.RateLimitPolicy {
	return &v1alpha1.RateLimitPolicy{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec: v1alpha1.PolicySpec{
			Algorithm: v1alpha1.TokenBucket, Limit: 1_000_000, Period: "1s", Mode: v1alpha1.ModeEnforce,
			Per: []v1alpha1.Dimension{v1alpha1.PerUser, v1alpha1.PerNamespace},
		},
	}
}

func addNamespace(ctx context.Context, c *cluster.Cluster, name string) error {
	return c.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})
}

func apply(ctx context.Context, c *cluster.Cluster, p client.Object) error {
	if err := c.Client.Create(ctx, p); err != nil {
		return err
	}
	return c.AwaitReady(ctx, p)
}

// expectCounted fails unless a policy has admitted at least so many writes.
func expectCounted(replica *cluster.Replica, policy string, least float64) error {
	counted, err := replica.Metric("sluice_decisions_total", policy, "admitted")
	if err == nil && counted < least {
		err = fmt.Errorf("policy %s counted %.0f writes, want at least %.0f", policy, counted, least)
	}
	return err
}

// countedBy makes each sample fail unless all of some policies have admitted a write during it.
func countedBy(replica *cluster.Replica, timed contender, policies ...string) contender {
	return contender{timed.name, func() (float64, error) {
		before, err := replica.Scrape()
		if err != nil {
			return 0, err
		}
		sample, err := timed.measure()
		for _, policy := range policies {
			counted, readErr := cluster.SumOf(before, "sluice_decisions_total", policy, "admitted")
			err = errors.Join(err, readErr, expectCounted(replica, policy, counted+1))
		}
		return sample, err
	}}
}

// A scope makes the policy of a team, which matches only that team's writes.
type scope func(team string) *v1alpha1.RateLimitPolicy

func ownNamespace(team string) *v1alpha1.RateLimitPolicy { return generous(team, "creates") }

func byAccount(team string) *v1alpha1.RateLimitPolicy {
	p := generous("", team)
	p.Spec.Subjects = []v1alpha1.Subject{{Kind: v1alpha1.SubjectServiceAccount, Namespace: team, Name: "*"}}
	return p
}

func byLabel(team string) *v1alpha1.RateLimitPolicy {
	p := generous("", team)
	p.Spec.NamespaceSelector = only(team)
	return p
}

func only(namespace string) *v1alpha1.LabelSelector {
	return &v1alpha1.LabelSelector{MatchLabels: map[string]v1alpha1.LabelValue{corev1.LabelMetadataName: v1alpha1.LabelValue(namespace)}}
}

// asClusterPolicy returns a cluster policy that matches the same writes.
func asClusterPolicy(p *v1alpha1.RateLimitPolicy) *v1alpha1.ClusterRateLimitPolicy {
	wide := &v1alpha1.ClusterRateLimitPolicy{ObjectMeta: metav1.ObjectMeta{Name: p.Name}, Spec: p.Spec}
	wide.Spec.NamespaceSelector = only(p.Namespace)
	return wide
}

// deciding times a decision among the policies of many teams, of which the first few write.
func deciding(ctx context.Context, policyOf scope, teams, writing int) contender {
	policies, creates, labels := make([]*policy.Policy, teams), make([]*policy.Write, teams), map[string]map[string]string{}
	for i := range policies {
		team := fmt.Sprint("team-", i)
		p := policyOf(team)
		p.UID = types.UID(team)
		spec, _ := json.Marshal(p.Spec) // a spec always encodes
		policies[i], labels[team] = policy.Compile(&p.ObjectMeta, spec), policy.BareNamespace(team)
		creates[i] = writes.New(writes.By(policy.ServiceAccountUser(team, "ci")), writes.In(team))
	}
	snapshot, decider := policy.NewSnapshot(policies), policytest.NewDecider(clock.RealClock{})
	decider.NamespaceLabels = func(namespace string) map[string]string { return labels[namespace] }
	return contender{fmt.Sprintf("%d policies, writes to %d namespaces", teams, writing), func() (float64, error) {
		calls, took, err := repeat(1, 300*time.Millisecond, func(int) func(int) error {
			return func(n int) error {
				decision, err := decider.Decide(ctx, snapshot, creates[n%writing])
				return expect(true, len(decision.Charges) == 1, err)
			}
		})
		return float64(took.Nanoseconds()) / float64(calls), err
	}}
}

func benchPolicies(ctx context.Context) error {
	measure := func(title string, policyOf scope) error {
		return compare(ctx, "A decision, with "+title, "ns", 9, deciding(ctx, policyOf, 10, 10),
			deciding(ctx, policyOf, 1000, 10), deciding(ctx, policyOf, 10_000, 10), deciding(ctx, policyOf, 10_000, 10_000))
	}
	return errors.Join(measure("a policy in each namespace", ownNamespace),
		measure("a cluster policy for each namespace's accounts", byAccount), measure("a cluster policy for each namespace's label", byLabel))
}
