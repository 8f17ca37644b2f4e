package explain

import (
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/admission/lockout"
	"sluice.dev/sluice/internal/cli"
	"sluice.dev/sluice/internal/policy"
)

// A clusterSource asks the API server.
type clusterSource struct {
	command *cobra.Command
	cluster *cli.Cluster
	client  client.Client
	// whyUnread is empty unless the cluster policies could not be read.
	whyUnread string
	// listed has the lockouts in each policy's status.
	listed map[*policy.Policy][]v1alpha1.Lockout
}

// connect also sets each decision flag that the user did not give to the value
// that the installed Sluice runs with.
func connect(command *cobra.Command, cluster *cli.Cluster, decisionFlags *pflag.FlagSet) (*clusterSource, error) {
	c, err := cluster.Connect()
	if err != nil {
		return nil, err
	}
	s := &clusterSource{command: command, cluster: cluster, client: c}
	return s, cli.ReadServerFlags(command.Context(), c, decisionFlags, s.warn)
}

func (s *clusterSource) warn(message string) { cli.Warn(s.command, message) }

func (s *clusterSource) complete(w *policy.Write) (*metav1.APIResource, error) {
	if w.User == "" {
		var self authenticationv1.SelfSubjectReview
		if err := s.client.Create(s.command.Context(), &self); err != nil {
			return nil, fmt.Errorf("asking who you are, as --as is not given: %w", err)
		}
		w.User, w.Groups = self.Status.UserInfo.Username, self.Status.UserInfo.Groups
		extra, err := json.Marshal(self.Status.UserInfo.Extra)
		if err != nil {
			return nil, err
		}
		w.Content.Extra = extra
	}

	mapper, err := s.cluster.ToRESTMapper()
	if err != nil {
		return nil, err
	}
	found, err := mapper.ResourceFor(schema.GroupVersionResource{Group: w.Resource.Group, Resource: w.Resource.Name})
	if meta.IsNoMatchError(err) {
		return nil, fmt.Errorf("the cluster has no resource %q", w.Resource)
	} else if err != nil {
		return nil, err
	}
	w.Resource.Group, w.Resource.Name = found.Group, found.Resource

	discovery, err := s.cluster.ToDiscoveryClient()
	if err != nil {
		return nil, err
	}
	served, err := discovery.ServerResourcesForGroupVersion(found.GroupVersion().String())
	if err != nil {
		return nil, err
	}
	spelled := path.Join(w.Resource.Name, w.Resource.Subresource)
	i := slices.IndexFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Name == spelled })
	if i < 0 {
		return nil, noSubresource(w.Resource)
	}
	return &served.APIResources[i], nil
}

func noSubresource(r policy.Resource) error {
	return fmt.Errorf("%s has no subresource %q: to name an object, write %[1]s %[2]s", r.Name, r.Subresource)
}

func (s *clusterSource) policies(namespace string) (policies []*policy.Policy, err error) {
	stored, err := s.cluster.Policies(s.command.Context(), s.client, namespace, func(message string) { s.whyUnread = message })
	s.listed = map[*policy.Policy][]v1alpha1.Lockout{}
	for _, p := range stored {
		for _, entry := range p.Status.Lockouts {
			entry.Name = "" // so that it stands for its object, which a user may not be allowed to read
			s.listed[p.Policy] = append(s.listed[p.Policy], entry)
		}
		if ready := meta.FindStatusCondition(p.Status.Conditions, v1alpha1.ConditionReady); ready == nil {
			s.warn(p.String() + " is not Ready: no running Sluice has seen it")
		} else if ready.Status != metav1.ConditionTrue {
			s.warn(p.String() + " is not Ready: " + ready.Message)
		}
		policies = append(policies, p.Policy)
	}
	return policies, err
}

func (s *clusterSource) labels(name string) (map[string]string, error) {
	var namespace corev1.Namespace
	if err := s.client.Get(s.command.Context(), client.ObjectKey{Name: name}, &namespace); err != nil {
		return nil, fmt.Errorf("a policy selects namespaces by label: %w", err)
	}
	return namespace.Labels, nil
}

func (s *clusterSource) apiGroups() ([]string, error) {
	return s.cluster.APIGroups(s.command.Context())
}

func (s *clusterSource) lockouts(policies *policy.Snapshot) *lockout.Tracker {
	tracker := &lockout.Tracker{}
	tracker.Load(policies, nil, s.listed, time.Now())
	return tracker
}

// object only warns if the object is not there, or if the user may not read it.
func (s *clusterSource) object(w *policy.Write) ([]byte, error) {
	kind, err := s.client.RESTMapper().KindFor(schema.GroupVersionResource{Group: w.Resource.Group, Resource: w.Resource.Name})
	if err != nil {
		return nil, err
	}
	var object unstructured.Unstructured
	object.SetGroupVersionKind(kind)
	switch err := s.client.Get(s.command.Context(), client.ObjectKey{Namespace: w.TargetNamespace(), Name: w.Name}, &object); {
	case apierrors.IsNotFound(err) || apierrors.IsForbidden(err):
		s.warn("the object is left out: " + err.Error())
		return nil, nil
	case err != nil:
		return nil, err
	}
	return object.MarshalJSON()
}

func (s *clusterSource) guard() (*policy.Policy, string, error) {
	guard, err := cli.ReadGuard(s.command.Context(), s.client)
	if apierrors.IsForbidden(err) {
		return nil, "You may not read the storage guard, so it is left out. " + askDryRun, nil
	} else if guard == nil {
		return nil, "", err
	}
	return guard.Policy, guard.Describe(), nil
}
