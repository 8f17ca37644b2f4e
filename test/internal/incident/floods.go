package incident

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The floods of new objects.
var (
	Creates             = Incident{"A script creates ConfigMaps", "creates", createConfigMaps}
	PodChurn            = Incident{"An operator replaces its pod", "pod-churn", replacePods}
	NodeEvents          = Incident{"A node sends Events", "events", sendEvents}
	CertificateRequests = Incident{"A node asks for certificates", "certificate-requests", requestCertificates}
)

func createConfigMaps(_ context.Context, s *scene) (attempt, error) {
	return func(ctx context.Context, number int) error {
		return s.runaway.create(ctx, s.core("configmaps"), `{"metadata":{"name":%q}}`, s.name(number))
	}, nil
}

const ownedPod = `{"metadata":{"name":%q,"ownerReferences":[{"apiVersion":"v1","kind":"ConfigMap","name":%q,"uid":%q,"controller":true}]},
	"spec":{"containers":[{"name":"main","image":"example.invalid/main"}]}}`

func replacePods(ctx context.Context, s *scene) (attempt, error) {
	owner := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: "owner"}}
	return func(ctx context.Context, number int) error {
		if err := s.runaway.create(ctx, s.core("pods"), ownedPod, s.name(number), owner.Name, owner.UID); err != nil {
			return err
		}
		return s.runaway.delete(ctx, s.core("pods/"+s.name(number)))
	}, s.cluster.Client.Create(ctx, owner)
}

func sendEvents(_ context.Context, s *scene) (attempt, error) {
	const event = `{"metadata":{"name":%q},"involvedObject":{"kind":"Pod","namespace":%q,"name":"web"},"reason":"BackOff","type":"Warning"}`
	return func(ctx context.Context, number int) error {
		return s.as("system:node:"+s.namespace, "system:nodes").create(ctx, s.core("events"), event, s.name(number), s.namespace)
	}, nil
}

func requestCertificates(_ context.Context, s *scene) (attempt, error) {
	node := "system:node:" + s.namespace
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	der, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{Subject: pkix.Name{CommonName: node}}, key)
	if err != nil {
		return nil, err
	}
	request := base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der}))
	const object = `{"metadata":{"name":%q,"labels":{%q:""}},"spec":{"request":%q,"signerName":"example.com/nodes","usages":["server auth"]}}`
	return func(ctx context.Context, number int) error {
		return s.as(node, "system:nodes").create(ctx, "/apis/certificates.k8s.io/v1/certificatesigningrequests", object, s.name(number), Label, request)
	}, nil
}
