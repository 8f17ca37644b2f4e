// Package certs keeps the CA that all replicas share, and this replica's
// serving certificate.
//
// A new CA replaces the old in three steps, so that no call fails: it joins the
// caBundle, replicas serve with it once the API servers have had time to trust
// it, and then the old one leaves the bundle.
//
// Only the registrar's goroutine changes a Rotator. TLS handshakes read the serving
// certificate atomically, so there is no lock.
package certs

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/util/cert"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// The keys of the Secret.
const (
	certKey = "ca.crt"
	keyKey  = "ca.key"
)

const (
	// settling is how long a CA is in the bundle before a replica switches to it.
	settling = 5 * time.Second

	// overlap is how long the bundle keeps the CAs before the current one.
	overlap = 10 * time.Minute
)

// A Rotator looks after the CA's Secret and the serving certificate. One
// goroutine calls Bundle and Published; any may call GetCertificate.
type Rotator struct {
	Client  client.Client
	Secret  client.ObjectKey
	DNSName string
	Clock   clock.PassiveClock

	current        *authority
	issuer         *authority // of the serving certificate
	publishedSince time.Time  // when current was first seen in the registration
	serving        atomic.Pointer[tls.Certificate]
}

// GetCertificate is for a tls.Config.
func (r *Rotator) GetCertificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	if serving := r.serving.Load(); serving != nil {
		return serving, nil
	}
	return nil, errors.New("no serving certificate yet")
}

// Bundle makes sure that there is a sound CA and a serving certificate. Given
// the caBundle that the registration has, it returns the one that it should.
func (r *Rotator) Bundle(ctx context.Context, published []byte) ([]byte, error) {
	ca, err := r.load(ctx)
	if err != nil {
		return nil, fmt.Errorf("keeping the CA in Secret %s: %w", r.Secret, err)
	}
	if r.current == nil || !r.current.Leaf.Equal(ca.Leaf) {
		r.current, r.publishedSince = ca, time.Time{}
	}
	if r.issuer == nil {
		if err := r.serve(); err != nil {
			return nil, err
		}
	}

	bundle := encode(r.current.Leaf.Raw)
	if r.current.age(r.Clock.Now()) < overlap || r.issuer != r.current {
		older, _ := cert.ParseCertsPEM(published) // a damaged bundle has nothing to keep
		for _, c := range older {
			if !c.Equal(r.current.Leaf) {
				bundle = append(bundle, encode(c.Raw)...)
			}
		}
	}
	return bundle, nil
}

// Published tells the rotator what the registration now has as its caBundle.
func (r *Rotator) Published(bundle []byte) error {
	trusts := func(a *authority) bool { return bytes.Contains(bundle, encode(a.Leaf.Raw)) }
	if r.issuer == r.current || !trusts(r.current) {
		return nil
	}
	if r.publishedSince.IsZero() {
		r.publishedSince = r.Clock.Now()
	}
	if trusts(r.issuer) && r.Clock.Since(r.publishedSince) < settling {
		return nil
	}
	return r.serve()
}

func (r *Rotator) serve() error {
	serving, err := r.current.issue(r.DNSName)
	if err != nil {
		return fmt.Errorf("signing the serving certificate: %w", err)
	}
	r.issuer = r.current
	r.serving.Store(serving)
	return nil
}

// load returns the CA in the Secret, which it replaces if need be. Of replicas
// that race to do so, one wins and the others get a conflict.
func (r *Rotator) load(ctx context.Context) (*authority, error) {
	var secret corev1.Secret
	err := r.Client.Get(ctx, r.Secret, &secret)
	if apierrors.IsNotFound(err) {
		// Unlike a create, an apply can be allowed for one name only.
		empty := corev1apply.Secret(r.Secret.Name, r.Secret.Namespace)
		if err = r.Client.Apply(ctx, empty, client.FieldOwner("sluice")); err == nil {
			err = r.Client.Get(ctx, r.Secret, &secret)
		}
	}
	if err != nil {
		return nil, err
	}

	ca, unsound := parseAuthority(secret.Data[certKey], secret.Data[keyKey], r.Clock.Now())
	because := "the CA is due for renewal"
	switch {
	case len(secret.Data[certKey]) == 0:
		because = "the Secret has none yet"
	case unsound != nil:
		because = unsound.Error()
	case ca.Leaf.NotAfter.Sub(r.Clock.Now()) >= renewBefore:
		return ca, nil
	}

	certPEM, keyPEM, err := newAuthorityPEM(r.Clock.Now())
	if err != nil {
		return nil, err
	}
	if secret.Data == nil {
		secret.Data = map[string][]byte{}
	}
	secret.Data[certKey], secret.Data[keyKey] = certPEM, keyPEM
	if err := r.Client.Update(ctx, &secret); err != nil && ca != nil {
		// With etcd at its quota, a replica that starts must still be able to serve.
		log.FromContext(ctx).Error(err, "Cannot renew the CA, so keeping the old one", "secret", r.Secret.String())
		return ca, nil
	} else if err != nil {
		return nil, err
	}
	log.FromContext(ctx).Info("Made a new CA", "secret", r.Secret.String(), "because", because)
	return parseAuthority(certPEM, keyPEM, r.Clock.Now())
}
