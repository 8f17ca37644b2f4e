package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/test/internal/cluster"
)

const (
	soakMinutes = 10
	// Sluice restarts after each of the first minutes. It then runs on, so that a leak would show.
	soakRestarts = 3
	steadyUsers  = 8

	writeKiB                  = 3
	lockedLimit, grantedLimit = 5, 7
	lostClaims, claimCost     = 2000, 10
)

// A steadyPolicy has a few users who keep pressing on it, and must each get exactly their due.
type steadyPolicy struct {
	*v1alpha1.RateLimitPolicy
	due      int64
	admitted [steadyUsers]atomic.Int64
}

func newSteadyPolicy(namespace string, algorithm v1alpha1.Algorithm, limit int32) *steadyPolicy {
	p := generous(namespace, "p")
	p.Spec.Algorithm, p.Spec.Limit, p.Spec.Period = algorithm, limit, "24h"
	return &steadyPolicy{RateLimitPolicy: p, due: int64(limit)}
}

// A soakRun floods one namespace with ever new users, beside four steady policies and the storage guard.
type soakRun struct {
	cluster *cluster.Cluster
	replica *cluster.Replica
	caller  *cluster.Caller

	churn                           *v1alpha1.RateLimitPolicy
	requests, bytes, locked, losses *steadyPolicy

	reviews, newUsers atomic.Int64
	heap, goroutines  []float64 // of each minute since the last restart
}

func soak(ctx context.Context, c *cluster.Cluster) error {
	s := &soakRun{
		cluster: c, churn: generous("churn", "p"), requests: newSteadyPolicy("requests", v1alpha1.SlidingWindow, 1),
		bytes: newSteadyPolicy("bytes", v1alpha1.FixedWindow, writeKiB), locked: newSteadyPolicy("locked", v1alpha1.FixedWindow, lockedLimit),
	}
	s.losses = newSteadyPolicy("losses", v1alpha1.SlidingWindow, lostClaims)
	s.losses.Name = "losses"
	s.losses.Spec.Unit, s.losses.Spec.Limit, s.losses.Spec.ResourceRules = v1alpha1.UnitLosses, lostClaims*claimCost, nil
	s.churn.Spec.Limit, s.churn.Spec.Period = 1, "1m"
	s.bytes.Spec.Unit, s.locked.Spec.Lockout = v1alpha1.UnitKiB, "UntilReset"
	err := s.restart(ctx)
	for _, p := range []*v1alpha1.RateLimitPolicy{s.churn, s.requests.RateLimitPolicy, s.bytes.RateLimitPolicy} {
		err = errors.Join(err, addNamespace(ctx, c, p.Namespace), apply(ctx, c, p))
	}
	for _, p := range []*steadyPolicy{s.locked, s.losses} {
		err = errors.Join(err, addNamespace(ctx, c, p.Namespace), apply(ctx, c, asClusterPolicy(p.RateLimitPolicy)))
	}
	err = errors.Join(err, setGuard(ctx, c, true))

	fmt.Println("\nminute   reviews   buckets   evicted   live heap MiB   goroutines")
	for second := 1; err == nil && second <= 60*soakMinutes; second++ {
		err = errors.Join(s.change(ctx, second), s.flood())
		if second%60 == 0 {
			err = errors.Join(err, s.sample(second/60))
		}
		if second%60 == 0 && second/60 <= soakRestarts {
			err = errors.Join(err, s.restart(ctx))
		}
	}
	if err != nil {
		return err
	}
	return s.check(ctx)
}

func (s *soakRun) restart(ctx context.Context) error {
	if s.replica != nil {
		s.caller.Close()
		s.replica.Signal(syscall.SIGTERM)
		<-s.replica.Exited()
	}
	replicas, err := s.cluster.StartReplicas(ctx, 1)
	if err != nil {
		return err
	}
	s.replica, s.heap, s.goroutines = replicas[0], nil, nil
	s.caller, err = s.cluster.NewCaller(ctx, s.replica)
	return err
}

// change makes the edits and the grants of one second.
func (s *soakRun) change(ctx context.Context, second int) error {
	edit := func(p *v1alpha1.RateLimitPolicy, spec string) error {
		return s.cluster.Client.Patch(ctx, p, client.RawPatch(types.MergePatchType, []byte(`{"spec":{`+spec+`}}`)))
	}
	s.requests.due, s.bytes.due = int64(10*second), int64(10*second)
	err := errors.Join(
		edit(s.requests.RateLimitPolicy, fmt.Sprint(`"limit":`, s.requests.due)), edit(s.bytes.RateLimitPolicy, fmt.Sprint(`"limit":`, writeKiB*s.bytes.due)))
	switch {
	case second%120 == 5: // which drops all its buckets
		return errors.Join(err, edit(s.churn, fmt.Sprintf(`"period":"%dm"`, 2+second/120)))
	case second%60 == 15:
		s.locked.due += grantedLimit
		return errors.Join(err, s.grant(ctx, v1alpha1.GrantSpec{Limit: new(int32(grantedLimit)), ExpiresAt: new(metav1.NewTime(time.Now().Add(15 * time.Second)))}))
	case second%60 == 40:
		s.locked.due += lockedLimit
		return errors.Join(err, s.grant(ctx, v1alpha1.GrantSpec{Reset: true}))
	}
	return err
}

func (s *soakRun) grant(ctx context.Context, spec v1alpha1.GrantSpec) error {
	spec.Policy, spec.Namespaces = v1alpha1.PolicyReference{Name: s.locked.Name}, []string{s.locked.Namespace}
	grant := &v1alpha1.RateLimitGrant{ObjectMeta: metav1.ObjectMeta{GenerateName: "soak-"}, Spec: spec}
	if err := s.cluster.Client.Create(ctx, grant); err != nil {
		return err
	}
	return cluster.Await(ctx, func() error {
		if err := s.cluster.Client.Get(ctx, client.ObjectKeyFromObject(grant), grant); err != nil || meta.IsStatusConditionTrue(grant.Status.Conditions, v1alpha1.ConditionReady) {
			return err
		}
		return fmt.Errorf("grant %s is not in force: %v", grant.Name, grant.Status.Conditions)
	})
}

// flood sends reviews for one second.
func (s *soakRun) flood() error {
	steady, data := []*steadyPolicy{s.requests, s.bytes, s.locked, s.losses}, strings.Repeat("x", writeKiB<<10-100)
	calls, _, err := repeat(steadyUsers, time.Second, func(user int) func(int) error {
		var review []byte
		return func(n int) error {
			if n%3 == 0 {
				review = cluster.Review(s.churn.Namespace, fmt.Sprint("user-", s.newUsers.Add(1)), "")
			}
			if n%3 < 2 { // a new user gets one, and is then refused
				_, err := s.caller.Post(review)
				return err
			}
			p := steady[n/3%len(steady)]
			write := cluster.Review(p.Namespace, fmt.Sprint("user-", user), data)
			if p == s.losses {
				write = deletion(fmt.Sprint("user-", user), "persistentvolumeclaims", p.Namespace, rand.Text())
			}
			allowed, err := s.caller.Post(write)
			if allowed {
				p.admitted[user].Add(1)
			}
			return err
		}
	})
	s.reviews.Add(calls)
	return err
}

func (s *soakRun) sample(minute int) error {
	scrape, err := s.replica.Scrape()
	read := func(name string) float64 {
		value, _ := cluster.SumOf(scrape, name) // err tells of a failure
		return value
	}
	heap, goroutines := read("go_gc_heap_live_bytes")/(1<<20), read("go_goroutines")
	fmt.Printf("%6d %9d %9.0f %9.0f %15.1f %12.0f\n", minute, s.reviews.Load(), read("sluice_buckets"), read("sluice_bucket_evictions_total"), heap, goroutines)
	s.heap, s.goroutines = append(s.heap, heap), append(s.goroutines, goroutines)
	return err
}

func (s *soakRun) check(ctx context.Context) error {
	err := errors.Join(s.cluster.AwaitReady(ctx, s.requests.RateLimitPolicy), s.cluster.AwaitReady(ctx, s.bytes.RateLimitPolicy), s.flood())
	err = errors.Join(err, expectCounted(s.replica, s.churn.Namespace+"/"+s.churn.Name, 1))
	for _, p := range []*steadyPolicy{s.requests, s.bytes, s.locked, s.losses} {
		for user := range p.admitted {
			if got := p.admitted[user].Load(); got != p.due {
				err = errors.Join(err, fmt.Errorf("in %s, user-%d was admitted %d times, want %d", p.Namespace, user, got, p.due))
			}
		}
	}
	for name, samples := range map[string][]float64{"the heap": s.heap, "the number of goroutines": s.goroutines} {
		if half := len(samples) / 2; slices.Max(samples[half:]) > 1.25*slices.Max(samples[:half]) {
			err = errors.Join(err, fmt.Errorf("%s has grown by over a quarter", name))
		}
	}
	if err != nil {
		return err
	}
	peak, err := s.replica.PeakMemory()
	fmt.Printf("Beside %d new users, each of %d steady ones got exactly %d writes by number, %d by bytes, %d under a lockout and %d by losses. Peak memory %d MiB.\n",
		s.newUsers.Load(), steadyUsers, s.requests.due, s.bytes.due, s.locked.due, s.losses.due, peak>>20)
	return err
}
