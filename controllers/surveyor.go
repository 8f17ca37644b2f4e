package controllers

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"sluice.dev/sluice/internal/exemption"
)

const surveyInterval = 2 * time.Second

// The surveyor keeps the table of exemptions in step with the products that the
// cluster runs, such as a network plugin that is installed after Sluice.
type surveyor struct {
	listGroups func(context.Context) ([]string, error)
	protection exemption.Protection
	exemptions *atomic.Pointer[exemption.Table]
	published  func()

	groups []string // that the table was made for
}

func (s *surveyor) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	if s.protection.Infrastructure != nil {
		s.publish(nil)
		return reconcile.Result{}, nil
	}
	switch groups, err := s.listGroups(ctx); {
	case err != nil && ctx.Err() == nil:
		log.FromContext(ctx).Error(err, "Cannot tell which infrastructure to protect")
	case err == nil && (s.exemptions.Load() == nil || !slices.Equal(groups, s.groups)):
		s.publish(groups)
	}
	return reconcile.Result{RequeueAfter: surveyInterval}, nil
}

func (s *surveyor) publish(groups []string) {
	s.groups = groups
	s.exemptions.Store(exemption.NewTable(s.protection, groups))
	s.published()
}
