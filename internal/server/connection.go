package server

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"sluice.dev/sluice/api/v1alpha1"
)

// callTimeout bounds every call to the API server that is not a watch.
const callTimeout = 10 * time.Second

func restConfig(kubeconfig string) (config *rest.Config, err error) {
	if kubeconfig != "" {
		config, err = clientcmd.BuildConfigFromFlags("", kubeconfig)
	} else if config, err = rest.InClusterConfig(); err != nil {
		err = fmt.Errorf("%w; outside a cluster, pass --kubeconfig", err)
	}
	if err != nil {
		return nil, err
	}
	config.QPS = -1 // every loop paces itself, and none may queue behind another
	config.Timeout = callTimeout
	return config, noticeSilence()
}

// noticeSilence has client-go drop a silent connection after 8 s, and not its usual
// 45 s. It takes these settings only from the environment.
func noticeSilence() error {
	for name, seconds := range map[string]string{"HTTP2_READ_IDLE_TIMEOUT_SECONDS": "3", "HTTP2_PING_TIMEOUT_SECONDS": "5"} {
		if err := os.Setenv(name, cmp.Or(os.Getenv(name), seconds)); err != nil {
			return err
		}
	}
	return nil
}

// forWatches returns a configuration without the timeout, which would end a watch.
func forWatches(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	config.Timeout = 0
	return config
}

// newMapper knows Sluice's few kinds without asking, so Sluice can start while the API server is down.
func newMapper(*rest.Config, *http.Client) (meta.RESTMapper, error) {
	mapper := meta.NewDefaultRESTMapper(nil)
	sluice := schema.GroupVersion{Group: v1alpha1.GroupName, Version: "v1alpha1"}
	mapper.Add(corev1.SchemeGroupVersion.WithKind("Secret"), meta.RESTScopeNamespace)
	mapper.Add(sluice.WithKind("RateLimitPolicy"), meta.RESTScopeNamespace)
	for _, kind := range []schema.GroupVersionKind{
		admissionv1.SchemeGroupVersion.WithKind("ValidatingWebhookConfiguration"),
		sluice.WithKind("ClusterRateLimitPolicy"),
		sluice.WithKind("RateLimitGrant"),
		sluice.WithKind("RateLimitLockout"),
		sluice.WithKind("StorageGuard"),
	} {
		mapper.Add(kind, meta.RESTScopeRoot)
	}
	return mapper, nil
}
