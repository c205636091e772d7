// Package layout names, writes and reads the objects of a remote, as docs/formats/remote.md describes them.
//
// Segments are numbered from 1, and each ends at one whole moment of the lake. All that a segment names is in the store
// before it is. The moments from the oldest one on can be read; what only earlier ones need may vanish at any time, which
// is fault.ErrExpired. Anything else that is missing or damaged is fault.ErrCorrupt.
package layout
