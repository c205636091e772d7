package manifest

// RowCounts are a table's rows since the lake's owner opened it, whichever process wrote them. They are not stored.
type RowCounts struct {
	Written  int64 `cbor:"Written,omitzero"`
	Rejected int64 `cbor:"Rejected,omitzero"`
	Expired  int64 `cbor:"Expired,omitzero"`
}

// Add counts the rows of a commit.
func (c *RowCounts) Add(commit *Commit) {
	if commit.Kind == ExpireCommit {
		c.Expired += commit.Rows
	} else {
		c.Written += commit.Rows
	}
}
