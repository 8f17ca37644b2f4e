package status

import (
	"fmt"
	"slices"
	"strings"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/display"
)

// sluiceSection says whether Sluice is enforcing. It always has a next command.
func (s *status) sluiceSection() section {
	x := section{severity: fine, sentences: s.Notes}
	modes := map[v1alpha1.Mode]int64{}
	for _, p := range s.Policies {
		modes[p.Mode]++
	}
	unready := slices.DeleteFunc(slices.Clone(s.Policies), func(p policyState) bool { return p.NotReady == "" })
	inexact := slices.DeleteFunc(slices.Clone(s.Policies), func(p policyState) bool { return p.Degraded == "" })
	all := display.CountOf(int64(len(s.Policies)), "policy", "policies")
	say := func(sentence string) { x.sentences = slices.Insert(slices.Clone(x.sentences), 0, sentence) }

	switch {
	case s.isDown():
		x.severity, x.headline = down, "Sluice does not answer, so assume that it counts no write."
		say("It is down, or its webhook is not registered. All that follows is from what it has stored.")
		if x.next = []string{"kubectl get pods", "-n " + display.ShellWord(s.installation.Namespace)}; s.ClusterHidden {
			x.next = s.inScope("kubectl get events")
		}
		if len(unready) > 0 {
			x.sentences = append(x.sentences, unready[0].Policy+": "+unready[0].NotReady)
		}
	case len(unready) > 0:
		x.severity, x.headline = notReady, fmt.Sprintf("Sluice is not applying %d of %s.", len(unready), all)
		say(unready[0].Policy + ": " + unready[0].NotReady)
		x.next = append([]string{"kubectl describe"}, unready[0].describe...)
	case len(inexact) > 0:
		x.severity, x.headline = degraded, fmt.Sprintf("Sluice may have let too much pass under %d of %s.", len(inexact), all)
		say(inexact[0].Policy + ": " + inexact[0].Degraded)
		x.next = append([]string{"kubectl describe"}, inexact[0].describe...)
	case s.Answers == nil:
		x.severity, x.headline = notEnforcing, "Whether Sluice is running is not known."
	case s.ClusterHidden:
		x.headline = "Sluice is running."
	case len(s.Policies) == 0:
		x.severity, x.headline = notEnforcing, "Sluice is running, and has no policy to enforce."
		say("Install the chart sluice-policies.")
	case modes[v1alpha1.ModeEnforce] == 0:
		x.severity, x.headline = notEnforcing, "Sluice is only watching, and enforces no policy."
		x.next = []string{"sluice recommend --raise-only"}
	default:
		x.headline = "Sluice is enforcing."
	}

	var counts []string
	for _, mode := range []v1alpha1.Mode{v1alpha1.ModeEnforce, v1alpha1.ModeWarn, v1alpha1.ModeAudit} {
		if modes[mode] > 0 {
			counts = append(counts, fmt.Sprintf("%d in %s", modes[mode], mode))
		}
	}
	if s.UnreadPolicies > 0 {
		counts = append(counts, display.Count(s.UnreadPolicies)+" more that were not read")
	}
	if len(counts) > 0 {
		x.sentences = append(slices.Clip(x.sentences), "Policies: "+strings.Join(counts, ", ")+".")
	}
	if s.ClusterHidden {
		x.sentences = append(slices.Clip(x.sentences), "This shows only namespace "+display.Name(s.Namespace)+", because you may not read the cluster's policies.")
	} else if s.Namespace != "" {
		x.sentences = append(slices.Clip(x.sentences), "This shows only the writers of namespace "+display.Name(s.Namespace)+".")
	}
	if s.Namespace != "" && (x.next == nil || x.severity == notEnforcing) {
		x.next = s.inScope("sluice top --usage --by writer,resource")
	} else if x.next == nil {
		x.next = []string{"sluice report --file report.html"}
	}
	return x
}

func (s *status) isDown() bool { return s.Answers != nil && !*s.Answers }

// inScope returns a command for the namespace that is shown, or for all.
func (s *status) inScope(command string) []string {
	if s.Namespace == "" {
		return []string{command, "-A"}
	}
	return []string{command, "-n " + display.ShellWord(s.Namespace)}
}
