package migrate

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"regexp"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/internal/cli/arcvalues"
)

// helmRelease is Helm's record of one. It is zero if Helm has none.
type helmRelease struct {
	// Values are those that "helm get values" prints.
	Values   arcvalues.Values `json:"config"`
	Manifest string           `json:"manifest"`
}

// beyondController matches a subchart's file, a CRD, or an object of ARC's API.
var beyondController = regexp.MustCompile(`(?m)^# Source: [^/\n]+/charts/|^kind: "?CustomResourceDefinition|` +
	`^apiVersion: "?actions\.(summerwind\.dev|github\.com)/`)

// isARCsChart is false of a parent chart, whose values are not ARC's, and whose uninstall would take more along.
func (r helmRelease) isARCsChart() bool {
	return r.Manifest != "" && !beyondController.MatchString(r.Manifest)
}

func readHelmRelease(
	ctx context.Context, cluster client.Reader, namespace, name string,
) (stored helmRelease, _ error) {
	if name == "" {
		return stored, nil
	}
	var list corev1.SecretList
	err := cluster.List(ctx, &list, client.InNamespace(namespace),
		client.MatchingLabels{"owner": "helm", "name": name, "status": "deployed"})
	if err != nil || len(list.Items) == 0 {
		return stored, err
	}
	encoded := bytes.NewReader(list.Items[0].Data["release"])
	unzipped, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, encoded))
	if err == nil {
		decoder := json.NewDecoder(io.LimitReader(unzipped, 64<<20))
		decoder.UseNumber()
		err = decoder.Decode(&stored)
	}
	if err != nil {
		return stored, fmt.Errorf("read Helm's release %s/%s: %w", namespace, name, err)
	}
	if stored.Values == nil {
		stored.Values = arcvalues.Values{}
	}
	return stored, nil
}
