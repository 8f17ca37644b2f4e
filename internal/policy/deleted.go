package policy

import (
	"bytes"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	corev1 "k8s.io/api/core/v1"
)

// Deleted is what a policy in Losses needs to know of the object that a write deletes.
type Deleted struct {
	UID string `json:"uid,omitempty"`
	// Created is zero if the object does not say.
	Created     time.Time `json:"created,omitzero"`
	Terminating bool      `json:"terminating,omitempty"`
	Disposable  bool      `json:"disposable,omitempty"`

	// Owner is the first of the object's owners, whether or not that controls it.
	Owner         OwnerReference `json:"owner,omitzero"`
	GeneratedName bool           `json:"generatedName,omitempty"`
	HasFinalizer  bool           `json:"hasFinalizer,omitempty"`

	// Finished marks a run or a backup that is over, or a volume that is released.
	Finished bool `json:"finished,omitempty"`
	// OutOfService marks a node that is cordoned or not Ready.
	OutOfService bool `json:"outOfService,omitempty"`
}

// An OwnerReference names an owner. The zero value is none.
type OwnerReference struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
	UID  string `json:"uid"`
}

// FinishTimes returns the fields of a status of which any one marks an object as finished.
func FinishTimes() []string { return []string{"completionTime", "completionTimestamp", "finishedAt"} }

// FinalPhases returns the values of status.phase that do so. Some operators write them in lower case.
func FinalPhases() []string {
	return []string{"Succeeded", "Failed", "Completed", "Released", "succeeded", "failed", "completed"}
}

// FinalStates returns the values of status.state that do so for a resource whose name ends in BackupSuffix.
// On other resources, such as a cloud's database, they mean that it is provisioned and live.
func FinalStates() []string { return []string{"Succeeded", "Completed"} }

// BackupSuffix ends the name of the resources in which database operators record their backups.
const BackupSuffix = "backups"

// Deleted returns the facts of the old object, which it decodes on first use.
func (w *Write) Deleted() *Deleted {
	if w.Content.deleted == nil {
		w.Content.deleted = readDeleted(w.Resource, w.Content.OldObject)
	}
	return w.Content.deleted
}

// SetDeleted gives the facts to a write that has no JSON to read them from.
func (w *Write) SetDeleted(d *Deleted) { w.Content.deleted, w.Content.hasDeleted = d, d != nil }

// KnowsDeleted reports whether Deleted has the facts of a real object.
func (w *Write) KnowsDeleted() bool { return !w.Content.OldObjectUnknown || w.Content.hasDeleted }

// readDeleted cannot fail. The API server has validated the metadata, and a field of
// the status that has a strange type is taken to be absent.
func readDeleted(resource Resource, text []byte) *Deleted {
	var object struct {
		Metadata struct {
			UID          string `json:"uid"`
			GenerateName string `json:"generateName"`
			Created      string `json:"creationTimestamp"`
			Deleted      string `json:"deletionTimestamp"`
			Labels       struct {
				Disposable string `json:"sluice.dev/disposable"`
			} `json:"labels"`
			Owners     first[OwnerReference] `json:"ownerReferences"`
			Finalizers first[string]         `json:"finalizers"`
		} `json:"metadata"`
		Status tolerant[status] `json:"status"`
	}
	_ = json.Unmarshal(text, &object, lenient())
	m, s := &object.Metadata, &object.Status.value
	d := &Deleted{
		UID: m.UID, Terminating: m.Deleted != "", Disposable: m.Labels.Disposable == "true",
		Owner: m.Owners.value, GeneratedName: m.GenerateName != "", HasFinalizer: m.Finalizers.value != "",
		Finished: s.CompletionTime.value+s.CompletionTimestamp.value+s.FinishedAt.value != "" ||
			slices.Contains(FinalPhases(), s.Phase.value) || strings.HasSuffix(resource.Name, BackupSuffix) && slices.Contains(FinalStates(), s.State.value),
	}
	d.Created, _ = time.Parse(time.RFC3339, m.Created)
	switch resource {
	case Resource{Name: "nodes"}:
		node := readBuiltIn(text)
		d.OutOfService = node.Spec.Unschedulable || !node.has(string(corev1.NodeReady))
	case Resource{Group: "batch", Name: "jobs"}:
		d.Finished = d.Finished || readBuiltIn(text).has("Failed") // only a Job that succeeds has a completionTime
	}
	return d
}

type status struct {
	CompletionTime      tolerant[string] `json:"completionTime"`
	CompletionTimestamp tolerant[string] `json:"completionTimestamp"`
	FinishedAt          tolerant[string] `json:"finishedAt"`
	Phase               tolerant[string] `json:"phase"`
	State               tolerant[string] `json:"state"`
}

// A builtIn is a Node or a Job.
type builtIn struct {
	Spec struct {
		Unschedulable bool `json:"unschedulable"`
	} `json:"spec"`
	Status struct {
		Conditions []builtInCondition `json:"conditions"`
	} `json:"status"`
}

type builtInCondition struct {
	Type   string `json:"type"`
	Status string `json:"status"`
}

func readBuiltIn(text []byte) *builtIn {
	object := &builtIn{}
	_ = json.Unmarshal(text, object, lenient())
	return object
}

func (b *builtIn) has(condition string) bool {
	return slices.Contains(b.Status.Conditions, builtInCondition{condition, string(corev1.ConditionTrue)})
}

// A tolerant stays zero if its JSON is of another type.
type tolerant[T any] struct{ value T }

func (t *tolerant[T]) UnmarshalJSON(text []byte) error {
	_ = json.Unmarshal(text, &t.value, lenient())
	return nil
}

// A first keeps only the first item of a list, which a client can make very long.
type first[T any] struct{ value T }

func (f *first[T]) UnmarshalJSON(text []byte) error {
	dec := jsontext.NewDecoder(bytes.NewBuffer(text), lenient())
	if start, _ := dec.ReadToken(); start.Kind() == '[' && dec.PeekKind() != ']' {
		return json.UnmarshalDecode(dec, &f.value)
	}
	return nil
}
