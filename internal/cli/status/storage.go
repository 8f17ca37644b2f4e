package status

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/cli"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/history"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/storageguard"
)

func (s *status) ago(t time.Time) string { return duration.HumanDuration(max(0, s.Time.Sub(t))) }

func (s *status) until(t time.Time) string { return duration.HumanDuration(max(0, t.Sub(s.Time))) }

// storageSeverity is fine unless etcd is short of room, or will be soon.
func (s *status) storageSeverity() severity {
	switch f := s.Storage; {
	case f == nil || f.ReadTime == nil:
		return fine
	case f.State != v1alpha1.StorageOpen:
		return shortOfRoom
	case f.FullTime != nil && f.FullTime.Sub(s.Time) < cli.FullSoon:
		return filling
	}
	return fine
}

func (s *status) storageSection() section {
	f := s.Storage
	switch {
	case s.ClusterHidden:
		return section{}
	case f == nil:
		return section{severity: notEnforcing, headline: "There is no storage guard, so nothing keeps etcd from filling."}
	case f.ReadTime == nil:
		return section{severity: degraded, headline: "The storage guard does not know the size of etcd.", next: []string{"kubectl describe ssg"}}
	}

	used, quota := cli.BytesOf(f.Used), cli.BytesOf(f.Quota)
	x := section{severity: s.storageSeverity()}
	x.headline = map[severity]string{fine: "etcd has room", filling: "etcd is filling", shortOfRoom: "etcd is short of room"}[x.severity]
	if x.severity == shortOfRoom && !storageguard.IsShortOfRoom(used, quota) {
		x.headline = "The guard is rationing, though etcd has room"
	}
	x.headline += fmt.Sprintf(": %s of %s is in use (%d%%).", display.Size(used), display.Size(quota), 100*used/max(1, quota))

	pace := "It shows no growth that would fill it within a year."
	switch {
	case f.FullTime != nil && f.FullTime.After(s.Time):
		pace = "If nothing stopped its recent pace, it would be full in " + s.until(f.FullTime.Time) + "."
	case f.FullTime != nil:
		pace = "If nothing had stopped its recent pace, it would be full by now."
	case s.Traffic == nil || time.Duration(s.Traffic.WatchedSeconds)*time.Second < cli.PaceKnownAfter:
		pace = "It is too early to say when it would be full."
	}
	guard := "The guard is " + string(f.State)
	if f.Mode != v1alpha1.ModeEnforce {
		guard += ", and refuses nothing in mode " + string(f.Mode)
	}
	if f.QuotaSource == storageguard.SourceAssumed {
		guard += ". The quota is only assumed"
	}
	x.sentences = []string{pace + " " + guard + ".", fmt.Sprintf("Its file was %s, when it was read %s ago.", display.Size(cli.BytesOf(f.Size)), s.ago(f.ReadTime.Time))}
	if len(f.LargestResources) > 0 {
		x.sentences = slices.Insert(x.sentences, 1, "Largest when last counted: "+describeResources(f.LargestResources)+".")
	}
	return x
}

func describeResources(resources []v1alpha1.StoredResource) string {
	var words []string
	for _, r := range resources[:min(len(resources), 3)] {
		name, _, _ := strings.Cut(r.Resource, ".")
		words = append(words, display.Name(name)+" "+display.Size(cli.BytesOf(r.Size)))
	}
	return strings.Join(words, ", ")
}

// period words the time that the traffic covers.
func (s *status) period() string {
	length := duration.HumanDuration(time.Duration(s.Traffic.WatchedSeconds) * time.Second)
	if s.Time.Sub(s.Traffic.Until) > time.Minute {
		return "in " + length + " up to " + s.ago(s.Traffic.Until) + " ago"
	}
	return "in the last " + length
}

// writerSection follows that on storage. While etcd is filling, its next command stops whoever does that.
func (s *status) writerSection() section {
	if s.Traffic == nil {
		return section{}
	}
	flows := history.Sum(s.Traffic.Flows, history.Fields{Writer: true, Namespace: true, Resource: true}.Of)
	flows = slices.DeleteFunc(flows, func(f history.Flow) bool { return f.Writes == 0 })
	if len(flows) == 0 {
		return section{}
	}
	history.SortBy(flows, func(c history.Counts) int64 { return c.Added })
	x := section{severity: aside, headline: "Who has added the most " + s.period() + ":", rows: [][]string{{"WRITER", "NAMESPACE", "RESOURCE", "WRITES", "ADDED"}}}
	for _, f := range flows {
		x.rows = append(x.rows, []string{cli.WriterName(f.Writer), display.Name(f.Namespace), display.Name(f.Resource), display.Count(f.Writes), display.Size(f.Added)})
	}
	if severity := s.storageSeverity(); severity != fine {
		x.severity, x.next = severity, s.commandToStop(flows)
	}
	return x
}

// commandToStop takes flows with the one that has added the most first. It advises a freeze only of
// a writer that has added more than all others and enough to explain most of etcd's growth, while that is still there.
func (s *status) commandToStop(flows []history.Flow) []string {
	first, own := flows[0], history.Sum(flows, history.Fields{Writer: true}.Of)[0].Added
	growth := 100 * cli.BytesOf(s.Storage.Growth) / int64(max(100, s.Storage.OverheadPercent)) // in the bytes of objects, as own is
	isStillThere := own < 2*min(leftBy(first.Writer, flows), cli.BytesOf(s.Storage.Used))
	isChief := isStillThere && 2*own > max(s.Traffic.Total.Added, growth, cli.BytesOf(s.Storage.Quota)/1000)
	subject, flag := policy.SubjectOf(first.Writer), "--user "+display.ShellWord(first.Writer)
	if subject.Kind == v1alpha1.SubjectServiceAccount {
		flag = "--serviceaccount " + subject.Namespace + ":" + subject.Name
	}
	isFrozen := slices.ContainsFunc(s.Freezes, func(e exception) bool { return slices.Contains(e.Subjects, subject) })
	// A * would freeze other writers, and a long name has been cut short.
	canBeNamed := first.Writer != history.Others && !strings.Contains(first.Writer, policy.Wildcard) && len(first.Writer) < display.MaxName-4
	switch {
	case isChief && canBeNamed && !isFrozen && !policy.IsWorkloadController(first.Writer):
		return []string{"sluice freeze", flag, "--for 1h", "--reason 'It fills etcd.'"}
	case isChief && first.Namespace != "" && !first.IsFolded():
		return []string{"kubectl get " + display.ShellWord(first.Resource), "-n " + display.ShellWord(first.Namespace), "--sort-by=.metadata.creationTimestamp"}
	case s.Namespace != "":
		return []string{"sluice status"}
	}
	return s.inScope("sluice top --usage --by namespace,resource")
}

// leftBy returns what all writers together have added to the resources and namespaces that one has written to.
func leftBy(writer string, flows []history.Flow) (bytes int64) {
	placeOf := history.Fields{Namespace: true, Resource: true}.Of
	for _, place := range history.Sum(flows, placeOf) {
		if slices.ContainsFunc(flows, func(f history.Flow) bool { return f.Writer == writer && placeOf(f.Key) == place.Key }) {
			bytes += max(0, place.Added)
		}
	}
	return bytes
}
