// Package jsonscan cuts JSON text into values without copying or allocating.
//
// Scan checks the grammar of all that it passes over, so the methods of a Value need not. Whether the text is
// UTF-8 is the caller's to check, which is far cheaper for a whole buffer than for each string.
package jsonscan
