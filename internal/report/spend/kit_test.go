package spend

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/paddock/paddock/internal/jobs/usage"
)

const (
	today usage.Day = 20_000
	home            = "paddock-system"
	hour            = 3600
)

var twoCores = usage.Resources{MilliCPU: 2000, MemoryMiB: 8192}

// days are an installation's rows.
type days map[usage.Day][]usage.Row

// fill books each row as the operator does: by repository, and by job if it has any.
func fill(page *corev1.ConfigMap, about usage.About, all days) *corev1.ConfigMap {
	about.At = today.Start().Add(time.Hour)
	usage.Abouts.Set(page, about)
	for day, rows := range all {
		byRepository, byJob := usage.Table{}, usage.Table{}
		for _, row := range rows {
			if row.Jobs > 0 {
				byJob.Add(row)
			}
			row.Workflow, row.Job = "", ""
			byRepository.Add(row)
		}
		usage.Put(page, day, usage.ByRepository, byRepository, usage.MaxTableBytes)
		usage.Put(page, day, usage.ByJob, byJob, usage.MaxTableBytes)
	}
	return page
}

func clusterWith(objects ...client.Object) client.Reader {
	return fake.NewClientBuilder().WithObjects(objects...).Build()
}

func stored(about usage.About, all days) client.Object {
	return fill(usage.OpenPage(home, "mark"), about, all)
}

func ask(by Grouping) Query {
	return Query{From: today - 7, To: today, Today: today, By: by, Objective: 30 * time.Second}
}

func read(t *testing.T, q Query, objects ...client.Object) *Report {
	t.Helper()
	report, err := Read(t.Context(), clusterWith(objects...), q)
	require.NoError(t, err)
	return report
}

// anHour is one job of that length, which waited for ten seconds.
func anHour(namespace, pool, size, job string, request usage.Resources) usage.Row {
	return usage.Row{
		Key:    usage.Key{Namespace: namespace, Kind: "RunnerSet", Pool: pool, Size: size, Repository: "acme/app", Workflow: "CI", Job: job},
		Totals: usage.Totals{Jobs: 1, Busy: usage.SpellOf(hour, request), Waits: usage.WaitOf(10 * time.Second), Request: request},
	}
}

// viewer has the role view in one namespace, or in all.
type viewer struct {
	client.Reader
	namespace string
}

func (v viewer) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	asked := (&client.ListOptions{}).ApplyOptions(options)
	if _, isWebhooks := list.(*admissionv1.MutatingWebhookConfigurationList); isWebhooks || v.namespace != "" && asked.Namespace != v.namespace {
		return apierrors.NewForbidden(corev1.Resource("any"), "", errors.New("not with view"))
	}
	return v.Reader.List(ctx, list, options...)
}
