// Package owner answers the timeline's requests in the one process that has its store open.
//
// Each table has a tip, which changes are checked against and made to, and a head, which is the newest state
// that is durable and the only one that is shown. Changes are decided one at a time and then wait for the disk
// together. No answer is given, not even a refusal, before all that it was decided on is durable.
package owner
