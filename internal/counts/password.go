package counts

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const passwordKey = "password"

// A PasswordSecret keeps the password of the release's own Valkey in a Secret that
// the chart renders empty. A password that the chart made would change with each
// render. Valkey's pod waits for the key.
type PasswordSecret struct {
	Client client.Client
	Key    client.ObjectKey
	known  string
}

// LookUp makes a password if the Secret has none. Of replicas that race, one wins.
func (s *PasswordSecret) LookUp() (string, error) {
	ctx := context.Background() // the client has a timeout
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		var secret corev1.Secret
		if err := s.Client.Get(ctx, s.Key, &secret); err != nil {
			return err
		}
		if len(secret.Data[passwordKey]) == 0 {
			// If the Secret was emptied, Valkey may still run with the password that it had.
			secret.Data = map[string][]byte{passwordKey: []byte(cmp.Or(s.known, rand.Text()))}
			if err := s.Client.Update(ctx, &secret); err != nil {
				return err
			}
		}
		s.known = string(secret.Data[passwordKey])
		return nil
	})
	if s.known == "" {
		return "", fmt.Errorf("keeping the store's password in Secret %s: %w", s.Key, err)
	}
	return s.known, nil
}
