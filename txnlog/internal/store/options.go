package store

import (
	"fmt"
	"log/slog"
	"math"

	"github.com/cockroachdb/pebble/v2"
)

const memTableSize = 8 << 20

func options(v *failStopFS, logger *slog.Logger, m mode) *pebble.Options {
	o := &pebble.Options{
		FS:                 v,
		ReadOnly:           m == reading,
		ErrorIfNotExists:   m != creating,
		FormatMajorVersion: pebble.FormatTableFormatV6, // the first whose footers have a checksum
		Logger:             pebbleLogger{v, logger},
		EventListener: &pebble.EventListener{
			// The read that met the damage reports it. The default would end the process.
			DataCorruption:  func(info pebble.DataCorruptionInfo) { logger.Error("the timeline is damaged", "file", info.Path) },
			BackgroundError: func(err error) { v.fail(err) },
		},
		CacheSize: 2 << 20,
		// Most small commits are merged into a file and deleted while they are still in the memtable.
		MemTableSize:          memTableSize,
		L0CompactionThreshold: 4,
		L0StopWritesThreshold: math.MaxInt32, // without compactions, a stop would be for ever
		DisableTableStats:     true,

		DisableAutomaticCompactions: m == writingOnly,
		DisableConsistencyCheck:     m == reading, // checkTableFiles does the same, and names the file
	}
	// The default scheduler wakes ten times a second, to see whether more compactions may run at once. Here it is always one.
	o.Experimental.CompactionScheduler = pebble.NewConcurrencyLimitSchedulerWithNoPeriodicGrantingForTest()
	o.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionNone })
	return o
}

type pebbleLogger struct {
	vfs    *failStopFS
	logger *slog.Logger
}

func (pebbleLogger) Infof(string, ...any) {}

func (l pebbleLogger) Errorf(format string, args ...any) {
	l.logger.Warn("timeline: " + fmt.Sprintf(format, args...))
}

func (l pebbleLogger) Fatalf(format string, args ...any) { l.vfs.fail(fmt.Errorf(format, args...)) }
