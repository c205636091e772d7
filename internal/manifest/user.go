package manifest

// User is someone whom a server lets in. Users belong to the lake, and to no table.
type User struct {
	Name     string   `cbor:"Name"`
	Write    bool     `cbor:"Write,omitzero"`
	Verifier Verifier `cbor:"Verifier"`
}

// Verifier is what SCRAM-SHA-256 keeps of a password, as RFC 5802 names its parts.
type Verifier struct {
	Iterations int      `cbor:"Iterations"`
	Salt       [16]byte `cbor:"Salt"`
	StoredKey  [32]byte `cbor:"StoredKey"`
	ServerKey  [32]byte `cbor:"ServerKey"`
}
