package usage

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/internal/base/state"
)

// A page is a ConfigMap with a key for each table of each of its days. None has the installation's label, which keeps
// them out of the operator's cache, and none has an owner.
const (
	// KindOpen is the page, in the operator's namespace, of the days that may still change.
	KindOpen state.Kind = "usage-open"
	// KindClosed are the pages beside it, one for each earlier day.
	KindClosed state.Kind = "usage"
	// KindCopy are the pages in a team's namespace, one for each week. The operator never believes them.
	KindCopy state.Kind = "usage-copy"
)

const (
	// MaxTableBytes bounds a stored table.
	MaxTableBytes = 160 << 10
	// MaxCopyBytes bounds one in a team's copy, of which 14 must fit a ConfigMap.
	MaxCopyBytes = 70 << 10

	tableSuffix = ".v1.json.gz"
)

// OpenPage is an installation's page of KindOpen, without data.
func OpenPage(namespace, mark string) *corev1.ConfigMap {
	return KindOpen.Empty(client.ObjectKey{Namespace: namespace, Name: "paddock-usage-" + mark}, "")
}

// ClosedPage is its page for an earlier day.
func ClosedPage(namespace, mark string, day Day) *corev1.ConfigMap {
	name := OpenPage(namespace, mark).Name + "-" + day.String()
	return KindClosed.Empty(client.ObjectKey{Namespace: namespace, Name: name}, "")
}

// CopyPage is a team's page for the week of that day.
func CopyPage(namespace, mark string, day Day) *corev1.ConfigMap {
	name := OpenPage(namespace, mark).Name + "-week-" + day.Monday().String()
	return KindCopy.Empty(client.ObjectKey{Namespace: namespace, Name: name}, "")
}

// Abouts is how every page holds its About.
var Abouts = state.Format[About]{Key: "about.v1.json"}

// About is what a reader needs beside the tables. The JSON form is stored in clusters.
type About struct {
	// At is when the page was written. Later jobs are not in it.
	At time.Time `json:"at"`
	// Unmeasured is why no job's use could be measured then. It is empty if it could.
	Unmeasured Unmeasured `json:"unmeasured,omitempty"`
	Prices     Prices     `json:"prices,omitzero"`
}

// Unmeasured is what is wrong with metrics.k8s.io.
type Unmeasured string

// The cluster has no metrics server, the operator may not read from it, or it does not answer.
const (
	MetricsAbsent    Unmeasured = "Absent"
	MetricsForbidden Unmeasured = "Forbidden"
	MetricsFailing   Unmeasured = "Failing"
)

// TableKey is the key of a table in a page's binary data.
func TableKey(day Day, detail Detail) string {
	return day.String() + "." + string(detail) + tableSuffix
}

// DaysIn lists the days for which a page has that table, in no order.
func DaysIn(page *corev1.ConfigMap, detail Detail) (days []Day) {
	for key := range page.BinaryData {
		date, _, _ := strings.Cut(key, ".")
		if day, err := ParseDay(date); err == nil && key == TableKey(day, detail) {
			days = append(days, day)
		}
	}
	return days
}

// Put stores a table in a page. It first folds the table to MaxRows, and further if that takes more than maxBytes.
func Put(page *corev1.ConfigMap, day Day, detail Detail, table Table, maxBytes int) {
	if page.BinaryData == nil {
		page.BinaryData = map[string][]byte{}
	}
	for limit := detail.MaxRows(); ; limit = min(limit, len(table)) * 3 / 4 {
		table.Fold(detail, limit)
		if packed := pack(table.Rows()); len(packed) <= maxBytes || limit == 0 {
			page.BinaryData[TableKey(day, detail)] = packed
			return
		}
	}
}

// RowsIn decodes one table of a page. One that it lacks has no rows.
func RowsIn(page *corev1.ConfigMap, day Day, detail Detail) ([]Row, error) {
	packed := page.BinaryData[TableKey(day, detail)]
	if packed == nil {
		return nil, nil
	}
	rows, err := unpack(packed)
	if err != nil {
		return nil, fmt.Errorf("the key %s of ConfigMap %s/%s is damaged: %w",
			TableKey(day, detail), page.Namespace, page.Name, err)
	}
	return rows, nil
}

func pack(rows []Row) []byte {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_ = json.NewEncoder(writer).Encode(rows) // Plain data always encodes, and a buffer takes it.
	_ = writer.Close()
	return packed.Bytes()
}

func unpack(packed []byte) ([]Row, error) {
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	text := &io.LimitedReader{R: reader, N: maxTableText}
	rows, err := decodeRows(json.NewDecoder(text))
	if text.N == 0 || len(rows) > maxTableRows {
		return nil, fmt.Errorf("it %w", errTooLarge)
	}
	return rows, err
}

// decodeRows stops after one row too many.
func decodeRows(decoder *json.Decoder) (rows []Row, _ error) {
	if first, err := decoder.Token(); first != json.Delim('[') {
		return nil, cmp.Or(err, errors.New("it is no list"))
	}
	for len(rows) <= maxTableRows && decoder.More() {
		rows = append(rows, Row{})
		if err := decoder.Decode(&rows[len(rows)-1]); err != nil {
			return nil, err
		}
	}
	if _, err := decoder.Token(); err != nil {
		return nil, err
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) { // Only the end has the checksum.
		return rows, cmp.Or(err, errors.New("something follows the list"))
	}
	return rows, nil
}
