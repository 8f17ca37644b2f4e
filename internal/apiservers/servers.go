package apiservers

import (
	"cmp"
	"context"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// A pod may have no route to an API server's own address, as on some clouds.
	reachTimeout = 2 * time.Second

	// Each API server renews a Lease with this label every 10 s. That of a server
	// which is gone stays for an hour, so only a recent renewal counts.
	identityLabel  = "apiserver.kubernetes.io/identity=kube-apiserver"
	identityMaxAge = time.Minute
)

// A Server is a way to call one API server.
type Server struct {
	// Address is empty for the usual route, which can lead to any of them.
	Address string
	// Core is a client for the core group.
	Core rest.Interface
}

// A Roster is the API servers at one time. It is immutable.
type Roster struct {
	// Servers are the listed addresses that answer. If that is not all of them, the
	// usual route follows.
	Servers []Server
	// Total is the number of API servers, or zero if it is not known. Several can
	// stand behind one address.
	Total int
}

// Coverage says how many of the API servers a result is known to hold for.
type Coverage struct {
	Seen  int `json:"seen"`
	Total int `json:"total"`
}

// Complete reports whether every API server was seen.
func (c Coverage) Complete() bool { return c.Total > 0 && c.Seen >= c.Total }

// Coverage returns that of a result for which some of the Servers have answered.
func (r *Roster) Coverage(answered []Server) Coverage {
	seen := len(answered)
	if seen > 1 && answered[seen-1].Address == "" {
		seen-- // the usual route may have led to one of the others
	}
	return Coverage{Seen: seen, Total: r.Total}
}

// Roster returns the API servers. Only the first call can wait.
func (o *Observer) Roster(ctx context.Context) *Roster {
	if o.roster.Load() == nil {
		o.listServers(ctx)
	}
	return o.roster.Load()
}

func (o *Observer) listServers(ctx context.Context) {
	o.rosterMu.Lock()
	defer o.rosterMu.Unlock()
	slice, err := o.clients.DiscoveryV1().EndpointSlices(metav1.NamespaceDefault).Get(ctx, "kubernetes", metav1.GetOptions{})
	if client.IgnoreNotFound(err) != nil && o.roster.Load() != nil {
		return // the last list is better than none
	}

	addresses := addressesIn(slice)
	servers := make([]Server, len(addresses))
	var wg sync.WaitGroup
	for i, address := range addresses {
		wg.Go(func() { servers[i] = o.reach(ctx, address) })
	}
	wg.Wait()
	servers = slices.DeleteFunc(servers, func(s Server) bool { return s.Core == nil })
	if len(servers) < max(1, len(addresses)) {
		servers = append(servers, Server{Core: o.clients.CoreV1().RESTClient()})
	}
	o.roster.Store(&Roster{Servers: servers, Total: o.countServers(ctx, len(addresses))})
}

// countServers returns zero if it cannot tell.
func (o *Observer) countServers(ctx context.Context, addresses int) int {
	leases, err := o.clients.CoordinationV1().Leases(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{LabelSelector: identityLabel})
	if err != nil || len(leases.Items) == 0 {
		return 0
	}
	// The newest renewal stands for the present, so that no two clocks are compared.
	var newest time.Time
	for _, lease := range leases.Items {
		if renewed := lease.Spec.RenewTime; renewed != nil && renewed.After(newest) {
			newest = renewed.Time
		}
	}
	running := 0
	for _, lease := range leases.Items {
		if renewed := lease.Spec.RenewTime; renewed != nil && newest.Sub(renewed.Time) < identityMaxAge {
			running++
		}
	}
	return max(addresses, running)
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

// reach returns the zero Server if the address does not answer. client-go keeps one
// transport for each TLS configuration, so a new client reuses the connection.
func (o *Observer) reach(ctx context.Context, address string) Server {
	config := rest.CopyConfig(o.config)
	// An API server's certificate need not have its own address in it.
	config.ServerName = cmp.Or(config.ServerName, o.clients.CoreV1().RESTClient().Get().URL().Hostname())
	config.Host = "https://" + address
	core, err := corev1client.NewForConfig(config)
	if err != nil || core.RESTClient().Get().AbsPath("/version").Timeout(reachTimeout).MaxRetries(0).Do(ctx).Error() != nil {
		return Server{}
	}
	return Server{Address: address, Core: core.RESTClient()}
}
