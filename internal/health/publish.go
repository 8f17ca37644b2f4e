package health

import (
	"context"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sluice.dev/sluice/internal/informers"
)

// A record is written this many times at once, and then once in each tick.
const writeBurst = 10

// ConfigMap returns the name of the object that holds the records, each under its
// replica's ID. Sluice never creates it, so nothing is left after an uninstall.
func (o *Options) ConfigMap() string { return o.Name + "-journal" }

// Join waits for the API server, takes over from the replicas that have ended, and
// publishes this replica's record.
func (r *Replicas) Join(ctx context.Context) error {
	return wait.PollUntilContextCancel(ctx, r.Intervals.Tick, true, func(ctx context.Context) (bool, error) {
		read, _ := r.publish(ctx)
		return read, nil
	})
}

// Run follows the peers' records and publishes this replica's until ctx ends. It then
// publishes that the replica has stopped.
func (r *Replicas) Run(ctx context.Context) {
	watched := informers.Follow(ctx, r.Watches, "configmaps", r.Namespace, r.ConfigMap(), func(*corev1.ConfigMap) { r.nudge() })
	writes := rate.NewLimiter(rate.Every(r.Intervals.Tick), writeBurst)
	for ctx.Err() == nil {
		pause := r.Intervals.Tick
		if r.isDue(ctx, ptr.Deref(watched(), corev1.ConfigMap{}).Data) && writes.Wait(ctx) == nil {
			if _, err := r.publish(ctx); err != nil {
				pause = r.Intervals.Patience
			}
		}
		select {
		case <-r.wake:
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
	r.Update(func(own *Record) { own.Stopped = true })
	_, _ = r.publish(context.WithoutCancel(ctx)) // it logs a failure
}

// isDue takes in the records that the watch has delivered, and reports whether there
// is anything to publish.
func (r *Replicas) isDue(ctx context.Context, data map[string]string) bool {
	// Peers may only look ended because the watch lags, so publish reads them again.
	running, ended := r.sortPeers(ctx, data)
	return len(ended) > 0 || !r.isCurrent(data, r.takeIn(running, nil))
}

func (r *Replicas) isCurrent(data map[string]string, own Record) bool {
	return data[r.id] == encode(own) && r.Clock.Since(own.Heartbeat) < r.Intervals.Heartbeat
}

// publish writes this replica's record, and removes those that it has taken over. It
// reports whether it has seen the other records, or that there are none.
func (r *Replicas) publish(ctx context.Context) (read bool, err error) {
	var own Record
	var peers []Record
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		object, err := r.Core.ConfigMaps(r.Namespace).Get(ctx, r.ConfigMap(), metav1.GetOptions{})
		if read = client.IgnoreNotFound(err) == nil; !read {
			return err
		}
		running, ended := r.sortPeers(ctx, object.Data)
		own, peers = r.takeIn(running, ended), slices.Concat(running, ended)
		if err != nil || r.isCurrent(object.Data, own) && len(ended) == 0 {
			return err
		}

		own.Heartbeat = r.Clock.Now()
		data := map[string]string{r.id: encode(own)}
		for _, peer := range running {
			data[peer.ID] = r.stored[peer.ID]
		}
		object.Data = data
		if _, err = r.Core.ConfigMaps(r.Namespace).Update(ctx, object, metav1.UpdateOptions{FieldManager: "sluice"}); err == nil {
			r.stored = data
			r.Log.V(2).Info("Published the replica's record", "record", data[r.id])
			r.mu.Lock()
			defer r.mu.Unlock()
			r.own.Heartbeat = own.Heartbeat
		}
		return err
	})
	if apierrors.IsConflict(err) || ctx.Err() != nil {
		return read, nil //nolint:nilerr // the next tick tries again
	}
	if r.cutOff.Store(!read); read {
		r.announce(own.Faults, peers)
	}
	if err != nil && !r.View().Has(RecordUnwritable) {
		r.Log.Error(err, "Cannot publish the replica's record", "configMap", r.ConfigMap())
	}
	r.Set(Fault{Cause: RecordUnwritable}, err != nil)
	return read, err
}

// sortPeers reads the records of the other replicas. One that is damaged has no
// heartbeat, and so counts as ended.
func (r *Replicas) sortPeers(ctx context.Context, data map[string]string) (running, ended []Record) {
	// Some record always stays, so the peers have not ended if somebody has wiped them all.
	if len(data) > 0 {
		r.stored = data
	}
	all := []Record{r.ownRecord()}
	for _, id := range slices.Sorted(maps.Keys(r.stored)) {
		if id != r.id {
			all = append(all, decode(id, r.stored[id]))
		}
	}
	for _, peer := range all[1:] {
		if r.isRunning(ctx, &peer, all) {
			running = append(running, peer)
		} else {
			ended = append(ended, peer)
		}
	}
	return running, ended
}

// takeIn updates what this replica knows of its peers, and returns its own record.
func (r *Replicas) takeIn(running, ended []Record) Record {
	now := r.Clock.Now()
	r.Update(func(own *Record) {
		own.Faults = slices.DeleteFunc(slices.Clone(own.Faults), func(f Fault) bool { return f.expired(now) })
		for i := range ended {
			own.takeOver(&ended[i], now)
		}
	})
	r.mu.Lock()
	own, changed := r.own, !reflect.DeepEqual(r.peers, running)
	r.peers = running
	r.mu.Unlock()
	if changed {
		r.OnChange()
	}

	apart, silent := false, ""
	for i := range running {
		if apart = apart || countsApart(&own, &running[i], r.Intervals.Rollout); r.isSilent(&running[i]) {
			silent = running[i].name()
		}
	}
	r.Set(Fault{Cause: PerReplicaCounts}, apart)
	// Whatever keeps this replica from writing probably silences its peers too.
	r.Set(Fault{Cause: ReplicaSilent, Detail: silent}, silent != "" && !r.View().Has(RecordUnwritable))
	return r.ownRecord()
}

// announce tells of the faults that the stored records did not have. A write of the
// records fails if another came between, so only one replica announces each fault.
func (r *Replicas) announce(faults []Fault, peers []Record) {
	known := NewView(&r.Options, r.Clock.Now(), append(peers, Record{Faults: r.announced})).faults
	for _, f := range faults {
		if i := slices.IndexFunc(known, func(old Fault) bool { return old.sameEpisode(&f) }); i < 0 {
			r.Announce(&f, nil)
		} else if f.Count > known[i].Count {
			r.Announce(&f, &known[i])
		}
	}
	r.announced = faults
}

func encode(r Record) string {
	text, _ := json.Marshal(&r) // a record always encodes
	return string(text)
}

func decode(id, text string) Record {
	if id == journalKey {
		return decodeJournal(text)
	}
	var r Record
	if json.Unmarshal([]byte(text), &r) != nil {
		r = Record{}
	}
	r.ID = id
	return r
}
