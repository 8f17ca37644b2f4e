package cluster

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// SetEtcdFull raises or clears the alarm that etcd raises at its quota. While
// the alarm stands, etcd refuses every write that stores something.
func (c *Cluster) SetEtcdFull(full bool) error {
	action := "DEACTIVATE"
	if full {
		action = "ACTIVATE"
	}
	return c.tellEtcd("v3/maintenance/alarm", fmt.Sprintf(`{"action":%q,"alarm":"NOSPACE","memberID":"1"}`, action))
}

// CompactEtcd drops every old revision.
func (c *Cluster) CompactEtcd(ctx context.Context) error {
	latest, err := c.Core.CoreV1().Namespaces().List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return err
	}
	return c.tellEtcd("v3/kv/compaction", fmt.Sprintf(`{"revision":%q,"physical":true}`, latest.ResourceVersion))
}

// ShrinkEtcd drops every old revision, and defragments etcd's file.
func (c *Cluster) ShrinkEtcd(ctx context.Context) error {
	if err := c.CompactEtcd(ctx); err != nil {
		return err
	}
	return c.tellEtcd("v3/maintenance/defragment", "{}")
}

// DeleteFromEtcd deletes every key that starts with a prefix. It gives each key a revision of its own, as
// the API server does. If a compaction broke the API server's watch in the middle of a revision, that
// would resume at the next one, and its cache would keep the other objects for ever.
func (c *Cluster) DeleteFromEtcd(prefix string) error {
	encode := base64.StdEncoding.EncodeToString
	answer, err := c.askEtcd("v3/kv/range", fmt.Sprintf(`{"key":%q,"range_end":%q,"keys_only":true}`, encode([]byte(prefix)), encode([]byte(prefix+"\xff"))))
	if err != nil {
		return err
	}
	var found struct{ Kvs []struct{ Key string } }
	if err := json.Unmarshal(answer, &found); err != nil {
		return err
	}
	for _, kv := range found.Kvs {
		if err := c.tellEtcd("v3/kv/deleterange", fmt.Sprintf(`{"key":%q}`, kv.Key)); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) tellEtcd(path, body string) error {
	_, err := c.askEtcd(path, body)
	return err
}

func (c *Cluster) askEtcd(path, body string) ([]byte, error) {
	response, err := (&http.Client{Timeout: 30 * time.Second}).Post(c.env.ControlPlane.Etcd.URL.JoinPath(path).String(),
		"application/json", strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("etcd's %s: %s", path, response.Status)
	}
	return io.ReadAll(response.Body)
}
