package server

import (
	"errors"
	"math"

	"github.com/go-logr/logr"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrlconfig "sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"sluice.dev/sluice/internal/informers"
	"sluice.dev/sluice/internal/policy/rawpolicy"
)

// newManager returns a manager with no leader election: losing a lease would
// stop the webhook under the very overload that it is there for.
func newManager(o *Options, log logr.Logger) (manager.Manager, error) {
	config, err := restConfig(o.kubeconfig)
	if err != nil {
		return nil, err
	}
	watches, err := rest.HTTPClientFor(forWatches(config))
	if err != nil {
		return nil, err
	}

	scheme := runtime.NewScheme()
	if err := errors.Join(corev1.AddToScheme(scheme), admissionv1.AddToScheme(scheme), rawpolicy.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	return manager.New(config, manager.Options{
		Scheme:         scheme,
		Logger:         log,
		Metrics:        metricsserver.Options{BindAddress: "0"},
		MapperProvider: newMapper,
		// Sluice waits for the API server for as long as it takes. A restart would not help.
		Controller: ctrlconfig.Controller{CacheSyncTimeout: math.MaxInt64, SkipNameValidation: new(true)},
		Cache: cache.Options{
			HTTPClient:       watches,
			DefaultTransform: informers.Trim,
			NewInformer:      informers.New,
			ByObject: map[client.Object]cache.ByObject{
				&admissionv1.ValidatingWebhookConfiguration{}: {Field: fields.OneTermEqualSelector("metadata.name", o.Name)},
			},
		},
		// Sluice may get its own Secrets, but not list any others.
		Client: client.Options{FieldOwner: "sluice", Cache: &client.CacheOptions{DisableFor: []client.Object{&corev1.Secret{}}}},
	})
}
