// Package ask puts questions to the running Sluice, through the API server.
package ask

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/cli"
	"sluice.dev/sluice/internal/live"
)

// ErrNoAnswer means that the question was not refused, and that no Sluice answered it.
var ErrNoAnswer = errors.New("cannot tell, because Sluice did not answer: it may be down, or its webhook may not be registered")

var errBusy = errors.New("other clients in this namespace ask Sluice too many questions: try again later")

// Usage returns the budgets that are in use in a namespace, or with "" in the whole cluster.
func Usage(ctx context.Context, cluster *cli.Cluster, namespace string) (*live.Usage, error) {
	return Ask(ctx, cluster, namespace, live.Question{})
}

// Ask returns every page of the answer to a question about a namespace, or with ""
// about the whole cluster. If the user may not ask it, the error is a Forbidden.
func Ask(ctx context.Context, cluster *cli.Cluster, namespace string, question live.Question) (*live.Usage, error) {
	config, err := cluster.ToRESTConfig()
	if err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.WarningHandlerWithContext, config.QPS = rest.NoWarnings{}, -1
	core, err := corev1client.NewForConfig(config)
	if err != nil {
		return nil, err
	}

	whileBusy := wait.Backoff{Steps: 25, Duration: 200 * time.Millisecond, Jitter: 1}
	var all *live.Usage
	for all == nil || question.After != "" {
		var page *live.Usage
		err := retry.OnError(whileBusy, func(err error) bool { return errors.Is(err, errBusy) }, func() (err error) {
			page, err = askPage(ctx, core.RESTClient(), namespace, &question)
			return err
		})
		if err != nil {
			return nil, err
		}
		if question.After, page.Next = page.Next, ""; all == nil {
			all = page
			continue
		}
		// Another replica may have answered this page.
		all.Budgets, all.Omitted, all.Caveat = append(all.Budgets, page.Budgets...), max(all.Omitted, page.Omitted), cmp.Or(all.Caveat, page.Caveat)
		if page.Since.After(all.Since) {
			all.Since = page.Since
		}
	}
	return all, nil
}

func askPage(ctx context.Context, api rest.Interface, namespace string, question *live.Question) (*live.Usage, error) {
	text, err := json.Marshal(question)
	if err != nil {
		return nil, err
	}
	metadata := metav1.ObjectMeta{
		GenerateName: "sluice-question-", Labels: map[string]string{live.Key: "true"}, Annotations: map[string]string{live.Key: string(text)},
	}
	request, right := api.Post().Namespace(namespace).Resource("configmaps"), "create ConfigMaps in namespace "+namespace
	var object runtime.Object = &corev1.ConfigMap{ObjectMeta: metadata}
	if namespace == "" {
		request, right = api.Post().AbsPath("/apis", v1alpha1.GroupName, "v1alpha1/ratelimitgrants"), "create RateLimitGrants"
		object = &v1alpha1.RateLimitGrant{
			TypeMeta: metav1.TypeMeta{APIVersion: v1alpha1.GroupName + "/v1alpha1", Kind: "RateLimitGrant"}, ObjectMeta: metadata,
			// It could have no effect even if it were stored.
			Spec: v1alpha1.GrantSpec{Policy: v1alpha1.PolicyReference{Name: "-"}, Reset: true},
		}
	}
	body, err := json.Marshal(object)
	if err != nil {
		return nil, err
	}
	result := request.Param("dryRun", metav1.DryRunAll).SetHeader("Content-Type", runtime.ContentTypeJSON).Body(body).Do(ctx)

	// The answer comes even if a quota or another webhook then refuses the dry run.
	for _, warning := range result.Warnings() {
		switch page, err := live.Unpack(warning.Text); {
		case err != nil:
			return nil, err
		case page != nil && page.Busy:
			return nil, errBusy
		case page != nil && page.Refusal != "":
			return nil, errors.New(page.Refusal)
		case page != nil:
			return page, nil
		}
	}
	switch err := result.Error(); {
	case apierrors.IsForbidden(err):
		return nil, fmt.Errorf("to ask Sluice for live figures, you must be allowed to %s, although nothing is stored: %w", right, err)
	case err != nil && !apierrors.IsInternalError(err) && (namespace != "" || !apierrors.IsNotFound(err)):
		return nil, err
	}
	return nil, ErrNoAnswer
}
