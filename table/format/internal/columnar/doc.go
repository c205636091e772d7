// Package columnar reads the formats that state their columns' types, Parquet and Arrow, for a table.
package columnar
