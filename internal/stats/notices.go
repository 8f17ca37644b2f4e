package stats

import (
	"time"

	"sluice.dev/sluice/internal/admission"
)

// maxNotices is as many namespaces as can be told within eventInterval, several times over.
const maxNotices = 1024

// A notice is a refusal by a cluster policy, which the namespace's tenants may not be able to read.
type notice struct {
	message      string
	noted, taken time.Time
}

func (t *Table) noteRefusal(namespace string, refusal *admission.Charge) {
	if refusal.Policy.Namespace == "" && namespace != "" && t.notices[namespace] == nil && len(t.notices) < maxNotices {
		t.notices[namespace] = &notice{message: refusal.Message(), noted: t.clock.Now()}
	}
}

// TakeNotice returns the namespace that has waited longest to hear of a refusal, or "".
// A namespace has at most one notice in a minute.
func (t *Table) TakeNotice() (namespace, message string) {
	now := t.clock.Now()
	t.mu.Lock()
	defer t.mu.Unlock()
	var oldest *notice
	for name, n := range t.notices {
		if n.taken.IsZero() && (oldest == nil || n.noted.Before(oldest.noted)) {
			namespace, oldest = name, n
		} else if !n.taken.IsZero() && now.Sub(n.taken) >= eventInterval {
			delete(t.notices, name)
		}
	}
	if oldest == nil {
		return "", ""
	}
	oldest.taken = now
	return namespace, oldest.message
}
