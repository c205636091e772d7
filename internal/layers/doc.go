// Package layers has only a test, which holds the direction of imports that docs/architecture.md describes.
package layers
