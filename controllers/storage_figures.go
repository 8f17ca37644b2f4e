package controllers

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/storageguard"
)

// maxResources is the CRD's bound on each list of resources.
const maxResources = 5

// figureInputs are what the figures in the storage guard's status are made from, besides the stored ones.
type figureInputs struct {
	report      *storageguard.Report  // this replica's
	state       v1alpha1.StorageState // the worst of all replicas
	quotaSource string
	// interval is how much newer than the stored figures a reading must be, unless the state has changed.
	interval time.Duration
	now      time.Time
}

// wantedFigures is a pure function. Each replica has its own readings, and the newest wins.
func wantedFigures(stored *v1alpha1.StorageFigures, in *figureInputs) v1alpha1.StorageFigures {
	figures, r := *stored, in.report
	age := time.Duration(math.MaxInt64)
	if stored.ReadTime != nil {
		age = r.ReadAt.Sub(stored.ReadTime.Time)
	}
	switch {
	case r.Known && (age >= in.interval || age >= 0 && in.state != stored.State):
		figures = figuresOf(r)
	case !r.Known && stored.ReadTime != nil && in.now.Sub(stored.ReadTime.Time) > storageguard.StaleAfter:
		figures = v1alpha1.StorageFigures{}
	}
	figures.State, figures.Quota, figures.QuotaSource = cmp.Or(in.state, stored.State), exactSize(r.Quota), in.quotaSource
	return figures
}

func figuresOf(r *storageguard.Report) v1alpha1.StorageFigures {
	growing := slices.DeleteFunc(slices.Clone(r.Resources), func(r storageguard.ResourceReport) bool { return r.Growth <= 0 })
	slices.SortStableFunc(growing, func(a, b storageguard.ResourceReport) int { return cmp.Compare(b.Growth, a.Growth) })
	figures := v1alpha1.StorageFigures{
		ReadTime: new(metav1.NewTime(r.ReadAt).Rfc3339Copy()), Size: roundSize(r.Size), Used: roundSize(r.Used), Growth: roundSize(r.Growth),
		OverheadPercent: int32(min(100*r.Ratio, math.MaxInt32)), LargestResources: storedResources(r.Resources), GrowingResources: storedResources(growing),
	}
	if !r.FullAt.IsZero() {
		figures.FullTime = new(metav1.NewTime(r.FullAt.Truncate(time.Minute)))
	}
	return figures
}

func storedResources(reports []storageguard.ResourceReport) (resources []v1alpha1.StoredResource) {
	for _, r := range reports[:min(len(reports), maxResources)] {
		resources = append(resources, v1alpha1.StoredResource{Resource: r.Name, Objects: r.Objects, Size: roundSize(r.Bytes), Growth: roundSize(r.Growth)})
	}
	return resources
}

// reportIn returns as much of a report as a new replica resumes from.
func reportIn(stored *v1alpha1.StorageFigures) *storageguard.Report {
	report := &storageguard.Report{Ratio: float64(max(0, stored.OverheadPercent)) / 100}
	if used, err := resource.ParseQuantity(stored.Used); err == nil && stored.ReadTime != nil {
		report.Used, report.ReadAt = used.Value(), stored.ReadTime.Time
	}
	for _, r := range stored.LargestResources {
		if size, err := resource.ParseQuantity(r.Size); err == nil {
			report.Resources = append(report.Resources, storageguard.ResourceReport{Name: r.Resource, Objects: r.Objects, Bytes: size.Value()})
		}
	}
	return report
}

// roundSize spells a size as a quantity that is easy to read.
func roundSize(bytes int64) string {
	if -10<<20 < bytes && bytes < 10<<20 {
		return strconv.FormatInt(bytes/(1<<10), 10) + "Ki"
	}
	return strconv.FormatInt(bytes/(1<<20), 10) + "Mi"
}

func exactSize(bytes int64) string {
	if bytes%1_000_000 == 0 {
		return resource.NewQuantity(bytes, resource.DecimalSI).String()
	}
	return resource.NewQuantity(bytes, resource.BinarySI).String()
}
