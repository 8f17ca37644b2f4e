package main

import (
	"go/types"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/packages"
)

// checkGoAPI compares the exported names of the packages that the docs offer to other programs.
func checkGoAPI(released, current string) (breaks []string, err error) {
	before, after, err := readBoth(offeredPackages, released, current)
	if err != nil {
		return nil, err
	}
	for path, was := range before {
		if after[path] == nil {
			breaks = append(breaks, "package "+path+": removed")
			continue
		}
		for _, change := range apidiff.Changes(was, after[path]).Changes {
			if !change.Compatible {
				breaks = append(breaks, path+": "+change.Message)
			}
		}
	}
	return breaks, nil
}

// offeredPackages returns those packages of a tree by their import paths.
func offeredPackages(tree string) (map[string]*types.Package, error) {
	loaded, err := load(tree, packages.NeedTypes, "./api/...", "./limiter/...")
	offered := map[string]*types.Package{}
	for _, p := range loaded {
		offered[p.PkgPath] = p.Types
	}
	return offered, err
}
