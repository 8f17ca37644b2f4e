// Package apiservers talks to each of the cluster's API servers by itself. Each
// loads the registration and dials the webhook on its own, so one can fail alone.
package apiservers

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sluice.dev/sluice/internal/server/faults"
)

const (
	refreshInterval = 10 * time.Second
	// A pod may have no route to an API server's own address, as on some clouds.
	reachTimeout = 2 * time.Second
)

// A Server is a way to call one API server.
type Server struct {
	// Address is empty for the usual route, which can lead to any of them.
	Address string
	// Core is a client for the core group.
	Core rest.Interface
}

// A Roster is the API servers at one time.
type Roster struct {
	// Servers are those that answer at their own address. If that is not all of
	// them, the usual route follows.
	Servers []Server
	// Listed is the number of API servers, or zero if it is not known.
	Listed int
}

// Caveat words which API servers were left out, if the given ones have answered.
func (r *Roster) Caveat(answered []Server) string {
	direct := 0
	for _, s := range answered {
		if s.Address != "" {
			direct++
		}
	}
	switch checked := max(direct, min(1, len(answered))); {
	case r.Listed == 0:
		return "one API server, and has no list of the others"
	case checked < r.Listed:
		return fmt.Sprintf("%d of %d API servers", checked, r.Listed)
	}
	return ""
}

// A Pool keeps the roster up to date. It is safe for concurrent use.
type Pool struct {
	reader client.Reader
	lacks  *faults.Lacks
	usual  Server
	config *rest.Config
	http   *http.Client

	roster atomic.Pointer[Roster]
	filled chan struct{}
}

// NewPool returns a pool that has yet to Start.
func NewPool(config *rest.Config, reader client.Reader, lacks *faults.Lacks) (*Pool, error) {
	config = rest.CopyConfig(config)
	config.WarningHandlerWithContext = rest.NoWarnings{} // a probe's answer is a warning
	usual, err := corev1client.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	// An API server's certificate need not have its own address in it.
	config.ServerName = cmp.Or(config.ServerName, usual.RESTClient().Get().URL().Hostname())
	direct, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	p := &Pool{reader: reader, lacks: lacks, usual: Server{Core: usual.RESTClient()}, config: config, http: direct, filled: make(chan struct{})}
	p.roster.Store(&Roster{Servers: []Server{p.usual}})
	return p, nil
}

// Start refreshes the roster until ctx ends.
func (p *Pool) Start(ctx context.Context) error {
	filled := sync.OnceFunc(func() { close(p.filled) })
	wait.UntilWithContext(ctx, func(ctx context.Context) { p.refresh(ctx); filled() }, refreshInterval)
	return nil
}

// Roster waits for the first refresh, or for ctx to end.
func (p *Pool) Roster(ctx context.Context) *Roster {
	select {
	case <-p.filled:
	case <-ctx.Done():
	}
	return p.roster.Load()
}

func (p *Pool) refresh(ctx context.Context) {
	var slice discoveryv1.EndpointSlice
	switch err := p.reader.Get(ctx, client.ObjectKey{Namespace: metav1.NamespaceDefault, Name: "kubernetes"}, &slice); {
	case apierrors.IsForbidden(err):
		p.lacks.Lack(faults.FeatureEveryServer, "Sluice may not read the EndpointSlice default/kubernetes, so it checks only one API server. "+faults.Remedy)
	case client.IgnoreNotFound(err) != nil:
		return
	default:
		p.lacks.Have(faults.FeatureEveryServer)
	}

	addresses := addressesIn(&slice)
	servers := make([]Server, len(addresses))
	var wg sync.WaitGroup
	for i, address := range addresses {
		wg.Go(func() { servers[i] = p.reach(ctx, address) })
	}
	wg.Wait()
	servers = slices.DeleteFunc(servers, func(s Server) bool { return s.Core == nil })
	if len(servers) < max(1, len(addresses)) {
		servers = append(servers, p.usual)
	}
	p.roster.Store(&Roster{Servers: servers, Listed: len(addresses)})
}

func addressesIn(slice *discoveryv1.EndpointSlice) (addresses []string) {
	for _, endpoint := range slice.Endpoints {
		if len(endpoint.Addresses) > 0 && len(slice.Ports) > 0 && ptr.Deref(endpoint.Conditions.Ready, true) {
			addresses = append(addresses, net.JoinHostPort(endpoint.Addresses[0], strconv.Itoa(int(ptr.Deref(slice.Ports[0].Port, 0)))))
		}
	}
	slices.Sort(addresses)
	return addresses
}

// reach returns the zero Server if the address does not answer.
func (p *Pool) reach(ctx context.Context, address string) Server {
	config := rest.CopyConfig(p.config)
	config.Host = "https://" + address
	core, err := corev1client.NewForConfigAndClient(config, p.http)
	if err != nil || core.RESTClient().Get().AbsPath("/version").Timeout(reachTimeout).MaxRetries(0).Do(ctx).Error() != nil {
		return Server{}
	}
	return Server{Address: address, Core: core.RESTClient()}
}
