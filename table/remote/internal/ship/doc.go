// Package ship keeps a remote up with a lake, cleans it, and makes a lake of it again.
//
// A shipper first joins the remote: it makes sure that the newest segment is this lake's, and compares the remote's records
// with the timeline's. From then on each round gathers the timeline's changes in a draft, uploads the files that those need,
// and writes the draft as the next segment. Whatever it cannot go on from, it meets by joining again.
//
// It pins nothing. A file that is cleaned before it was uploaded only makes the draft end at a later moment.
//
// Creating a segment is the fence between lakes. The lake stores the segment's token before, and its number after, so
// whenever a shipper dies, the next can tell whether the remote's newest segment is its own.
//
// Upkeep works behind the rounds. It writes the Iceberg metadata of moments that have been shipped, and checkpoints, and cleans.
package ship
