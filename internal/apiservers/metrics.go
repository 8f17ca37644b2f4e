package apiservers

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"math"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/registration"
	"sluice.dev/sluice/internal/storageguard"
)

// A Reading is what Sluice needs of one API server's metrics.
type Reading struct {
	// Started tells one API server's process from another, whatever the route to it.
	Started time.Time
	// FailedOpen counts the calls to Sluice that got no answer, and whose writes passed.
	FailedOpen int64
	// HasWebhooks reports whether there is any metric of webhooks. A counter is
	// absent while it is zero, but some clouds also leave these out.
	HasWebhooks bool
	// StorageBytes is the size of the largest etcd database, or zero if it is not given.
	StorageBytes int64
	// MainBytes is that of the database that holds most resources, and SecondBytes that of the next.
	MainBytes, SecondBytes int64
	// Counts goes by resource, as in deployments.apps.
	Counts map[string]storageguard.Count
}

// A Problem says why the metrics lack a figure.
type Problem string

// The problems.
const (
	Forbidden Problem = "forbidden"
	NoAnswer  Problem = "noAnswer"
	// Filtered means that the metrics answer, and leave the figure out.
	Filtered Problem = "filtered"
)

// Metrics are the readings of the API servers that answered. They are immutable.
type Metrics struct {
	// At is when the first reading began.
	At       time.Time
	Readings []Reading
	Coverage Coverage
	// Problem is set if there are no readings.
	Problem Problem
}

// readMetrics reads one API server after the other.
func (r *Roster) readMetrics(ctx context.Context, now time.Time) *Metrics {
	m := &Metrics{At: now, Problem: NoAnswer}
	var answered []Server
	for _, server := range r.Servers {
		if reading, err := server.readMetrics(ctx); err == nil {
			m.Readings, answered = append(m.Readings, reading), append(answered, server)
		} else if apierrors.IsForbidden(err) {
			m.Problem = Forbidden
		}
	}
	if m.Coverage = r.Coverage(answered); len(answered) > 0 {
		m.Problem = ""
	}
	return m
}

func (s Server) readMetrics(ctx context.Context) (Reading, error) {
	// Compressing megabytes would cost the API server more than sending them.
	body, err := s.Core.Get().AbsPath("/metrics").SetHeader("Accept", "text/plain").SetHeader("Accept-Encoding", "identity").MaxRetries(0).Stream(ctx)
	if err != nil {
		return Reading{}, err
	}
	defer func() { _ = body.Close() }()
	return scanMetrics(body)
}

// scanMetrics holds one line at a time. Prometheus's parser would hold them all.
func scanMetrics(text io.Reader) (r Reading, err error) {
	lines := bufio.NewScanner(text)
	lines.Split(wholeLines)
	for err == nil && lines.Scan() {
		var value float64
		switch line := lines.Bytes(); {
		case bytes.HasPrefix(line, []byte("process_start_time_seconds")):
			value, err = valueOf(line)
			r.Started = time.UnixMilli(int64(math.Round(value * 1000)))
		case bytes.HasPrefix(line, []byte("apiserver_admission_webhook_fail_open_count{")) && (isOf(line, registration.LimitWebhook) || isOf(line, registration.ProtectedWebhook)):
			value, err = valueOf(line)
			r.FailedOpen, r.HasWebhooks = r.FailedOpen+int64(value), true
		case bytes.HasPrefix(line, []byte("apiserver_storage_size_bytes{")):
			value, err = valueOf(line)
			r.addDatabase(labelOf(line, "storage_cluster_id"), value)
		case bytes.HasPrefix(line, []byte("apiserver_storage_objects{")), bytes.HasPrefix(line, []byte("apiserver_resource_objects{")):
			value, err = valueOf(line)
			r.updateCount(line, func(c *storageguard.Count) { c.Objects = figureOf(value) })
		case bytes.HasPrefix(line, []byte("apiserver_resource_size_estimate_bytes{")):
			value, err = valueOf(line)
			r.updateCount(line, func(c *storageguard.Count) { c.Bytes = figureOf(value) })
		case bytes.HasPrefix(line, []byte("apiserver_admission_webhook_request_total{")):
			r.HasWebhooks = true
		}
	}
	if err != nil {
		return Reading{}, err
	}
	return r, lines.Err()
}

// wholeLines fails on a text that is cut short, whose last number could lack digits.
func wholeLines(data []byte, atEOF bool) (advance int, line []byte, err error) {
	if atEOF && len(data) > 0 && !bytes.ContainsRune(data, '\n') {
		return 0, nil, io.ErrUnexpectedEOF
	}
	return bufio.ScanLines(data, atEOF)
}

// addDatabase goes by the order in which the API server numbers them, with its default first.
func (r *Reading) addDatabase(id string, value float64) {
	size := max(0, figureOf(value))
	switch r.StorageBytes = max(r.StorageBytes, size); id {
	case "etcd-0":
		r.MainBytes = size
	case "etcd-1":
		r.SecondBytes = size
	}
}

func (r *Reading) updateCount(sample []byte, change func(*storageguard.Count)) {
	if r.Counts == nil {
		r.Counts = map[string]storageguard.Count{}
	}
	name := policy.Resource{Group: labelOf(sample, "group"), Name: labelOf(sample, "resource")}.Qualified()
	count := r.Counts[name]
	change(&count)
	r.Counts[name] = count
}

// figureOf returns -1, as the API server does for a figure that it lacks, if the value is nonsense.
func figureOf(value float64) int64 {
	if value >= 0 && value < 1<<42 {
		return int64(value)
	}
	return -1
}

// labelOf is for labels whose values have no escapes.
func labelOf(sample []byte, name string) string {
	_, rest, _ := bytes.Cut(sample, []byte(name+`="`))
	value, _, _ := bytes.Cut(rest, []byte(`"`))
	return string(value)
}

func isOf(sample []byte, webhook string) bool {
	return bytes.Contains(sample, []byte(`name="`+webhook+`"`))
}

// valueOf reads a sample, which is a name, any labels, a value, and perhaps a time.
func valueOf(sample []byte) (float64, error) {
	fields := bytes.Fields(sample[bytes.LastIndexByte(sample, '}')+1:])
	if !bytes.ContainsRune(sample, '}') {
		fields = fields[1:]
	}
	if len(fields) == 0 {
		return 0, fmt.Errorf("the sample %q has no value", sample)
	}
	return strconv.ParseFloat(string(fields[0]), 64)
}
