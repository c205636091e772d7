package journal

import "iter"

// Advance takes a replica, in one piece, to the next moment that it is to show.
type Advance struct {
	Number int64 // rises from one to the next
	Format int   // of the lake
	Clock  int64 // of the lake; 0 if it is not known
	Whole  bool  // the changes start from no records, and not from the moment before
	// Changes are applied in order, and their bytes are kept.
	Changes iter.Seq2[Change, error]
}
