// Package kafka writes a Kafka topic into a table, each committed message exactly once.
//
// It joins no consumer group. It reads every partition itself, as a stream of the table, and stores the partitions' offsets and the
// topic's id as that stream's state, in the same commit as the rows. So a run that follows a crash goes on where the table is, and a
// second reader fences the first. Offsets are told to a group only afterwards, and never read from it.
//
// One goroutine takes messages and commits. Another asks the brokers once a second about new partitions and where each ends, and
// publishes how far the first has come. What the brokers can no longer deliver stops the stream by name; nothing is skipped.
package kafka
