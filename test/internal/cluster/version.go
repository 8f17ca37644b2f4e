package cluster

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// A Version is the chart and the binary of one version of Sluice.
type Version struct {
	Chart, Binary string
}

// Released returns a release, such as 0.2.0, which it takes from git history and builds.
func (c *Cluster) Released(version string) (Version, error) {
	// Go's build cache goes by a package's directory, so the source always has the same one.
	source := filepath.Join(c.Root, ".tools", "sluice-"+version)
	if _, err := os.Stat(source); errors.Is(err, fs.ErrNotExist) {
		if err := c.extract(version, source); err != nil {
			return Version{}, err
		}
	}
	return c.build(source, filepath.Join(source, "bin"))
}

// extract makes the directory appear all at once, because another process may be doing the same.
func (c *Cluster) extract(version, dir string) error {
	if err := os.MkdirAll(filepath.Dir(dir), 0o750); err != nil {
		return err
	}
	partial, err := os.MkdirTemp(filepath.Dir(dir), "partial-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(partial) }()
	if _, err := c.Run("", filepath.Join(c.Root, "hack/extract-release.sh"), partial, version); err != nil {
		return err
	}
	if err := os.Rename(partial, dir); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// build builds the binary of a source tree into a directory.
func (c *Cluster) build(source, dir string) (Version, error) {
	version := Version{Chart: filepath.Join(source, "charts/sluice"), Binary: filepath.Join(dir, "sluice")}
	_, err := c.Run("", "go", "-C", source, "build", "-o", version.Binary, "./cmd/sluice")
	return version, err
}
