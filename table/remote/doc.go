// Package remote ships a lake to object storage or to a folder, reads it there, and recovers it.
//
// A remote holds whole moments of one lake: all its tables, with their history, streams, consumers and tags, as they were
// after one commit. Commits are acknowledged by the local disk and never wait for the remote, so losing the machine loses what
// was not yet shipped. [table.Lake.WaitShipped] waits until a commit has been, and [table.Lake.Remotes] says how far each
// remote lags.
//
// One lake ships to a remote. A copy that is recovered from its newest moment may take over, after which the old lake is
// [table.ErrFenced]. Any other lake is refused with [table.ErrInvalid].
package remote
