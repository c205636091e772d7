// Package filter parses a SQL condition, evaluates it over columns, and prunes by it.
//
// Callers only ever ask where a filter is TRUE. So the parser pushes each NOT down to the predicates, where
// it still knows what is FALSE and what is unknown, and from there on two-valued logic is enough. Every
// predicate that compares one column with literals becomes a set of that column's values, and the sets of
// one column under an AND or an OR become one set. Evaluation and all pruning work on those same sets.
package filter
