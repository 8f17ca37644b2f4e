package admission

import (
	"fmt"

	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/pacing"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/storageguard"
)

// storageMessage says what is short, what the writer has added, and what to do.
func (c *Charge) storageMessage() string {
	v := c.storage
	amount := display.Bytes
	if v.Cause == storageguard.TooManyObjects {
		amount = func(objects int64) string { return fmt.Sprint(objects) }
	}
	who, resource := display.Name(c.Budget.Value(policy.PartUser)), display.Name(c.Budget.Value(policy.PartResource))
	has := func(done, when string) string {
		switch {
		case policy.IsWorkloadController(who):
			return fmt.Sprintf("this namespace has %s %s of %s %s", done, amount(v.Shared), resource, when)
		case v.Shared > v.Own:
			return fmt.Sprintf("%s has %s %s of %s %s, and its namespace %s", who, done, amount(v.Own), resource, when, amount(v.Shared))
		}
		return fmt.Sprintf("%s has %s %s of %s %s", who, done, amount(v.Own), resource, when)
	}
	retry := "retry in " + display.Duration(pacing.WholeSeconds(v.Wait))

	var text, advice string
	switch v.Cause {
	case storageguard.ShortOfRoom:
		text = fmt.Sprintf("the cluster's storage is short: about %s of etcd's %s is in use, and %s", amount(v.Used), amount(v.Limit), has("stored", "in about a day"))
		advice = "delete what you do not need, or ask the cluster's operators for room"
		if v.AfterCleanUp {
			advice = "that includes deleted objects, which etcd frees within ten minutes; retry then, and if that fails, delete what you do not need"
		}
	case storageguard.TooManyRewrites:
		text = fmt.Sprintf("the cluster's storage is short of room for old revisions, which may take %s: %s", amount(v.Limit), has("rewritten", "in about ten minutes"))
		advice = "update less often, and " + retry
	case storageguard.AwaitingCompaction:
		text = fmt.Sprintf("the cluster's storage is short: about %s of etcd's %s is in use, and etcd must store this object once more to clean it up", amount(v.Used), amount(v.Limit))
		advice = "that must wait until etcd has freed old revisions; " + retry
	case storageguard.TooManyObjects:
		text = fmt.Sprintf("the cluster has %d %s, and maxObjects is %d: %s", v.Used, resource, v.Limit, has("added", "in about a day"))
		advice = "delete what you do not need"
	default:
		text = fmt.Sprintf("the cluster's storage may be short: etcd's file had %s of %s, and much has been written since it was measured", amount(v.Used), amount(v.Limit))
		advice = retry
	}
	if !c.Policy.Enforces() {
		advice = "this write would be refused in Enforce mode"
	}
	if v.QuotaAssumed {
		advice += ". If etcd's real quota is larger, an operator can set it in spec.quota"
	}
	return text + "; " + advice
}
