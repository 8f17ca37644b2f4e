// Package cluster runs a Kubernetes control plane without nodes, on loopback,
// and Sluice in it as the chart would: with the chart's objects, the Deployment's
// arguments and its service account's token.
//
// A Cluster has no lock, so one goroutine installs Sluice and starts its replicas.
// Its clients and its Service are safe for concurrent use.
package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-logr/logr"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/testkit/testproc"
)

// A Cluster is a running control plane.
type Cluster struct {
	// Root is the repository, and Dir a scratch directory that Stop removes.
	Root, Dir string

	// Config, Client, Core and Kubeconfig are an administrator's.
	Config     *rest.Config
	Client     client.Client
	Core       kubernetes.Interface
	Kubeconfig string

	// Version is the repository's chart, and the binary built from the repository.
	Version

	// AuditLog is the API server's log of every write, at level Metadata.
	AuditLog string

	// Service stands in for the chart's Service.
	Service *Service

	// Launch starts each replica. At first it runs Binary.
	Launch Launcher

	replicas []*Replica
	renders  map[string][]*unstructured.Unstructured // by their values
	applied  []*unstructured.Unstructured

	env      *envtest.Environment
	children []*testproc.Process
	// controllers is nil if kube-controller-manager is not on the PATH.
	controllers *testproc.Process
}

// Start builds Sluice and starts a cluster. kube-controller-manager runs too if
// it is on the PATH. The arguments are extra flags for kube-apiserver, and
// for etcd in the form name=value.
func Start(apiServerFlags map[string]string, etcdFlags ...string) (_ *Cluster, err error) {
	log.SetLogger(logr.Discard())
	c := &Cluster{renders: map[string][]*unstructured.Unstructured{}}
	if c.Dir, err = os.MkdirTemp("", "sluice-cluster-"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, c.Stop())
		}
	}()

	root, err := c.Run("", "go", "list", "-m", "-f", "{{.Dir}}", "sluice.dev/sluice")
	if err != nil {
		return nil, err
	}
	c.Root = strings.TrimSpace(root)
	// Go leaves a binary alone that is up to date, so clusters share the one of make build.
	if c.Version, err = c.build(c.Root, filepath.Join(c.Root, "bin")); err != nil {
		return nil, err
	}
	c.Launch = c.Exec(c.Binary)
	if c.Service, err = newService(); err != nil {
		return nil, err
	}
	if err := c.startAPIServer(apiServerFlags, etcdFlags); err != nil {
		return nil, err
	}
	if err := c.ListAPIServers(context.Background(), FirstAPIServer); err != nil {
		return nil, err
	}
	if err := c.startControllerManager(); err != nil {
		return nil, err
	}
	return c, nil
}

const auditPolicy = `
apiVersion: audit.k8s.io/v1
kind: Policy
rules: [{level: Metadata, verbs: [create, update, patch, delete, deletecollection]}]
`

func (c *Cluster) startAPIServer(flags map[string]string, etcdFlags []string) error {
	etcd, noEtcd := exec.LookPath("etcd")
	apiServer, noAPIServer := exec.LookPath("kube-apiserver")
	if err := errors.Join(noEtcd, noAPIServer); err != nil {
		return fmt.Errorf("%w (make installs the tools and sets the PATH)", err)
	}
	env := &envtest.Environment{
		ControlPlane:             envtest.ControlPlane{Etcd: &envtest.Etcd{Path: etcd}, APIServer: &envtest.APIServer{Path: apiServer}},
		ControlPlaneStartTimeout: 2 * time.Minute,
		ControlPlaneStopTimeout:  time.Minute,
		UseExistingCluster:       new(false),
	}
	for _, flag := range etcdFlags {
		name, value, _ := strings.Cut(flag, "=")
		env.ControlPlane.Etcd.Configure().Set(name, value)
	}
	arguments := env.ControlPlane.APIServer.Configure()
	arguments.Set("advertise-address", "127.0.0.1").Set("endpoint-reconciler-type", "none").Set("shutdown-send-retry-after", "true")
	c.AuditLog = filepath.Join(c.Dir, "audit.log")
	if err := os.WriteFile(c.AuditLog+".yaml", []byte(auditPolicy), 0o600); err != nil {
		return err
	}
	arguments.Set("audit-log-path", c.AuditLog).Set("audit-policy-file", c.AuditLog+".yaml")
	for name, value := range flags {
		arguments.Set(name, value)
	}

	var err error
	if c.Config, err = env.Start(); err != nil {
		return err
	}
	c.env, c.Config.QPS = env, -1
	scheme := runtime.NewScheme()
	if err := errors.Join(clientscheme.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)); err != nil {
		return err
	}
	if c.Client, err = client.New(c.Config, client.Options{Scheme: scheme}); err != nil {
		return err
	}
	if c.Core, err = kubernetes.NewForConfig(c.Config); err != nil {
		return err
	}
	c.Kubeconfig, err = c.WriteKubeconfig(c.Config)
	return err
}

func (c *Cluster) startControllerManager() error {
	if _, err := exec.LookPath("kube-controller-manager"); errors.Is(err, exec.ErrNotFound) {
		return nil
	}
	user, err := c.env.AddUser(envtest.User{Name: "system:kube-controller-manager"}, nil)
	if err != nil {
		return err
	}
	kubeconfig, err := c.WriteKubeconfig(user.Config())
	if err != nil {
		return err
	}
	c.controllers, err = c.Spawn(nil, "kube-controller-manager", "--kubeconfig="+kubeconfig,
		"--use-service-account-credentials", "--leader-elect=false", "--secure-port=0")
	return err
}

// StopControllers ends kube-controller-manager.
func (c *Cluster) StopControllers() {
	if c.controllers != nil {
		c.controllers.Kill()
	}
}

// Stop ends every process of the cluster and removes its files.
func (c *Cluster) Stop() (err error) {
	for _, child := range c.children {
		child.Kill()
	}
	if c.Service != nil {
		c.Service.Close()
	}
	if c.env != nil {
		err = c.env.Stop()
	}
	return errors.Join(err, os.RemoveAll(c.Dir))
}

// Spawn starts a program that Stop will end.
func (c *Cluster) Spawn(env []string, program string, args ...string) (*testproc.Process, error) {
	process, err := testproc.Start(c.Dir, env, program, args...)
	if err == nil {
		c.children = append(c.children, process)
	}
	return process, err
}

// Run runs a program in the repository as the administrator, and returns its
// standard output. An error holds its standard error.
func (c *Cluster) Run(stdin, program string, args ...string) (string, error) {
	var stderr bytes.Buffer
	command := exec.Command(program, args...)
	command.Dir, command.Stdin, command.Stderr = c.Root, strings.NewReader(stdin), &stderr
	command.Env = append(os.Environ(), "KUBECONFIG="+c.Kubeconfig, "KUBECACHEDIR="+filepath.Join(c.Dir, "cache"))
	stdout, err := command.Output()
	if err != nil {
		err = fmt.Errorf("%s %s: %w: %s", program, strings.Join(args, " "), err, &stderr)
	}
	return string(stdout), err
}

// ServiceAccount returns a configuration with a token of a service account.
func (c *Cluster) ServiceAccount(ctx context.Context, namespace, name string) (*rest.Config, error) {
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(7 * 24 * 3600))}}
	if err := c.Client.SubResource("token").Create(ctx, account, request); err != nil {
		return nil, err
	}
	config := rest.AnonymousClientConfig(c.Config)
	config.BearerToken = request.Status.Token
	return config, nil
}

// WriteKubeconfig returns the path of a new kubeconfig.
func (c *Cluster) WriteKubeconfig(config *rest.Config) (string, error) {
	dir, err := os.MkdirTemp(c.Dir, "user-")
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, "kubeconfig")
	return path, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{"local": {Server: config.Host, CertificateAuthorityData: config.CAData}},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{"local": {
			Token: config.BearerToken, ClientCertificateData: config.CertData, ClientKeyData: config.KeyData,
		}},
		Contexts:       map[string]*clientcmdapi.Context{"local": {Cluster: "local", AuthInfo: "local"}},
		CurrentContext: "local",
	}, path)
}

// Await polls a check until it passes. After a minute it returns its last error.
func Await(ctx context.Context, check func() error) (err error) {
	stopped := wait.PollUntilContextTimeout(ctx, 25*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		err = check()
		return err == nil, nil
	})
	return errors.Join(stopped, err)
}
