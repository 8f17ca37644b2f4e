package cluster

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sluice.dev/sluice/internal/testkit/testproc"
)

// A Launcher starts the container of a replica, from its Args and Env.
type Launcher func(*Replica) (Container, error)

// Exec returns a launcher that runs a binary as a process.
func (c *Cluster) Exec(binary string) Launcher {
	return func(r *Replica) (Container, error) { return c.Spawn(r.Env, binary, r.Args...) }
}

// StartReplica does the kubelet's job for the installed Deployment. It neither
// waits for the replica nor makes it an endpoint.
func (c *Cluster) StartReplica(ctx context.Context) (*Replica, error) {
	return c.StartReplicaWith(ctx, ReplicaOptions{})
}

// ReplicaOptions change how one replica starts. Each may be left out.
type ReplicaOptions struct {
	// Name is the pod's name. By default it is the first of sluice-0, sluice-1 and so
	// on that no live replica has, so that a start after a kill is a container's restart.
	Name string
	// APIServer is where the replica looks for the API server, such as a Relay's address.
	APIServer string
	// Launch replaces the cluster's.
	Launch Launcher
}

// StartReplicaWith is StartReplica with options.
func (c *Cluster) StartReplicaWith(ctx context.Context, o ReplicaOptions) (*Replica, error) {
	if o.Name == "" {
		o.Name = c.freePodName()
	}
	if o.APIServer == "" {
		o.APIServer = c.APIServerAddress()
	}
	if o.Launch == nil {
		o.Launch = c.Launch
	}
	r, err := c.prepare(ctx, o)
	if err != nil {
		return nil, err
	}
	if r.Container, err = o.Launch(r); err != nil {
		return nil, err
	}
	c.replicas = append(c.replicas, r)
	return r, nil
}

// StartReplicas starts replicas together, and makes them the Service's endpoints
// once they are ready. Beside an error it returns those that it has started.
func (c *Cluster) StartReplicas(ctx context.Context, count int) ([]*Replica, error) {
	return c.startReplicas(ctx, c.Launch, count)
}

// StartReplicasOf is StartReplicas for any binary, such as a released one.
func (c *Cluster) StartReplicasOf(ctx context.Context, binary string, count int) ([]*Replica, error) {
	return c.startReplicas(ctx, c.Exec(binary), count)
}

func (c *Cluster) startReplicas(ctx context.Context, launch Launcher, count int) (replicas []*Replica, _ error) {
	for range count {
		r, err := c.StartReplicaWith(ctx, ReplicaOptions{Launch: launch})
		if err != nil {
			return replicas, err
		}
		replicas = append(replicas, r)
	}
	for _, r := range replicas {
		if err := Await(ctx, r.Ready); err != nil {
			return replicas, fmt.Errorf("%w\n%s", err, r.Log())
		}
	}
	c.Service.SetEndpoints(replicas...)
	return replicas, nil
}

func (c *Cluster) freePodName() string {
	c.replicas = slices.DeleteFunc(c.replicas, (*Replica).Ended)
	for i := 0; ; i++ {
		name := fmt.Sprint(Release, "-", i)
		if !slices.ContainsFunc(c.replicas, func(r *Replica) bool { return r.Name == name }) {
			return name
		}
	}
}

// prepare returns a replica that lacks only its container.
func (c *Cluster) prepare(ctx context.Context, o ReplicaOptions) (*Replica, error) {
	var deployment appsv1.Deployment
	if err := c.Client.Get(ctx, client.ObjectKey{Namespace: Namespace, Name: Release}, &deployment); err != nil {
		return nil, err
	}
	pod := &deployment.Spec.Template.Spec
	container := &pod.Containers[0]
	identity, err := c.ServiceAccount(ctx, Namespace, pod.ServiceAccountName)
	if err != nil {
		return nil, err
	}
	identity.Host = "https://" + o.APIServer
	kubeconfig, err := c.WriteKubeconfig(identity)
	if err != nil {
		return nil, err
	}

	free := func() string { return testproc.Address(testproc.FreePort()) }
	r := &Replica{
		Name: o.Name, Webhook: free(), Metrics: free(), Health: free(),
		Kubeconfig: kubeconfig, Files: filepath.Dir(kubeconfig), MemoryLimit: uint64(container.Resources.Limits.Memory().Value()),
	}
	for _, arg := range container.Args {
		r.Args = append(r.Args, strings.Replace(arg, "=/", "="+r.Files+"/", 1))
	}
	r.Args = append(r.Args, "--kubeconfig="+kubeconfig,
		"--webhook-bind-address="+r.Webhook, "--metrics-bind-address="+r.Metrics, "--health-probe-bind-address="+r.Health)
	for _, variable := range container.Env {
		value, err := c.resolve(ctx, variable, r)
		if err != nil {
			return nil, err
		}
		r.Env = append(r.Env, variable.Name+"="+value)
	}
	return r, c.mount(ctx, pod, r.Files)
}

// resolve returns the value of a variable in a replica's environment.
func (c *Cluster) resolve(ctx context.Context, variable corev1.EnvVar, r *Replica) (string, error) {
	switch from := variable.ValueFrom; {
	case from == nil:
		return variable.Value, nil
	case from.FieldRef != nil && from.FieldRef.FieldPath == "metadata.name":
		return r.Name, nil
	case from.ResourceFieldRef != nil && from.ResourceFieldRef.Resource == "limits.memory":
		divisor := uint64(max(1, from.ResourceFieldRef.Divisor.Value()))
		return strconv.FormatUint((r.MemoryLimit+divisor-1)/divisor, 10), nil
	case from.SecretKeyRef != nil:
		ref := from.SecretKeyRef
		data, err := c.secretData(ctx, ref.Name)
		if err == nil && data[ref.Key] == nil && !ptr.Deref(ref.Optional, false) {
			err = fmt.Errorf("secret %s has no key %s", ref.Name, ref.Key)
		}
		return string(data[ref.Key]), err
	}
	return "", fmt.Errorf("the variable %s has a source that this cluster cannot resolve", variable.Name)
}

func (c *Cluster) mount(ctx context.Context, pod *corev1.PodSpec, root string) error {
	secrets := map[string]string{}
	for _, volume := range pod.Volumes {
		secrets[volume.Name] = volume.Secret.SecretName
	}
	for _, mount := range pod.Containers[0].VolumeMounts {
		data, err := c.secretData(ctx, secrets[mount.Name])
		if err != nil {
			return err
		}
		dir := filepath.Join(root, mount.MountPath)
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
		for name, content := range data {
			if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *Cluster) secretData(ctx context.Context, name string) (map[string][]byte, error) {
	var secret corev1.Secret
	err := c.Client.Get(ctx, client.ObjectKey{Namespace: Namespace, Name: name}, &secret)
	return secret.Data, err
}
