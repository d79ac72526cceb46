package operator

import (
	"fmt"
	"os"
	"strconv"

	"github.com/go-logr/zapr"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
)

func setUpLogging(levelName, format string) error {
	level, err := zapcore.ParseLevel(levelName)
	// actions-runner-controller also takes zap's numbers. From -8 down, client-go would log the bodies of Secrets.
	if number, numberErr := strconv.ParseInt(levelName, 10, 8); numberErr == nil {
		level, err = zapcore.Level(max(number, -4)), nil
	}
	if err != nil {
		return fmt.Errorf("--log-level %q must be debug, info, warn or error", levelName)
	}
	config := zap.NewProductionEncoderConfig()
	config.EncodeTime, config.EncodeDuration = zapcore.ISO8601TimeEncoder, zapcore.StringDurationEncoder
	var encoder zapcore.Encoder
	switch format {
	case "text":
		encoder = zapcore.NewConsoleEncoder(config)
	case "json":
		encoder = zapcore.NewJSONEncoder(config)
	default:
		return fmt.Errorf("--log-format %q must be text or json", format)
	}
	logger := zapr.NewLogger(zap.New(zapcore.NewCore(encoder, zapcore.Lock(os.Stderr), level)))
	ctrl.SetLogger(logger)
	klog.SetLogger(logger)
	return nil
}
