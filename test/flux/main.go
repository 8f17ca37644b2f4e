// Command flux-apply applies the manifests on standard input with Flux's own engine, as its
// kustomize-controller does for one Kustomization. With -prune it deletes them, as that does once they
// have left the source. It prints how many objects it changed. It is a module of its own, so that Flux's
// dependencies are not Sluice's.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"slices"

	"github.com/fluxcd/cli-utils/pkg/kstatus/polling"
	"github.com/fluxcd/pkg/ssa"
	"github.com/fluxcd/pkg/ssa/utils"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func main() {
	prune := flag.Bool("prune", false, "delete the objects")
	if flag.Parse(); flag.NArg() != 1 {
		fmt.Fprintln(os.Stderr, "usage: flux-apply [-prune] KUBECONFIG <MANIFESTS")
		os.Exit(2)
	}
	if err := run(context.Background(), flag.Arg(0), *prune); err != nil {
		fmt.Fprintln(os.Stderr, "flux-apply:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, kubeconfig string, prune bool) error {
	objects, err := utils.ReadObjects(os.Stdin)
	if err != nil {
		return err
	}
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return err
	}
	config.QPS = -1 // as Flux has it wherever the API server has Priority and Fairness
	c, err := client.New(config, client.Options{})
	if err != nil {
		return err
	}
	manager := ssa.NewResourceManager(c, polling.NewStatusPoller(c, c.RESTMapper(), polling.Options{}),
		ssa.Owner{Field: "kustomize-controller", Group: "kustomize.toolkit.fluxcd.io"})
	manager.SetConcurrency(4)
	var changes *ssa.ChangeSet
	if prune {
		changes, err = manager.DeleteAll(ctx, objects, ssa.DeleteOptions{
			PropagationPolicy: metav1.DeletePropagationBackground, Exclusions: map[string]string{"kustomize.toolkit.fluxcd.io/prune": "disabled"},
		})
	} else {
		changes, err = manager.ApplyAllStaged(ctx, objects, ssa.DefaultApplyOptions())
	}
	if err == nil {
		fmt.Println(len(slices.DeleteFunc(changes.Entries, func(e ssa.ChangeSetEntry) bool { return e.Action == ssa.SkippedAction })))
	}
	return err
}
