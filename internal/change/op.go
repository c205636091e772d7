package change

// The names that a batch reserves. No table has a column of these names.
const (
	// OpField holds each row's Op as a string. NULL, "" or no such column means an upsert.
	OpField = "_op"
	// CommitField is ignored on input, so that changes can be written to another table.
	CommitField = "_commit"
	// CarriedField is binary: bit i (byte i/8, bit i%8) of a row's value says that the row carries the
	// batch's column i. NULL, or no such column, means that it carries all.
	CarriedField = "_carried"
)

// Op is what a row of a stream does.
type Op uint8

// The ops.
const (
	Insert Op = iota
	UpdateBefore
	UpdateAfter
	Delete
)

func (o Op) String() string { return [...]string{"+I", "-U", "+U", "-D"}[o] }

// ParseOp reads an op. Empty text is an insert.
func ParseOp(text string) (Op, bool) {
	for op := Insert; op <= Delete; op++ {
		if text == op.String() {
			return op, true
		}
	}
	return Insert, text == ""
}
