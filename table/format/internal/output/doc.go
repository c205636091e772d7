// Package output writes batches as text: CSV, CSV for spreadsheets, JSON, and an aligned table.
//
// A writer's memory does not grow with the rows it has written. It writes nothing before its first row,
// Flush or Close, so that a caller who fails early leaves no header behind.
package output
