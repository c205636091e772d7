// Package source has the options of mirrors, and the status of mirrors and of the streams that read Kafka's topics. The
// packages below it run them.
//
// A mirror keeps a database's tables in a lake. Read at one moment, they equal the source's as they were after one of
// its transactions, except a table that is still being copied. A mirror writes only the group "default", so other
// writers may keep columns of their own in its tables.
package source
