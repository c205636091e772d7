package source

// Options say which mirror to run, and how. Tables, Prefix and Types are remembered in the lake, so a later run may
// leave them out.
type Options struct {
	// Name tells several mirrors of one lake apart. The default is "default".
	Name string
	// Tables names the source's tables, as "orders", "sales.orders" or, with * for any text, "sales.*". A name without a
	// schema is in the default schema. A new mirror that names none takes all of that schema. Giving them again adds and
	// removes tables.
	Tables []string
	// Prefix goes before the name of each table in the lake. Outside the default schema that name is schema_table.
	Prefix string
	// Types gives columns, as "table.column", another type than their own.
	Types map[string]string
	// Recopy names tables to copy anew, as Tables does or by their names in the lake. If the mirror has lost its place in
	// the source's log, naming any table copies all.
	Recopy []string
	// Once makes the mirror return when it has caught up with the moment at which it began.
	Once bool
	// WaitForRemote tells the source only of positions that have been shipped, so that the mirror of a lake that is recovered
	// from the remote can go on. The source keeps its log meanwhile. Commits do not wait. MySQL keeps no log for a mirror, so there
	// it only gives a warning.
	WaitForRemote bool
	// Notify, if not nil, is given a line about each thing that the user should know: a table that was copied, a column
	// that landed as text, a connection that is being tried again.
	Notify func(line string)
	// Progress, if not nil, is given the mirror's status a few times a second. It must return quickly.
	Progress func(Status)
}

// Comparison is what a check found in one table.
type Comparison struct {
	Table      string
	SourceRows int64
	LakeRows   int64
	// Difference says how the table differs from the source's. It is empty if they are equal.
	Difference string
	// Samples show some of the rows that differ, by their keys.
	Samples []string
}
