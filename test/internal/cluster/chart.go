package cluster

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// ApplyChart does what Install does, in a fraction of the time and with no Helm
// release. Helm renders the chart once for each set of values.
func (c *Cluster) ApplyChart(ctx context.Context, values ...string) error {
	objects, err := c.render(values)
	if err != nil {
		return err
	}
	if err := c.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: Namespace}}); client.IgnoreAlreadyExists(err) != nil {
		return err
	}
	for _, object := range objects {
		if object.GetKind() == "CustomResourceDefinition" {
			err = c.ensureCRD(ctx, object)
		} else {
			c.applied = append(c.applied, object)
			err = c.apply(ctx, object)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// DeleteChart deletes what ApplyChart has made, except the CRDs. It goes backwards,
// so the webhook configuration is gone before it could refuse a deletion.
func (c *Cluster) DeleteChart(ctx context.Context) error {
	for _, object := range slices.Backward(c.applied) {
		if err := c.Client.Delete(ctx, object.DeepCopy()); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	c.applied = nil
	return nil
}

func (c *Cluster) apply(ctx context.Context, object *unstructured.Unstructured) error {
	return c.Client.Apply(ctx, client.ApplyConfigurationFromUnstructured(object.DeepCopy()), client.FieldOwner("helm"), client.ForceOwnership)
}

// ensureCRD leaves a CRD alone if it exists, because applying one is slow.
func (c *Cluster) ensureCRD(ctx context.Context, crd *unstructured.Unstructured) error {
	existing := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: crd.GetAPIVersion(), Kind: crd.GetKind()}}
	if err := c.Client.Get(ctx, client.ObjectKeyFromObject(crd), existing); !apierrors.IsNotFound(err) {
		return err
	}
	if err := c.apply(ctx, crd); err != nil {
		return err
	}
	_, err := c.Run("", "kubectl", "wait", "crd/"+crd.GetName(), "--for=condition=Established")
	return err
}

func (c *Cluster) render(values []string) ([]*unstructured.Unstructured, error) {
	key := strings.Join(values, "\n")
	if objects, ok := c.renders[key]; ok {
		return objects, nil
	}
	manifest, err := c.Run("", "helm", append([]string{"template"}, c.ChartArgs(values...)...)...)
	if err != nil {
		return nil, err
	}
	var objects []*unstructured.Unstructured
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(manifest)); ; {
		var object *unstructured.Unstructured
		switch err := decoder.Decode(&object); {
		case errors.Is(err, io.EOF):
			c.renders[key] = objects
			return objects, nil
		case err != nil:
			return nil, err
		case object != nil: // A document may hold only comments.
			if err := adapt(object); err != nil {
				return nil, err
			}
			objects = append(objects, object)
		}
	}
}

// adapt fits a rendered object to a cluster that has no nodes.
func adapt(object *unstructured.Unstructured) error {
	set := func(value string, path ...string) error {
		return unstructured.SetNestedField(object.Object, value, path...)
	}
	switch object.GetKind() {
	case "CustomResourceDefinition": // They outlive DeleteChart, and Install must be able to take them over.
		return errors.Join(set(Release, "metadata", "annotations", "meta.helm.sh/release-name"),
			set(Namespace, "metadata", "annotations", "meta.helm.sh/release-namespace"))
	case "Service": // This is what RouteService does.
		return errors.Join(set("ExternalName", "spec", "type"), set("localhost", "spec", "externalName"))
	case "Deployment": // Nothing would run its pods.
		return unstructured.SetNestedField(object.Object, true, "spec", "paused")
	}
	return nil
}
