package main

import (
	"context"
	"errors"
	"net"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/registration"
	"sluice.dev/sluice/test/internal/cluster"
)

const creates = 3000

// benchUnmatched shows what a write costs that the registration's match condition keeps from Sluice.
func benchUnmatched(ctx context.Context, c *cluster.Cluster) error {
	if _, err := startDialledDirectly(ctx, c); err != nil {
		return err
	}
	writers, err := addWriters(ctx, c, "sluice", "unmatched", "none")
	if err != nil {
		return err
	}
	ban := &v1alpha1.ClusterRateLimitPolicy{ObjectMeta: metav1.ObjectMeta{Name: "ban"}, Spec: v1alpha1.PolicySpec{
		Period: "1m", Subjects: []v1alpha1.Subject{{Kind: v1alpha1.SubjectServiceAccount, Namespace: "sluice", Name: "writer"}},
		ResourceRules: []v1alpha1.ResourceRule{{Resources: []string{"*/*"}, Operations: []v1alpha1.Operation{v1alpha1.OperationAll}}},
	}}
	if err := errors.Join(apply(ctx, c, ban), spareAllBut(c, "sluice", "unmatched")); err != nil {
		return err
	}
	return errors.Join(refused(writers["sluice"].Create(ctx)),
		compare(ctx, "A create that no policy can match, under a ban on another account", "ms", creates,
			creating(ctx, "Sluice", writers["unmatched"]), creating(ctx, "no webhook", writers["none"])))
}

func creating(ctx context.Context, name string, writer *cluster.Writer) contender {
	return contender{name, func() (float64, error) {
		began := time.Now()
		err := writer.Create(ctx)
		return time.Since(began).Seconds() * 1e3, err
	}}
}

// benchRefusals shows whether a flood that is refused costs the API server less than one that is stored.
func benchRefusals(ctx context.Context, c *cluster.Cluster) error {
	replica, err := startDialledDirectly(ctx, c)
	if err != nil {
		return err
	}
	writers, err := addWriters(ctx, c, refusing, admitting, "none")
	if err != nil {
		return err
	}
	ban := generous(refusing, "ban")
	ban.Spec.Limit = 0
	apiServer, err := apiServerPID()
	if err := errors.Join(err, apply(ctx, c, generous(admitting, "creates")), apply(ctx, c, ban), spareAllBut(c, refusing, admitting)); err != nil {
		return err
	}
	const callers = 4
	return compare(ctx, "The API server's CPU for a create", "µs", 11,
		cpuPerCall("refused by Sluice", apiServer, callers, func() error { return refused(writers[refusing].Create(ctx)) }),
		countedBy(replica, cpuPerCall("admitted by Sluice, and stored", apiServer, callers, func() error { return writers[admitting].Create(ctx) }), admitting+"/creates"),
		cpuPerCall("stored with no webhook", apiServer, callers, func() error { return writers["none"].Create(ctx) }))
}

func refused(err error) error {
	if apierrors.IsTooManyRequests(err) {
		return nil
	}
	return errors.Join(errors.New("a write was not refused"), err)
}

// startDialledDirectly starts a replica that the API server reaches as it does the peer, with no relay between.
func startDialledDirectly(ctx context.Context, c *cluster.Cluster) (*cluster.Replica, error) {
	replicas, err := c.StartReplicas(ctx, 1)
	if err != nil {
		return nil, err
	}
	_, port, _ := net.SplitHostPort(replicas[0].Webhook)
	return replicas[0], c.Install("helm", "service.port="+port)
}

// addWriters makes namespaces, and returns a writer for each.
func addWriters(ctx context.Context, c *cluster.Cluster, namespaces ...string) (map[string]*cluster.Writer, error) {
	writers := map[string]*cluster.Writer{}
	for _, namespace := range namespaces {
		if err := addNamespace(ctx, c, namespace); err != nil {
			return nil, err
		}
		config, err := c.AddWriter(ctx, namespace, "writer")
		if err != nil {
			return nil, err
		}
		if writers[namespace], err = cluster.NewWriter(config, namespace); err != nil {
			return nil, err
		}
	}
	return writers, nil
}

// spareAllBut keeps the writes of all other namespaces from Sluice, and from its match conditions too.
func spareAllBut(c *cluster.Cluster, namespaces ...string) error {
	if _, err := c.Run("", "kubectl", append(append([]string{"label", "namespace"}, namespaces...), "webhook=sluice")...); err != nil {
		return err
	}
	var config admissionv1.ValidatingWebhookConfiguration
	if err := c.Client.Get(context.Background(), client.ObjectKey{Name: cluster.Release}, &config); err != nil {
		return err
	}
	for i := range config.Webhooks {
		if hook := &config.Webhooks[i]; hook.Name == registration.LimitWebhook || hook.Name == registration.ProtectedWebhook {
			hook.NamespaceSelector.MatchLabels = map[string]string{"webhook": "sluice"}
		}
	}
	return c.Client.Update(context.Background(), &config)
}

// awaitPeerCall waits until the API server calls the peer's webhook for a writer's creates.
func awaitPeerCall(ctx context.Context, c *cluster.Cluster, writer *cluster.Writer) error {
	calls := func() (float64, error) {
		scrape, err := c.Core.CoreV1().RESTClient().Get().AbsPath("/metrics").DoRaw(ctx)
		if err != nil {
			return 0, err
		}
		return cluster.SumOf(string(scrape), "apiserver_admission_webhook_request_total", peerWebhook)
	}
	before, err := calls()
	if err != nil {
		return err
	}
	return cluster.Await(ctx, func() error {
		if err := writer.Create(ctx); err != nil {
			return err
		}
		if after, err := calls(); err != nil || after > before {
			return err
		}
		return errors.New("the peer's webhook is not called for a create in " + writer.Namespace)
	})
}
