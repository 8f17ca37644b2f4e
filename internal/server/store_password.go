package server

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

// A passwordKeeper keeps the password of the release's own Valkey in a Secret that
// the chart renders empty. A password that the chart made would change with each
// render. Valkey's pod waits for the key.
type passwordKeeper struct {
	client client.Client
	secret client.ObjectKey
	known  string
}

// lookUp makes a password if the Secret has none. Of replicas that race, one wins.
func (k *passwordKeeper) lookUp() (string, error) {
	ctx := context.Background() // the client has a timeout
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		var secret corev1.Secret
		if err := k.client.Get(ctx, k.secret, &secret); err != nil {
			return err
		}
		if len(secret.Data[passwordKey]) == 0 {
			// If the Secret was emptied, Valkey may still run with the password that it had.
			secret.Data = map[string][]byte{passwordKey: []byte(cmp.Or(k.known, rand.Text()))}
			if err := k.client.Update(ctx, &secret); err != nil {
				return err
			}
		}
		k.known = string(secret.Data[passwordKey])
		return nil
	})
	if k.known == "" {
		return "", fmt.Errorf("keeping the store's password in Secret %s: %w", k.secret, err)
	}
	return k.known, nil
}
