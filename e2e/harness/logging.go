package harness

import (
	"os"
	"sync"
	"sync/atomic"

	"github.com/go-logr/logr"
	"github.com/go-logr/zapr"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
)

// sink takes this process's log, for the operator that runs in it.
type sink struct{ file atomic.Pointer[os.File] }

var processLog sink

func (s *sink) Write(data []byte) (int, error) {
	_, _ = s.file.Load().Write(data) // Without a file, nobody reads it.
	return len(data), nil
}

var setUpLogging = sync.OnceFunc(func() {
	config := zap.NewProductionEncoderConfig()
	config.EncodeTime = zapcore.ISO8601TimeEncoder
	core := zapcore.NewCore(zapcore.NewConsoleEncoder(config), zapcore.AddSync(&processLog), zapcore.InfoLevel)
	ctrl.SetLogger(zapr.NewLogger(zap.New(core)))
	klog.SetLogger(logr.Discard())
	// The second handler pauses after an error, by a time that it shares between the real clock and fake ones.
	utilruntime.ErrorHandlers = utilruntime.ErrorHandlers[:1]
})

func logTo(path string) error {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	_ = processLog.file.Swap(file).Close()
	return err
}
