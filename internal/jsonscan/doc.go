// Package jsonscan cuts JSON text into values without copying or allocating.
//
// Scan checks the grammar of all that it passes over, so the methods of a Value need not. Whether the text is
// UTF-8 is the caller's to check, which is far cheaper for a whole buffer than for each string.
//
// It is kept for speed. On one core, splitting 1 MB of JSON Lines (ten flat fields a line) into checked names and
// values ran 1.9 times as fast as with jsontext's ReadValue, 2.8 times as fast as with fastjson's Validate and Parse,
// and 17 times as fast as with encoding/json into a map of RawMessage. jsonparser's ObjectEach came within 20%, but
// does not check the grammar. The helpers also run once for each value: on short values AppendUnescaped was 1.3 times
// and AppendQuoted 2.2 times as fast as jsontext's, and Parse with AppendCompact 3.3 times as fast as json.Compact.
// JSON that is not read or written row by row belongs to encoding/json.
package jsonscan
