package server

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"sluice.dev/sluice/internal/health"
)

// Run runs one replica, until the drain delay has passed after stop ends.
func Run(stop context.Context, o *Options, log logr.Logger) error {
	if err := o.validate(); err != nil {
		return err
	}
	stop = logr.NewContext(stop, log)
	life, end := context.WithCancel(context.WithoutCancel(stop))
	defer end()
	r, err := newReplica(life, o, func() bool { return stop.Err() != nil }, log)
	if err != nil {
		return err
	}
	// These answer from the start, so that a replica that has to wait is alive and not ready.
	for _, endpoint := range []struct {
		address string
		handler http.Handler
	}{{o.healthAddress, r.healthHandler()}, {o.metricsAddress, r.metricsHandler()}} {
		server := &http.Server{Handler: endpoint.handler, ReadHeaderTimeout: callTimeout}
		if err := listen(server, endpoint.address); err != nil {
			return err
		}
		defer func() { _ = server.Close() }()
	}

	if r.replicas.Restarted, err = r.awaitPrerequisites(stop); err != nil || r.loadCounts(stop) != nil || r.replicas.Join(stop) != nil {
		return nil // each fails only if the replica is stopped while it waits
	}

	// These end in reverse order: the store is there for the last review, the record
	// says whether the counts were saved, and the history holds up neither.
	defer inBackground(life, r.keepHistory)()
	defer inBackground(life, r.replicas.Run)()
	defer inBackground(life, r.keepCounts)()
	go r.events.TellNamespaces(life, r.stats, o.Intervals.Tick)
	go wait.PollUntilContextCancel(stop, o.Intervals.Tick, true, r.recordReady) //nolint:errcheck // it fails only at shutdown

	// The API server learns late that an endpoint is gone, and under failurePolicy: Ignore
	// every call that finds nobody is a free write.
	serving, stopServing := context.WithCancel(life)
	defer stopServing()
	context.AfterFunc(stop, func() {
		log.Info("Draining", "delay", o.drainDelay.String())
		r.replicas.Update(func(own *health.Record) { own.Draining = true })
		time.AfterFunc(o.drainDelay, stopServing)
	})
	return r.manager.Start(serving)
}

// inBackground starts a task, and returns a function that ends it and waits for it.
func inBackground(ctx context.Context, task func(context.Context)) (end func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { task(ctx) })
	return func() {
		cancel()
		running.Wait()
	}
}

func (r *replica) recordReady(context.Context) (done bool, _ error) {
	if done = r.ready() == nil; done {
		r.replicas.Update(func(own *health.Record) { own.Ready = r.Clock.Now() })
	}
	return done, nil
}

// listen does nothing for the address "0", or for none.
func listen(server *http.Server, address string) error {
	if address == "0" || address == "" {
		return nil
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("serving health checks and metrics: %w", err)
	}
	go func() { _ = server.Serve(listener) }() // it ends when the server is closed
	return nil
}

func (r *replica) healthHandler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/healthz", healthz.CheckHandler{Checker: healthz.Ping})
	mux.Handle("/readyz", healthz.CheckHandler{Checker: func(*http.Request) error { return r.ready() }})
	return mux
}

func (r *replica) metricsHandler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/metrics", promhttp.HandlerFor(prometheus.Gatherers{r.registry, ctrlmetrics.Registry}, promhttp.HandlerOpts{}))
	return mux
}
