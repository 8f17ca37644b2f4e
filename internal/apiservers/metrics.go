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

	"sluice.dev/sluice/internal/registration"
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
}

// ReadMetrics reads each API server that answers, one after the other. The caveat
// is the roster's. It fails only if none answers. A reading costs an API server
// a fifth of a second, so call it sparingly.
func (p *Pool) ReadMetrics(ctx context.Context) (readings []Reading, caveat string, err error) {
	roster := p.Roster(ctx)
	var answered []Server
	for _, server := range roster.Servers {
		var reading Reading
		if reading, err = server.readMetrics(ctx); err == nil {
			readings, answered = append(readings, reading), append(answered, server)
		}
	}
	if len(readings) == 0 {
		return nil, "", err
	}
	return readings, roster.Caveat(answered), nil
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
			r.StorageBytes = max(r.StorageBytes, int64(value))
		case bytes.HasPrefix(line, []byte("apiserver_admission_webhook_request_total{")):
			r.HasWebhooks = true
		}
	}
	if err != nil {
		return Reading{}, err
	}
	return r, lines.Err()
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
