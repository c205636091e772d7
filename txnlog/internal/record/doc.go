// Package record names the timeline's keys and the values under them, as docs/formats/timeline.md lays them out.
package record
