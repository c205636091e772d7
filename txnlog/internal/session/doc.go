// Package session keeps what one opening of a lake is using: pins, reserved file ids and the locks of plans.
//
// The owner's session lives in memory, and ends when its ownership does. Any other session mirrors itself in a
// locked file, so that it outlasts a takeover and ends with its process. Such a file may lag behind only in the
// safe direction, by protecting too much; one that cannot be read protects everything.
package session
