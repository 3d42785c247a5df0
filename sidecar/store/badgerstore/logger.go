package badgerstore

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
)

// logger passes on only what Badger finds wrong.
type logger struct {
	log *slog.Logger
	// unsynced is a failed sync of the value log. Badger only logs that, and lets the commit succeed.
	unsynced atomic.Pointer[error]
}

func (l *logger) Errorf(format string, args ...any) {
	text := strings.TrimSpace(fmt.Sprintf(format, args...))
	if strings.Contains(format, "sync") {
		l.unsynced.Store(new(errors.New(text)))
	}
	l.log.Error("store error", "error", text)
}

// syncError returns the failed sync, if there was one since the last call.
func (l *logger) syncError() error {
	if err := l.unsynced.Swap(nil); err != nil {
		return *err
	}
	return nil
}

func (l *logger) Warningf(format string, args ...any) {
	l.log.Debug("store warning", "warning", strings.TrimSpace(fmt.Sprintf(format, args...)))
}
func (*logger) Infof(string, ...any)  {}
func (*logger) Debugf(string, ...any) {}
