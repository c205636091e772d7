// Package shm is the memory in which a lake's owner tells other processes that a table has not changed, so that they
// need not ask.
//
// It has a count of changes for each table, which the owner raises before it shows a change, and a word that says whether the
// owner is alive. The kernel clears that word when the owner dies, before it frees the owner's locks. So while the word is set
// nobody else has owned the lake, not even a release that knows nothing of this memory.
//
// The memory has no name and a size that cannot change, and is handed over the socket. It takes no room on disk, cannot be
// removed or cut short, and outlasts no restart. Only Linux has all this; elsewhere Create and Map fail.
package shm
