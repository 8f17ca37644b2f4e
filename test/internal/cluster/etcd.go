package cluster

import (
	"context"
	"encoding/base64"
	"fmt"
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
	return c.askEtcd("v3/maintenance/alarm", fmt.Sprintf(`{"action":%q,"alarm":"NOSPACE","memberID":"1"}`, action))
}

// CompactEtcd drops every old revision.
func (c *Cluster) CompactEtcd(ctx context.Context) error {
	latest, err := c.Core.CoreV1().Namespaces().List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return err
	}
	return c.askEtcd("v3/kv/compaction", fmt.Sprintf(`{"revision":%q,"physical":true}`, latest.ResourceVersion))
}

// ShrinkEtcd drops every old revision, and defragments etcd's file.
func (c *Cluster) ShrinkEtcd(ctx context.Context) error {
	if err := c.CompactEtcd(ctx); err != nil {
		return err
	}
	return c.askEtcd("v3/maintenance/defragment", "{}")
}

// DeleteFromEtcd deletes every key that starts with a prefix.
func (c *Cluster) DeleteFromEtcd(prefix string) error {
	encode := base64.StdEncoding.EncodeToString
	return c.askEtcd("v3/kv/deleterange", fmt.Sprintf(`{"key":%q,"range_end":%q}`, encode([]byte(prefix)), encode([]byte(prefix+"\xff"))))
}

func (c *Cluster) askEtcd(path, body string) error {
	response, err := (&http.Client{Timeout: 30 * time.Second}).Post(c.env.ControlPlane.Etcd.URL.JoinPath(path).String(),
		"application/json", strings.NewReader(body))
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("etcd's %s: %s", path, response.Status)
	}
	return nil
}
