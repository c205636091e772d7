// Package policy decides what maintenance a table needs. It is pure: plans follow from the table's state and
// the time, so any process derives the same ones, and a plan that fails or whose process dies is due again.
package policy
