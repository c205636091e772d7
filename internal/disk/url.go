package disk

import (
	"path"
	"regexp"
	"strings"

	"github.com/tarnlake/tarn/internal/fault"
)

// urlStart matches one slash too, since that is what filepath.Join leaves of two.
var urlStart = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.:-]*:/+`)

// RefuseURL returns an error for a path that is a URL, which the system would take for a folder named "s3:" or the
// like. The error calls the path what, as in "the lake".
func RefuseURL(what, name string) error {
	start := urlStart.FindString(name)
	if start == "" {
		return nil
	}
	if strings.ContainsAny(name, "@?") { // it may hold a password
		name = start + "…"
	}
	return fault.Invalidf("%s %s is a URL, and must be a local path; for a local one that is really named so, write ./%s", what, name, path.Clean(name))
}
