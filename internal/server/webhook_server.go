package server

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"path/filepath"
	"time"

	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/certwatcher"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	ctrlwebhook "sigs.k8s.io/controller-runtime/pkg/webhook"

	"sluice.dev/sluice/internal/certs"
)

// A webhookServer is controller-runtime's server and its source of certificates.
type webhookServer struct {
	ctrlwebhook.Server
	mux         *http.ServeMux
	rotator     *certs.Rotator // nil with --cert-dir
	certificate func(*tls.ClientHelloInfo) (*tls.Certificate, error)
}

func newWebhookServer(o *Options, mgr manager.Manager) (*webhookServer, error) {
	host, port, err := o.webhookHostPort()
	if err != nil {
		return nil, err
	}
	checkClients, err := clientCheck(o)
	if err != nil {
		return nil, err
	}

	s := &webhookServer{mux: http.NewServeMux()}
	if o.certDir == "" {
		s.rotator = &certs.Rotator{
			Client:  mgr.GetClient(),
			Secret:  client.ObjectKey{Namespace: o.Namespace, Name: o.Name + "-ca"},
			DNSName: o.Name + "." + o.Namespace + ".svc",
			Clock:   o.Clock,
		}
		s.certificate = s.rotator.GetCertificate
	} else {
		watcher, err := certwatcher.New(filepath.Join(o.certDir, "tls.crt"), filepath.Join(o.certDir, "tls.key"))
		if err != nil {
			return nil, fmt.Errorf("--cert-dir: %w", err)
		}
		if err := mgr.Add(watcher); err != nil {
			return nil, err
		}
		s.certificate = watcher.GetCertificate
	}

	s.Server = ctrlwebhook.NewServer(ctrlwebhook.Options{
		Host: host, Port: port, WebhookMux: s.mux,
		TLSOpts: []func(*tls.Config){checkClients, func(config *tls.Config) {
			config.GetCertificate = s.certificate
			// The API server speaks HTTP/1.1 to a Service. Over HTTP/2, a large
			// review that queues would stall the others on its connection.
			config.NextProtos = []string{"http/1.1"}
		}},
	})
	return s, nil
}

func clientCheck(o *Options) (func(*tls.Config), error) {
	if o.clientCAFile == "" {
		return func(*tls.Config) {}, nil
	}
	authorities, err := cert.NewPool(o.clientCAFile)
	if err != nil {
		return nil, fmt.Errorf("--client-ca-file: %w", err)
	}
	return func(config *tls.Config) {
		config.ClientAuth, config.ClientCAs = tls.RequireAndVerifyClientCert, authorities
		config.VerifyConnection = func(state tls.ConnectionState) error {
			if name := state.PeerCertificates[0].Subject.CommonName; o.clientName != "" && name != o.clientName {
				return fmt.Errorf("the client's certificate is for %q, not %q", name, o.clientName)
			}
			return nil
		}
	}, nil
}

// handle serves every path with h. It does without Register, which would put
// the path in a metric. While this replica is unfit it closes each connection, so that
// the API server's next call goes to one of the Service's current endpoints.
func (s *webhookServer) handle(unfit func() bool, h http.Handler) {
	s.mux.HandleFunc("/", func(rw http.ResponseWriter, r *http.Request) {
		if unfit() {
			rw.Header().Set("Connection", "close")
		}
		h.ServeHTTP(rw, r)
	})
}

// certificateExpiry returns the zero time while there is no certificate.
func (s *webhookServer) certificateExpiry() time.Time {
	certificate, err := s.certificate(nil)
	if err != nil {
		return time.Time{}
	}
	return certificate.Leaf.NotAfter
}
