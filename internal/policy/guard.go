package policy

import (
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/limiter"
)

// GuardKind is the Kind of the storage guard. It also stands for the namespace in its
// Key, because no namespace has a capital letter.
const GuardKind = "StorageGuard"

// A Guard is the part of a StorageGuard that no policy has.
type Guard struct {
	// Quota is in bytes, and zero if the spec has none.
	Quota      int64
	MaxObjects int64
}

// CompileGuard compiles a StorageGuard, as strictly as Compile does a policy. The result is
// a Policy, so that its conditions, its refusals and their pacing are those of any other. But
// it has no buckets and is never among the Candidates: the package storageguard decides.
func CompileGuard(meta *metav1.ObjectMeta, spec []byte) *Policy {
	p := &Policy{Name: meta.Name, UID: meta.UID, Generation: meta.Generation, Guard: &Guard{}, source: spec, scale: 1}
	c, path := &compiler{policy: p}, field.NewPath("spec")
	var s v1alpha1.StorageGuardSpec
	decode(c, path, spec, &s)
	oneOf(c, path.Child("mode"), s.Mode, v1alpha1.ModeEnforce, v1alpha1.ModeWarn, v1alpha1.ModeAudit)
	if s.Quota != nil {
		if p.Guard.Quota = s.Quota.Value(); p.Guard.Quota <= 0 {
			c.fail(field.Invalid(path.Child("quota"), s.Quota.String(), "write a size such as 8Gi"))
		}
	}
	p.Mode, p.Guard.MaxObjects = s.Mode, int64(s.MaxObjects)
	p.Message = display.Lines(strings.Join(strings.Fields(s.Message), " "))
	p.ExcludedSubjects = c.subjects(path.Child("excludeSubjects"), s.ExcludeSubjects)

	// The limit only spreads the clients that are told to retry.
	const retriesPerSecond = 1000
	p.Spec = v1alpha1.PolicySpec{Mode: s.Mode, Limit: retriesPerSecond, Per: []v1alpha1.Dimension{v1alpha1.PerUser, v1alpha1.PerNamespace, v1alpha1.PerResource}}
	p.limit, p.per = limiter.Limit{Requests: retriesPerSecond, Period: time.Second}, c.dimensions(path)
	p.BucketGroup = bucketGroup(p)
	return p
}
