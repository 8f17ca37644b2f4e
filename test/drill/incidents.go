package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"sluice.dev/sluice/test/internal/cluster"
	"sluice.dev/sluice/test/internal/incident"
)

// A step is an incident, and how hard both runs replay it.
type step struct {
	incident.Incident
	clients, attempts int
}

// untilStopped is more attempts than it takes to fill etcd.
const untilStopped = 100_000

var (
	// Each flood fills an etcd that nothing protects, so each gets a cluster of its own.
	floods = []step{
		{incident.CrowdRewrites, 8, untilStopped},
		{incident.CrowdSecrets, 8, untilStopped},
		{incident.ScaleFlips, 2, untilStopped},
		{incident.AddOn, 4, untilStopped},
	}
	ordinaryWork = []step{
		{incident.Restore, 4, quota * 3 / 10 / incident.RestoredObject},
		{incident.BatchJob, 4, 1200},
		{incident.FluxApply, 1, 1},
		{incident.CICleanUp, 1, 100},
	}
	accidents = []step{
		{incident.Prune, 1, 400},
		{incident.NamespaceDeletions, 1, 40},
		{incident.ClaimDeletions, 1, 60},
		{incident.CertificateRequests, 4, 300},
		{incident.HotLease, 1, 300},
		{incident.HotObject, 1, 600},
		{incident.NodeEvents, 8, 3000},
	}
)

// An outcome is what became of one step.
type outcome struct {
	name string
	incident.Result
	// fullness is the size of etcd afterwards, as a part of the quota.
	fullness float64
}

// A run has the outcomes of every step, with Sluice or without.
type run struct{ floods, ordinaryWork []outcome }

const row = "%-36s %7v %8v %7v %5v   %v\n"

func compare(ctx context.Context, picture, reports string) error {
	without, err := replayAll(ctx, "Without Sluice", false, reports)
	if err != nil {
		return err
	}
	with, err := replayAll(ctx, "With the starting policies", true, reports)
	if err != nil || picture == "" {
		return err
	}
	fmt.Println("\nDrawing", picture)
	return os.WriteFile(picture, draw(without, with), 0o644)
}

func replayAll(ctx context.Context, title string, guarded bool, reports string) (r run, err error) {
	fmt.Printf("\n"+row, title, "PASSED", "REFUSED", "FAILED", "ETCD", "A BYSTANDER'S WRITES")
	for _, flood := range floods {
		outcomes, err := replay(ctx, guarded, "", flood)
		if err != nil {
			return r, err
		}
		r.floods = append(r.floods, outcomes...)
	}
	outcomes, err := replay(ctx, guarded, reports, slices.Concat(ordinaryWork, accidents)...)
	if err == nil {
		r.ordinaryWork = outcomes[:len(ordinaryWork)]
	}
	return r, err
}

// replay takes some steps on a new cluster, and writes a report on them if it is given a directory.
func replay(ctx context.Context, guarded bool, reports string, steps ...step) (outcomes []outcome, err error) {
	err = withCluster(ctx, func(ctx context.Context, c *cluster.Cluster) error {
		if guarded {
			if err := startSluice(ctx, c); err != nil {
				return err
			}
			if _, err := incident.EnforcePolicies(ctx, c, fmt.Sprintf("storageGuard.quota=%dMi", quota/mib)); err != nil {
				return err
			}
		}
		neighbour, err := newBystander(ctx, c)
		if err != nil {
			return err
		}
		for _, s := range steps {
			o, err := s.take(ctx, c, neighbour)
			if err != nil {
				return err
			}
			outcomes = append(outcomes, o)
		}
		if outcomes[len(outcomes)-1].Failed > 0 {
			return recoverEtcd(ctx, c)
		}
		return writeReport(c, guarded, reports)
	})
	return outcomes, err
}

// writeReport goes by the audit log of a cluster that has no Sluice.
func writeReport(c *cluster.Cluster, guarded bool, dir string) error {
	if dir == "" {
		return nil
	}
	name, logs := "drill-report.html", []string{}
	if !guarded {
		name, logs = "drill-log-report.html", []string{c.AuditLog}
	}
	path, err := filepath.Abs(filepath.Join(dir, name))
	if err != nil {
		return err
	}
	fmt.Println("\nWriting", filepath.Join(dir, name))
	_, err = c.Run("", c.Binary, append([]string{"report", "--file", path}, logs...)...)
	return err
}

func (s step) take(ctx context.Context, c *cluster.Cluster, neighbour bystander) (outcome, error) {
	stopWriting := neighbour.start(ctx)
	result, err := s.Replay(ctx, c, incident.Bounds{Clients: s.clients, Attempts: s.attempts, Time: 10 * time.Minute, Stalled: 5 * time.Second})
	fared := stopWriting()
	if err != nil {
		return outcome{}, err
	}
	size, err := c.EtcdSize()
	fmt.Printf(row, s.Name, result.Passed, result.Refused, result.Failed, fmt.Sprintf("%.0f%%", 100*size/quota), fared)
	if result.Failure != nil {
		fmt.Println("  The last failure:", result.Failure)
	}
	return outcome{s.Name, result, size / quota}, err
}
