package top

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"sluice.dev/sluice/internal/cli"
	"sluice.dev/sluice/internal/cli/ask"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/history"
	"sluice.dev/sluice/internal/live"
)

// traffic is the result of --by.
type traffic struct {
	*live.Traffic
	Notes []string `json:"notes,omitempty"`

	namespace string
	by        []string
	width     int
}

func (o *options) collectTraffic(ctx context.Context, namespace string, width int) (*traffic, error) {
	question, t := &live.Flows{Namespace: namespace, Limit: o.limit}, &traffic{namespace: namespace, width: width}
	fields := map[string]*bool{"writer": &question.By.Writer, "namespace": &question.By.Namespace, "resource": &question.By.Resource, "policy": &question.By.Policy}
	for _, key := range o.by {
		field := fields[strings.ToLower(strings.TrimSpace(key))]
		if field == nil {
			return nil, fmt.Errorf("--by has %q: want writer, namespace, resource or policy", key)
		} else if !*field {
			*field, t.by = true, append(t.by, strings.ToUpper(strings.TrimSpace(key)))
		}
	}

	answer, err := ask.Flows(ctx, o.cluster, question)
	if err == nil {
		t.Traffic, t.Notes = answer.Traffic, answer.Notes()
		return t, nil
	} else if !errors.Is(err, ask.ErrNoAnswer) {
		return nil, err
	}
	stored, failure := ask.StoredTraffic(ctx, o.cluster, question)
	if failure != nil || stored.Until.IsZero() {
		return nil, err
	}
	t.Traffic, t.Notes = stored, []string{"Sluice did not answer, so this is the last hour that it has saved, up to " + stored.Until.Format(time.RFC3339) + "."}
	return t, nil
}

func (t *traffic) Describe(table *cli.Table) {
	rows := [][]string{slices.Concat(t.by, []string{"WRITES", "BYTES", "ADDED", "REFUSED", "WOULD REFUSE"})}
	for _, f := range t.Flows {
		names := map[string]string{"WRITER": cli.WriterName(f.Writer), "NAMESPACE": display.Name(f.Namespace), "RESOURCE": display.Name(f.Resource), "POLICY": display.Name(f.Policy)}
		var row []string
		for _, key := range t.by {
			row = append(row, names[key])
		}
		rows = append(rows, append(row, display.Count(f.Writes), display.Size(f.Bytes), display.Size(f.Added), display.Count(f.Refused), display.Count(f.WouldRefuse)))
	}
	// The names need the room more than a column of zeros does.
	for _, column := range []struct {
		title string
		total int64
	}{{"WOULD REFUSE", t.Total.WouldRefuse}, {"REFUSED", t.Total.Refused}} {
		if at := slices.Index(rows[0], column.title); column.total == 0 {
			for i := range rows {
				rows[i] = slices.Delete(rows[i], at, at+1)
			}
		}
	}
	switch {
	case len(t.Flows) > 0:
		table.Lines(cli.Columns(rows, t.width))
	case t.namespace == "":
		table.Line("Sluice has seen no write. It sees only those that a policy or the storage guard matches.")
	default:
		table.Line("Sluice has seen no write in namespace", display.Name(t.namespace)+". Add -A for every namespace.")
	}

	notes := []string{"This covers " + duration.HumanDuration(time.Duration(t.WatchedSeconds)*time.Second) + ". BYTES were admitted, and ADDED is that less what was replaced or deleted."}
	if left, shown := t.Count-len(t.Flows), history.Total(t.Flows); left > 0 {
		notes = append(notes, fmt.Sprintf("This leaves out %d of %d rows, with %s and %s. See --limit.",
			left, t.Count, display.CountOf(max(0, t.Total.Writes-shown.Writes), "write", "writes"), display.Size(max(0, t.Total.Bytes-shown.Bytes))))
	}
	if t.MayLack || slices.ContainsFunc(t.Flows, history.Flow.IsFolded) {
		notes = append(notes, "Sluice has had no room for every name, so a row can lack what it has counted under "+history.Others+".")
	}
	describeNotes(table, append(notes, t.Notes...), t.width)
}
