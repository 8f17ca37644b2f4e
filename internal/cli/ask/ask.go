// Package ask puts questions to the running Sluice, through the API server.
package ask

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"

	"sluice.dev/sluice/internal/cli"
	"sluice.dev/sluice/internal/live"
)

// ErrNoAnswer means that the question was not refused, and that no Sluice answered it.
var ErrNoAnswer = errors.New("cannot tell, because Sluice did not answer: it may be down, or its webhook may not be registered")

var errBusy = errors.New("other clients in this namespace ask Sluice too many questions: try again later")

// Within is Ask, also for a viewer who may see every namespace and write to none.
func Within(ctx context.Context, cluster *cli.Cluster, namespace string, question live.Question) (*live.Usage, error) {
	answer, err := Ask(ctx, cluster, namespace, question)
	if namespace == "" || !apierrors.IsForbidden(err) {
		return answer, err
	}
	question.Namespace = namespace
	answer, failure := Ask(ctx, cluster, "", question)
	if apierrors.IsForbidden(failure) {
		return nil, err
	}
	return answer, failure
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

	via := configMapIn(namespace)
	if namespace == "" {
		via = grant()
	}
	all, err := askPages(ctx, core.RESTClient(), via, question)
	if !apierrors.IsForbidden(err) || namespace != "" {
		return all, err
	}
	installation, failure := cluster.Installation(ctx)
	if failure != nil {
		return nil, errors.Join(err, failure)
	}
	if all, failure = askPages(ctx, core.RESTClient(), evictionIn(installation.Namespace), question); apierrors.IsForbidden(failure) {
		return nil, err
	}
	return all, failure
}

func askPages(ctx context.Context, api rest.Interface, via carrier, question live.Question) (all *live.Usage, _ error) {
	whileBusy := wait.Backoff{Steps: 25, Duration: 200 * time.Millisecond, Jitter: 1}
	for all == nil || question.After != "" {
		var page *live.Usage
		err := retry.OnError(whileBusy, func(err error) bool { return errors.Is(err, errBusy) }, func() (err error) {
			page, err = askPage(ctx, api, via, &question)
			return err
		})
		if err != nil {
			return nil, err
		}
		if question.After, page.Next = page.Next, ""; all == nil {
			all = page
		} else {
			all.Add(page)
		}
	}
	return all, nil
}

func askPage(ctx context.Context, api rest.Interface, via carrier, question *live.Question) (*live.Usage, error) {
	text, err := json.Marshal(question)
	if err != nil {
		return nil, err
	}
	via.object.SetLabels(map[string]string{live.Key: "true"})
	via.object.SetAnnotations(map[string]string{live.Key: string(text)})
	body, err := json.Marshal(via.object)
	if err != nil {
		return nil, err
	}
	result := api.Post().AbsPath(via.path...).Param("dryRun", metav1.DryRunAll).SetHeader("Content-Type", runtime.ContentTypeJSON).Body(body).Do(ctx)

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
		return nil, fmt.Errorf("to ask Sluice for live figures, you must be allowed to %s: %w", via.right, err)
	case err != nil && !apierrors.IsInternalError(err) && (!via.mayBeMissing || !apierrors.IsNotFound(err)):
		return nil, err
	}
	return nil, ErrNoAnswer
}
