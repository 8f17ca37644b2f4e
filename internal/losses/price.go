// Package losses says what a delete costs under a policy in Losses. The prices stand in one
// table, whose rows also give the reason that explain shows.
//
// Locking: the table is a pure function. A Counts has a mutex of its own.
package losses

import (
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/policy"
)

const (
	// minor is the cost of most objects, and major that of one which runs something or holds data.
	minor = 1
	major = 10
	// uncountedCRD is the cost of a CRD whose objects the API server publishes no count of.
	uncountedCRD = 100
	// maxCost is the highest limit that a policy can have.
	maxCost = 1_000_000
)

// A Cluster knows what else goes with an object. It never blocks. Each method
// reports false if it cannot tell. An object is old if it was created by the given time.
type Cluster interface {
	IsTerminating(namespace string) bool
	// Contents counts the old workloads and claims of a namespace.
	Contents(namespace string, createdBy time.Time) (workloads, claims int, ok bool)
	// Claims counts the old claims that an object owns, by itself or through a workload.
	Claims(owner string, createdBy time.Time) (claims int, ok bool)
	// Objects counts those of a resource, such as widgets.example.com.
	Objects(resource string) (objects int, ok bool)
}

// A Delete is all that a price depends on.
type Delete struct {
	*policy.Write
	OlderThan time.Duration
	// ByProtectedWriter is set if the writer is protected, whatever the namespace.
	ByProtectedWriter bool
	NamespaceLabels   policy.NamespaceLabels
	Cluster           Cluster
}

// A Price is what a delete costs.
type Price struct {
	Cost int
	// Why completes the phrase "it costs so much, because".
	Why string
	// Unknown marks a namespace whose contents are not known. It costs at least Cost.
	Unknown bool
	// IsFinal marks a delete that is free whatever else the cluster holds.
	IsFinal bool
}

// A row returns the price of the deletes that it fits.
type row func(*Delete, *policy.Deleted) (_ Price, fits bool)

// PriceOf goes by the first row that fits.
func PriceOf(d *Delete) Price {
	if price, fits := transient(d, nil); fits {
		return price // most deletes end here, with no need to decode their object
	}
	for _, price := range []row{
		young, terminating, disposable, helmRecord, outOfService, finished, // these are free
		definition, namespace, ownerOfClaims, // these take other objects with them
		routine, machineMade, snapshot, substantial,
	} {
		if price, fits := price(d, d.Deleted()); fits {
			price.Cost = min(price.Cost, maxCost)
			return price
		}
	}
	return Price{Cost: minor, Why: "it is an ordinary object"}
}

func free(why string) Price { return Price{Why: why, IsFinal: true} }

func (d *Delete) createdBy() time.Time { return d.At.Add(-d.OlderThan) }

func transient(d *Delete, _ *policy.Deleted) (Price, bool) {
	return free("objects of this resource come and go all day"), KindOf(d.Resource) == Transient
}

// young takes a time of creation that is in the future for now.
func young(d *Delete, o *policy.Deleted) (Price, bool) {
	return free("it is younger than " + display.Duration(d.OlderThan)), d.OlderThan > 0 && o.Created.After(d.createdBy())
}

// terminating also takes in all that is in a deleted namespace, which has been paid for.
func terminating(d *Delete, o *policy.Deleted) (Price, bool) {
	if o.Terminating {
		return free("it is already terminating"), true
	}
	in := d.TargetNamespace()
	return free("its namespace is already terminating"), d.User == policy.NamespaceController || in != "" && d.Cluster.IsTerminating(in)
}

func disposable(d *Delete, o *policy.Deleted) (Price, bool) {
	if o.Disposable {
		return free("it is labelled " + v1alpha1.DisposableLabel), true
	}
	in := d.TargetNamespace()
	return free("its namespace is labelled " + v1alpha1.DisposableLabel), in != "" && d.NamespaceLabels(in)[v1alpha1.DisposableLabel] == "true"
}

// HelmRecordPrefix starts the name of the Secrets and ConfigMaps in which Helm keeps its releases.
const HelmRecordPrefix = "sh.helm.release.v1."

func helmRecord(d *Delete, _ *policy.Deleted) (Price, bool) {
	return free("it is the record of a Helm release"), KindOf(d.Resource) == Configuration && strings.HasPrefix(d.Name, HelmRecordPrefix)
}

func outOfService(_ *Delete, o *policy.Deleted) (Price, bool) {
	return free("the node is cordoned or not Ready"), o.OutOfService
}

func finished(_ *Delete, o *policy.Deleted) (Price, bool) {
	return free("its status says that it has finished"), o.Finished
}

func definition(d *Delete, _ *policy.Deleted) (Price, bool) {
	if KindOf(d.Resource) != Definition {
		return Price{}, false
	}
	objects, ok := d.Cluster.Objects(d.Name)
	if !ok {
		return Price{Cost: uncountedCRD, Why: "the API server publishes no count of the CRD's objects"}, true
	}
	return Price{Cost: major * objects, Why: "the CRD holds " + count(objects, "object")}, true
}

func namespace(d *Delete, _ *policy.Deleted) (Price, bool) {
	if KindOf(d.Resource) != Namespace {
		return Price{}, false
	}
	workloads, claims, ok := d.Cluster.Contents(d.Name, d.createdBy())
	if !ok {
		return Price{Cost: major, Why: "Sluice has not yet learnt what the namespace holds", Unknown: true}, true
	}
	return Price{Cost: major * (1 + workloads + claims), Why: fmt.Sprintf("the namespace holds %s and %s older than %s",
		count(workloads, "workload"), count(claims, "claim"), display.Duration(d.OlderThan))}, true
}

func ownerOfClaims(d *Delete, o *policy.Deleted) (Price, bool) {
	if d.Propagation == metav1.DeletePropagationOrphan {
		return Price{}, false // its claims stay
	}
	claims, _ := d.Cluster.Claims(o.UID, d.createdBy())
	return Price{Cost: major * claims, Why: "it owns " + count(claims, "claim") + " older than " + display.Duration(d.OlderThan)}, claims > 0
}

func routine(d *Delete, _ *policy.Deleted) (Price, bool) {
	kind := KindOf(d.Resource)
	return Price{Why: "it is routine for a protected writer to delete it"}, d.ByProtectedWriter && kind != Workload && kind != Claim
}

func machineMade(d *Delete, o *policy.Deleted) (Price, bool) {
	return Price{Why: "a machine made it: it has an owner or a generateName"},
		(o.Owner.UID != "" || o.GeneratedName) && (KindOf(d.Resource) != Claim || policy.IsCollector(d.User))
}

func snapshot(d *Delete, _ *policy.Deleted) (Price, bool) {
	return Price{Cost: minor, Why: "it is a volume snapshot"}, KindOf(d.Resource) == Snapshot
}

func substantial(d *Delete, o *policy.Deleted) (Price, bool) {
	if kind := KindOf(d.Resource); kind == Workload || kind == Node || kind == Claim {
		return Price{Cost: major, Why: "it is a " + string(kind)}, true
	}
	return Price{Cost: major, Why: "it has a finalizer, so it probably stands for something outside etcd"}, o.HasFinalizer
}
