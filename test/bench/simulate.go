package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"sluice.dev/sluice/internal/testkit/testproc"
)

// auditLine is an event at level Metadata, as the API server writes it.
const auditLine = `{"kind":"Event","apiVersion":"audit.k8s.io/v1","level":"Metadata","auditID":"6f1c2b1e-5d0a-4c55-9a7e-%012[1]d",` +
	`"stage":"ResponseComplete","requestURI":"/api/v1/namespaces/team-%[2]d/configmaps","verb":%[3]q,` +
	`"user":{"username":"system:serviceaccount:team-%[2]d:runner","uid":"0b7e4a52-91c3-4d6f-8e25-7a1f3c9d5b60",` +
	`"groups":["system:serviceaccounts","system:serviceaccounts:team-%[2]d","system:authenticated"],` +
	`"extra":{"authentication.kubernetes.io/credential-id":["JTI=3d5f7a91-2c4e-4b68-a0d1-9e8f7c6b5a43"]}},` +
	`"sourceIPs":["192.0.2.7"],"userAgent":"runner/v1.4.0 (linux/amd64) kubernetes/df11db1",` +
	`"objectRef":{"resource":"configmaps","namespace":"team-%[2]d","name":"state-%[1]d","apiVersion":"v1"},` +
	`"responseStatus":{"metadata":{},"code":201},"requestReceivedTimestamp":%[4]q,"stageTimestamp":%[4]q,` +
	`"annotations":{"authorization.k8s.io/decision":"allow","authorization.k8s.io/reason":` +
	`"RBAC: allowed by RoleBinding \"runner/team-%[2]d\" of ClusterRole \"edit\" to ServiceAccount \"runner/team-%[2]d\""}}` + "\n"

const simulatedPolicy = `{apiVersion: sluice.dev/v1alpha1, kind: ClusterRateLimitPolicy, metadata: {name: p}, spec: {limit: 10, period: 1m}}`

func benchSimulate(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "sluice-bench-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	binary, policies := filepath.Join(dir, "sluice"), filepath.Join(dir, "policies.yaml")
	build := exec.CommandContext(ctx, "go", "build", "-C", "../..", "-o", binary, "./cmd/sluice")
	build.Stderr = os.Stderr
	if err := errors.Join(build.Run(), os.WriteFile(policies, []byte(simulatedPolicy), 0o600)); err != nil {
		return err
	}

	var contenders []contender
	var peaks []*uint64
	for i, log := range []struct{ events, writeEvery int }{{400_000, 5}, {4_000_000, 5}, {400_000, 1}} {
		path, peak := filepath.Join(dir, fmt.Sprint(i)), new(uint64)
		if err := writeLog(path, log.events, log.writeEvery); err != nil {
			return err
		}
		peaks = append(peaks, peak)
		contenders = append(contenders, contender{fmt.Sprintf("%d events, 1 in %d a create", log.events, log.writeEvery), func() (float64, error) {
			began := time.Now()
			process, err := testproc.Start(dir, []string{"GOMAXPROCS=1"}, binary, "simulate", "-f", policies, path)
			if err != nil {
				return 0, err
			}
			for used := uint64(1); used > 0; time.Sleep(20 * time.Millisecond) {
				used, _ = process.PeakMemory() // zero once it has ended
				*peak = max(*peak, used>>20)
			}
			if process.ExitCode() != 0 {
				return 0, errors.New(process.Log())
			}
			if want := fmt.Sprintf("Events: %d. Writes replayed: %d.", log.events, log.events/log.writeEvery); !strings.Contains(process.Log(), want) {
				return 0, fmt.Errorf("simulate did not print %q, but: %.200s", want, process.Log())
			}
			return float64(log.events) / time.Since(began).Seconds() / 1e3, nil
		}})
	}
	if err := compare(ctx, "simulate on one core: events of 1 kB, 200 a second, from 200 accounts", "k/s", 3, contenders...); err != nil {
		return err
	}
	fmt.Printf("  peak memory, in that order: %d, %d and %d MiB\n", *peaks[0], *peaks[1], *peaks[2])
	return nil
}

func writeLog(path string, events, writeEvery int) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	log, at := bufio.NewWriter(file), time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)
	for i := range events {
		verb := "get"
		if at = at.Add(5 * time.Millisecond); i%writeEvery == 0 {
			verb = "create"
		}
		fmt.Fprintf(log, auditLine, i, i/writeEvery%200, verb, at.Format("2006-01-02T15:04:05.000000Z"))
	}
	return errors.Join(log.Flush(), file.Close())
}
