package server

import (
	"context"

	"sluice.dev/sluice/internal/history"
	"sluice.dev/sluice/internal/informers"
	"sluice.dev/sluice/internal/stats"
)

func (r *replica) newArchive() *stats.Archive {
	name := history.NameFor(r.Name)
	return &stats.Archive{
		Table: r.stats, ConfigMaps: r.clients.CoreV1().ConfigMaps(r.Namespace), Name: name, Intervals: r.Intervals, Storage: r.guard.Report,
		Watching: func() bool { return r.wasReady.Load() && r.hasPolicies() && r.replicas.View().Reachable() },
		Announce: func(problem string) {
			r.log.Info("The history has a problem", "problem", problem)
			r.events.On("ConfigMap", r.Namespace, name, "HistoryProblem", problem)
		},
	}
}

// keepHistory runs until ctx ends, and then saves the history.
func (r *replica) keepHistory(ctx context.Context) {
	informers.Follow(ctx, r.replicas.Watches, "configmaps", r.Namespace, r.archive.Name, r.archive.Load)
	r.archive.Run(ctx)
}
