// Package testcert is a private CA for specs.
// A CA belongs to the spec that made it, and has no lock.
package testcert

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/util/keyutil"
)

// A Pair is a certificate and its key, in PEM.
type Pair struct {
	Cert, Key []byte

	parsed *x509.Certificate
	signer *ecdsa.PrivateKey
}

// NewCA returns a new authority.
func NewCA() *Pair {
	GinkgoHelper()
	return sign(&x509.Certificate{
		Subject: pkix.Name{CommonName: "test-ca"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}, nil)
}

// Issue returns a server's or client's certificate for a name and for 127.0.0.1.
func (p *Pair) Issue(name string) *Pair {
	GinkgoHelper()
	return sign(&x509.Certificate{
		Subject: pkix.Name{CommonName: name}, DNSNames: []string{name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}, p)
}

// Write saves the pair in dir as tls.crt and tls.key.
func (p *Pair) Write(dir string) (certFile, keyFile string) {
	GinkgoHelper()
	certFile, keyFile = filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key")
	Expect(os.WriteFile(certFile, p.Cert, 0o600)).To(Succeed())
	Expect(os.WriteFile(keyFile, p.Key, 0o600)).To(Succeed())
	return certFile, keyFile
}

// Pool returns a pool that trusts the certificate.
func (p *Pair) Pool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(p.parsed)
	return pool
}

func sign(template *x509.Certificate, issuer *Pair) *Pair {
	GinkgoHelper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Expect(err).NotTo(HaveOccurred())
	if issuer == nil {
		issuer = &Pair{parsed: template, signer: key}
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.parsed, key.Public(), issuer.signer)
	Expect(err).NotTo(HaveOccurred())

	p := &Pair{Cert: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), signer: key}
	p.parsed, err = x509.ParseCertificate(der)
	Expect(err).NotTo(HaveOccurred())
	p.Key, err = keyutil.MarshalPrivateKeyToPEM(key)
	Expect(err).NotTo(HaveOccurred())
	return p
}
