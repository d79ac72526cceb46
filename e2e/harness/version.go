package harness

import (
	"context"
	"errors"
	"path/filepath"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/e2e/tools"
)

// Version is a build of Paddock.
type Version struct {
	// Source is the folder whose manifests are installed, and Program the path of the operator.
	Source, Program string
}

// Today is this repository, with the program that Start builds.
func Today() Version { return Version{Source: tools.Root(), Program: tools.Path("paddock")} }

// TodayWithRaceDetector builds an operator that writes each data race to its log.
func TodayWithRaceDetector(ctx context.Context) (Version, error) {
	const name = "paddock-race"
	return Version{Source: tools.Root(), Program: tools.Path(name)}, tools.BuildWithRaceDetector(ctx, name, ".", ".")
}

// CRDs is the path of the version's CRDs.
func (v Version) CRDs() string { return filepath.Join(v.Source, "manifests", "base", "crds.yaml") }

// ScaleSetsCRD is the path of the CRD that an installation with scaleSets.enabled needs too.
func (v Version) ScaleSetsCRD() string {
	return filepath.Join(v.Source, "manifests", "scale-sets-crd.yaml")
}

func (v Version) chart() string { return filepath.Join(v.Source, "manifests", "chart") }

// Upgrade does what helm upgrade does, with the same values: it replaces the CRDs and
// the chart's objects, and then each replica, whose successor is ready before it stops.
func (i *Installation) Upgrade(ctx context.Context, to Version) error {
	earlier := i.objects
	i.version, i.objects = to, nil
	err := i.ApplyCRDs(ctx, to.CRDs())
	if err == nil && slices.Contains(i.values, ScaleSets) {
		err = i.ApplyCRDs(ctx, to.ScaleSetsCRD())
	}
	if err := errors.Join(err, i.applyChart(ctx)); err != nil {
		return err
	}
	for _, object := range earlier {
		isSame := func(other *unstructured.Unstructured) bool { return other.GetUID() == object.GetUID() }
		if slices.ContainsFunc(i.objects, isSame) {
			continue
		}
		if err := i.Client.Delete(ctx, object); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	for _, replica := range slices.Clone(i.Replicas) {
		if _, err := i.StartReplica(ctx); err != nil {
			return err
		}
		replica.Terminate()
	}
	return nil
}
