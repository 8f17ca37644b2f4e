package ask

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/internal/cli"
	"sluice.dev/sluice/internal/history"
	"sluice.dev/sluice/internal/live"
)

var errOlder = errors.New("the running Sluice keeps no history: upgrade it to the version of this command")

// Demands returns a history that has what the policies of a namespace, or with "" all, were asked for.
func Demands(ctx context.Context, cluster *cli.Cluster, namespace string) (*live.Usage, error) {
	answer, err := Within(ctx, cluster, namespace, live.Question{Demands: true})
	if err == nil && answer.History == nil {
		return nil, errOlder
	}
	return answer, err
}

// Stored returns the history as Sluice has last saved it.
func Stored(ctx context.Context, cluster *cli.Cluster) (history.History, error) {
	key, err := cluster.Installation(ctx)
	if err != nil {
		return history.History{}, err
	}
	reader, err := cluster.Connect()
	if err != nil {
		return history.History{}, err
	}
	var stored corev1.ConfigMap
	key.Name = history.NameFor(key.Name)
	if err := reader.Get(ctx, key, &stored); err != nil {
		return history.History{}, fmt.Errorf("reading Sluice's history in namespace %s, which the role sluice-viewer allows: %w", key.Namespace, err)
	}
	return history.Decode(&stored)
}

// Flows asks about the last hour.
func Flows(ctx context.Context, cluster *cli.Cluster, flows *live.Flows) (*live.Usage, error) {
	answer, err := Within(ctx, cluster, flows.Namespace, live.Question{Flows: flows})
	if err == nil && answer.Traffic == nil {
		return nil, errOlder
	}
	return answer, err
}

// StoredTraffic answers a question from the last hour that the stored history has.
func StoredTraffic(ctx context.Context, cluster *cli.Cluster, question *live.Flows) (*live.Traffic, error) {
	h, err := Stored(ctx, cluster)
	h = h.LastHour(h.Watched.End())
	return question.Answer(h.Flows(), h.Watched), err
}

// A WholeHistory is the stored one, with what is not saved yet if IsLive. The notes say what it lacks.
type WholeHistory struct {
	history.History
	IsLive bool
	Notes  []string
}

// History asks again if Sluice has saved between reading and asking, because the two would then overlap.
func History(ctx context.Context, cluster *cli.Cluster) (whole *WholeHistory, err error) {
	const tries, pause = 10, 200 * time.Millisecond
	for try := 1; ; try++ {
		whole = &WholeHistory{}
		if whole.History, err = Stored(ctx, cluster); errors.Is(err, history.ErrDamaged) || errors.Is(err, history.ErrNewer) {
			whole.Notes = []string{"All that was saved is left out, because " + err.Error() + "."}
		} else if err != nil {
			return nil, err
		}
		answer, err := Ask(ctx, cluster, "", live.Question{Unsaved: true})
		switch {
		case err != nil:
			whole.Notes = append(whole.Notes, "This has only what Sluice has saved, which can lack the last ten minutes: "+err.Error()+".")
			return whole, nil //nolint:nilerr // the note tells of it
		case answer.History == nil:
			return nil, errOlder
		case answer.History.Saves == whole.Saves:
			whole.Add(answer.History)
			whole.IsLive, whole.Notes = true, append(whole.Notes, answer.Notes()...)
			return whole, nil
		case try == tries:
			return nil, errors.New("the replica that answers has another history than the stored one: try again")
		}
		time.Sleep(pause)
	}
}
