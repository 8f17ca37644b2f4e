package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"sync"

	"github.com/go-logr/logr"
	xrate "golang.org/x/time/rate"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"sluice.dev/sluice/internal/testkit/testproc"
	"sluice.dev/sluice/test/internal/cluster"
)

// The peers' webhooks are this program again, in a process of its own.
const (
	peerCommand = "serve-peer"
	peerName    = "peer.default.svc"
	peerWebhook = "peer.example.com"

	floorPath     = "/floor"
	admissionPath = "/admission"
	capturePath   = "/capture"
)

func servePeer(ctx context.Context, args []string) error {
	log.SetLogger(logr.Discard())
	dir := args[0]
	port, err := strconv.Atoi(args[1])
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	server := webhook.NewServer(webhook.Options{Host: "127.0.0.1", Port: port, CertDir: dir, WebhookMux: mux})

	var limiters sync.Map
	server.Register(admissionPath, &admission.Webhook{Handler: admission.HandlerFunc(func(_ context.Context, r admission.Request) admission.Response {
		l, ok := limiters.Load(r.UserInfo.Username)
		if !ok {
			l, _ = limiters.LoadOrStore(r.UserInfo.Username, xrate.NewLimiter(1e6, 1e6))
		}
		return admission.ValidationResponse(l.(*xrate.Limiter).Allow(), "")
	})})
	mux.HandleFunc(floorPath, func(rw http.ResponseWriter, r *http.Request) { floor(rw, r.Body) })
	mux.HandleFunc(capturePath, func(rw http.ResponseWriter, r *http.Request) {
		if body, err := io.ReadAll(r.Body); err == nil && os.WriteFile(filepath.Join(dir, "review"), body, 0o600) == nil {
			floor(rw, bytes.NewReader(body))
		}
	})
	return server.Start(ctx)
}

// floor drains the body. It must echo the UID, which the API server puts first.
func floor(rw http.ResponseWriter, body io.Reader) {
	var head [128]byte
	n, _ := io.ReadFull(body, head[:])
	_, _ = io.Copy(io.Discard, body)
	_, rest, _ := bytes.Cut(head[:n], []byte(`"uid":"`))
	uid, _, _ := bytes.Cut(rest, []byte(`"`))
	rw.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(rw, `{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","response":{"uid":"%s","allowed":true}}`, uid)
}

type peer struct {
	*testproc.Process
	cluster *cluster.Cluster
	dir     string
	port    int
	ca      []byte
}

func startPeer(ctx context.Context, c *cluster.Cluster) (p *peer, err error) {
	p = &peer{cluster: c, dir: filepath.Join(c.Dir, "peer"), port: testproc.FreePort()}
	var key []byte
	if p.ca, key, err = cert.GenerateSelfSignedCertKey(peerName, nil, nil); err != nil {
		return nil, err
	}
	self, err := os.Executable()
	if err := errors.Join(err, cert.WriteCert(filepath.Join(p.dir, "tls.crt"), p.ca), os.WriteFile(filepath.Join(p.dir, "tls.key"), key, 0o600)); err != nil {
		return nil, err
	}
	if p.Process, err = c.Spawn(nil, self, peerCommand, p.dir, strconv.Itoa(p.port)); err != nil {
		return nil, err
	}
	if err := c.Client.Create(ctx, &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "peer"},
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: "localhost"},
	}); err != nil {
		return nil, err
	}
	return p, cluster.Await(ctx, func() error {
		_, err := p.caller(floorPath).Post(nil)
		return err
	})
}

func (p *peer) caller(path string) *cluster.Caller {
	roots, _ := cert.NewPoolFromBytes(p.ca) // made here, so it parses
	return cluster.CallerFor(testproc.Address(p.port), path, &tls.Config{ServerName: peerName, RootCAs: roots})
}

// registration has the API server send each create of a resource in a namespace to a path.
func (p *peer) registration(path, namespace, resource string, conditions ...admissionv1.MatchCondition) client.Object {
	return &admissionv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "peer-"},
		Webhooks: []admissionv1.ValidatingWebhook{{
			Name: peerWebhook, AdmissionReviewVersions: []string{"v1"}, SideEffects: new(admissionv1.SideEffectClassNone),
			ClientConfig: admissionv1.WebhookClientConfig{
				CABundle: p.ca, Service: &admissionv1.ServiceReference{Namespace: "default", Name: "peer", Port: new(int32(p.port)), Path: &path},
			},
			NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: namespace}},
			MatchConditions:   conditions,
			Rules: []admissionv1.RuleWithOperations{{
				Operations: []admissionv1.OperationType{admissionv1.Create},
				Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{resource}},
			}},
		}},
	}
}

// capture returns the review that the API server sends for an object's creation.
func (p *peer) capture(ctx context.Context, resource string, object client.Object) (review []byte, err error) {
	file, registration := filepath.Join(p.dir, "review"), p.registration(capturePath, object.GetNamespace(), resource)
	if err := p.cluster.Client.Create(ctx, registration); err != nil {
		return nil, err
	}
	err = cluster.Await(ctx, func() error {
		if err := p.cluster.Client.Create(ctx, object.DeepCopyObject().(client.Object)); err != nil {
			return err
		}
		review, err = os.ReadFile(file)
		return err
	})
	return review, errors.Join(err, p.cluster.Client.Delete(ctx, registration), os.Remove(file))
}
