package health

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/apiservers"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/policy/diagnosis"
	"sluice.dev/sluice/internal/registration"
)

const (
	noFault      = "Sluice has found no lost count and no uncounted write in the last five minutes."
	noKnownFault = "Sluice knows of no fault in the last five minutes."
	cannotTell   = "Sluice cannot tell whether writes have passed uncounted"
	restore      = "Run helm upgrade, or apply the manifests again."
)

// Stamp words a time for a message.
func Stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// Describe says when a fault was, and what it was.
func (o *Options) Describe(f *Fault) string {
	switch {
	case f.Ongoing && !f.Cause.retained():
		return o.sentence(f)
	case f.Ongoing:
		return "Since " + Stamp(f.At) + ": " + o.sentence(f)
	}
	return "At " + Stamp(f.At) + ": " + o.sentence(f)
}

func (o *Options) describeOn(f *Fault, p *policy.Policy) string {
	if f.Cause == StorageSizeUnknown {
		return fmt.Sprintf("%s The storage brake stays %s.", o.Describe(f), p.BrakeState())
	}
	return o.Describe(f)
}

// sentence is in the past tense for a fault that is still shown once it is over.
func (o *Options) sentence(f *Fault) string {
	if f.Text != "" {
		return f.Text
	}
	switch f.Cause {
	case Unanswered:
		return fmt.Sprintf("Writes had passed uncounted %s, because Sluice did not answer. Unanswered calls in the whole cluster, under any policy: %d.",
			timeOr("since ", f.After, "before that"), f.Count)
	case Unregistered:
		return "ValidatingWebhookConfiguration " + o.Name + " was deleted, replaced or edited, so the API servers stopped asking Sluice, and any writes passed uncounted."
	case Crashed:
		return "A replica ended in a crash, or in a shutdown at which it could not save. Budgets forgot the writes since the last save" +
			timeOr(", which was at ", f.After, "") + "."
	case NoCheckpoint:
		if f.Detail != "" {
			return "Sluice started and could not read its checkpoint, so every budget was refilled: " + f.Detail + "."
		}
		return "Sluice started and found no checkpoint, so every budget was refilled."
	case CheckpointFull:
		return fmt.Sprintf("Sluice restarted, and refilled the budgets that did not fit in its checkpoint. "+
			"Their number, over all policies, was %d. A shared store has room for all.", f.Count)
	case CheckpointUnsaved:
		return fmt.Sprintf("Sluice could not write its checkpoint, Secret %s-checkpoint, so a restart would have refilled budgets: %s.", o.Name, f.Detail)
	case CheckpointOff:
		return "The checkpoint is turned off, so a restart refills every budget."
	case StoreReplaced:
		return "The shared store was flushed, came back empty or is a new one, so every budget was refilled."
	case StoreEvicted:
		return "The shared store evicted keys under its maxmemory-policy " + display.Name(f.Detail) + ", which may have refilled budgets."
	case StoreMayEvict:
		if f.Detail == "" {
			return "The shared store does not let Sluice run INFO in a script, so Sluice cannot tell whether it evicts keys. " +
				"Its ACL may forbid that, and Redis Enterprise always does. Check yourself that its eviction policy is noeviction."
		}
		return "The shared store's maxmemory-policy is " + display.Name(f.Detail) + ", so it refills budgets when it is short of memory. Set it to noeviction."
	case StoreUnavailable:
		return "The shared store was unavailable, so each replica counted in its own memory, " +
			"and together they may have admitted more than the limit. " + cmp.Or(f.Detail, "Sluice's log has the cause") + "."
	case PerReplicaCounts:
		return "Several replicas ran with no shared store, and each admitted the full limit. Run one replica, or set valkey.enabled or store.url."
	case StorageSizeUnknown:
		return "The size of etcd's database is not known, because " + describeProblem(f.Detail, "apiserver_storage_size_bytes") + "."
	case GuardSizeUnknown:
		return "The size of etcd is not known, or is over ten minutes old, because " + describeProblem(f.Detail, "apiserver_storage_size_bytes") +
			". The guard still bounds rewrites, but new objects can fill etcd."
	case QuotaWrong:
		return "etcd's file is larger than the quota of " + display.Bytes(f.Count) + ", so that is not etcd's real quota, and the guard refuses nothing for it. " +
			"Set spec.quota to etcd's --quota-backend-bytes."
	case UnguardedGrowth:
		return "In the last hour, etcd's file grew by more than the guard has admitted. It does not see nodes or the control plane, " +
			"and cannot stop them. See status.growingResources, and the audit log."
	case QuotaAssumed:
		return "The quota is only assumed to be etcd's default. Set spec.quota to etcd's --quota-backend-bytes."
	case ObjectsUnknown:
		return "The API server's /metrics count no objects, so the guard cannot apply maxObjects, and lets go only after etcd is defragmented."
	case BucketsEvicted:
		return "The bucket table was full and this policy, or its namespace, held the most, so some of its budgets were refilled. " +
			"Choose a coarser per or a shorter period, or raise maxBuckets."
	case TooManyLockouts:
		return "The policy, or one namespace, had as many lockouts as it can have, so further budgets were held only to the rate. End some with a reset, or choose a coarser per."
	case LockoutNotHeld:
		return "A lockout of this policy would not hold while Sluice is down, because there are too many, or its record lacks the parts of its budget."
	case ConditionFailed:
		return "The condition " + f.Detail + " failed on a write, which therefore did not match. " +
			"The usual cause is a missing field: guard it with has(). sluice explain, with --object, shows the error."
	case ConditionTooCostly:
		return "The condition " + f.Detail + " ran over its cost limit on a write, and was taken to be true. Make it read less of the object."
	case MetricsUnreadable:
		return cannotTell + ", because " + describeProblem(f.Detail, "that counter") + "."
	case ServersUnseen:
		return cannotTell + " everywhere, because it could read the /metrics of only " + describeCoverage(f.Coverage) + "."
	case ServerRestarted:
		return cannotTell + " since " + Stamp(f.After) + ", because an API server has restarted or gone, and its count with it."
	case CallsUndated:
		return fmt.Sprintf("%s lately. The API servers count %d unanswered calls, and Sluice has no earlier reading to date them by.", cannotTell, f.Count)
	case WritesFiltered:
		return cannotTell + ", because something else has put a selector or a condition on " + registration.LimitWebhook + "."
	case ReplicaSilent:
		return "Replica " + f.Detail + " still gets calls, but has stopped reporting, so its faults are not known. Check that it can reach the API server."
	case RecordUnwritable:
		return fmt.Sprintf("A replica cannot write its record to ConfigMap %s, so other replicas and the next start would miss its faults. "+
			"If that object is gone, run helm upgrade. Otherwise see the log.", o.ConfigMap())
	}
	return "A newer Sluice reported the fault " + string(f.Cause) + "."
}

func timeOr(prefix string, t time.Time, otherwise string) string {
	if t.IsZero() {
		return otherwise
	}
	return prefix + Stamp(t)
}

func describeProblem(problem, figure string) string {
	switch apiservers.Problem(problem) {
	case apiservers.Forbidden:
		return "Sluice may not read the API server's /metrics"
	case apiservers.Filtered:
		return "the API server's /metrics leave out " + figure
	}
	return "the API server's /metrics do not answer"
}

func describeCoverage(c apiservers.Coverage) string {
	if c.Total == 0 {
		return fmt.Sprintf("%d of an unknown number of API servers", c.Seen)
	}
	return fmt.Sprintf("%d of %d API servers", c.Seen, c.Total)
}

func (v *View) describeBehind(replicas []string) diagnosis.Finding {
	// Each replica would otherwise blame the others.
	if v.Has(RecordUnwritable) {
		return diagnosis.Finding{Reason: v1alpha1.ReasonReplicaBehind, Message: "The replicas cannot write their records to ConfigMap " +
			v.installation.ConfigMap() + ", so Sluice cannot confirm that all of them have the latest change. Its log has the cause."}
	}
	return diagnosis.Finding{Reason: v1alpha1.ReasonReplicaBehind, Message: "Replica " + strings.Join(replicas, " and replica ") +
		" has not confirmed the latest change, so the writes that it answers may not be counted. " +
		"Check that it can reach the API server, or delete its pod."}
}

// DescribeProbe words a failed probe for the Ready condition.
func (o *Options) DescribeProbe(p *Probe) diagnosis.Finding {
	server, configuration, said := "The API server", "ValidatingWebhookConfiguration "+o.Name, " The API server said: "+p.Detail
	if p.Server != "" {
		server += " at " + p.Server
	}
	finding := diagnosis.Finding{Reason: v1alpha1.ReasonWebhookUnreachable}
	switch p.Failure {
	case ConfigurationMissing:
		finding = diagnosis.Finding{Reason: v1alpha1.ReasonWebhookMissing, Message: configuration + " is gone, or lacks one of Sluice's webhooks. " + restore}
	case EntriesDiffer:
		finding.Message = "The entries of " + configuration + " differ: " + p.Detail + ". " + restore
	case ProbeRefused:
		finding.Message = "Sluice cannot tell whether it is being called, as its probe failed on the way. The probe is a dry run of an Event with the label " +
			registration.ProbeLabels().String() + ": if RBAC or another admission policy refuses it, let it pass." + said
	case NotCalled:
		finding.Message = fmt.Sprintf("%s did not call %s. Check that ValidatingAdmissionWebhook is enabled, and that no selector in %s leaves out namespace %s.",
			server, registration.ProbeWebhook, configuration, o.Namespace)
	case CallFailed:
		finding.Message = server + " cannot call the webhook. The usual cause is a firewall or NetworkPolicy between the control plane " +
			"and the webhook's port: open it, or set webhook.port to one that is open, such as 10250 on private GKE. On Fargate it must be another." + said
	case RegistrationStale:
		finding.Message = server + " has not loaded the latest change of " + configuration + ". Check its log, and restart it if this lasts."
	default:
		finding.Message = "Sluice cannot keep its webhook registered."
		if strings.Contains(p.Detail, "cannot patch resource") { // as the authorizer words it
			finding.Message += " Check its RBAC, or run helm upgrade to restore it."
		}
		finding.Message += said
	}
	return finding
}
