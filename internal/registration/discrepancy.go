package registration

import (
	"bytes"
	"fmt"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/utils/ptr"
)

// targetOf words how the API server calls one entry, apart from the path.
func targetOf(hook *admissionv1.ValidatingWebhook) string {
	service := hook.ClientConfig.Service
	return fmt.Sprintf("Service %s/%s on port %d, with review versions %v",
		service.Namespace, service.Name, ptr.Deref(service.Port, 443), hook.AdmissionReviewVersions)
}

// Discrepancy says how the limiting entry of a configuration is called in another
// way than the probe's, if it is. The probe then proves nothing about it.
//
// Sending the probe through the limiting entry itself would put every Event through
// its match condition, and every failed probe into the count of uncounted writes.
func Discrepancy(config *admissionv1.ValidatingWebhookConfiguration) string {
	limit, probe := Entry(config, LimitWebhook), Entry(config, ProbeWebhook)
	switch {
	case targetOf(limit) != targetOf(probe):
		return fmt.Sprintf("%s calls %s, but %s calls %s", LimitWebhook, targetOf(limit), ProbeWebhook, targetOf(probe))
	case !bytes.Equal(limit.ClientConfig.CABundle, probe.ClientConfig.CABundle):
		return fmt.Sprintf("%s has another caBundle than %s", LimitWebhook, ProbeWebhook)
	}
	return ""
}
