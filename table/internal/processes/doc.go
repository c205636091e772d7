// Package processes has the tests in which real processes share a lake, and are killed and stopped.
package processes
