package ask

import (
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/live"
)

const namePrefix = "sluice-question-"

// A carrier is the object whose dry run takes a question to Sluice.
type carrier struct {
	path   []string
	object metav1.Object
	// right says what a user needs for that.
	right string
	// mayBeMissing is set if "not found" says nothing but that Sluice has not answered.
	mayBeMissing bool
}

func configMapIn(namespace string) carrier {
	return carrier{
		path: []string{"/api/v1/namespaces", namespace, "configmaps"}, right: "create ConfigMaps in namespace " + namespace + ", although nothing is stored",
		object: &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: namePrefix}},
	}
}

func grant() carrier {
	return carrier{
		path: []string{"/apis", v1alpha1.GroupName, "v1alpha1/ratelimitgrants"}, right: "create RateLimitGrants, or have the role sluice-viewer", mayBeMissing: true,
		object: &v1alpha1.RateLimitGrant{
			TypeMeta: metav1.TypeMeta{APIVersion: v1alpha1.GroupName + "/v1alpha1", Kind: "RateLimitGrant"}, ObjectMeta: metav1.ObjectMeta{GenerateName: namePrefix},
			// It could have no effect even if it were stored.
			Spec: v1alpha1.GrantSpec{Policy: v1alpha1.PolicyReference{Name: "-"}, Reset: true},
		},
	}
}

func evictionIn(namespace string) carrier {
	return carrier{
		path: []string{"/api/v1/namespaces", namespace, "pods", live.NoPod, "eviction"}, mayBeMissing: true,
		object: &policyv1.Eviction{TypeMeta: metav1.TypeMeta{APIVersion: "policy/v1", Kind: "Eviction"}, ObjectMeta: metav1.ObjectMeta{Name: live.NoPod}},
	}
}
