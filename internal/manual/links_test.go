// Package manual has only tests, which check the links of the README and of the pages in docs.
package manual_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	codeBlock   = regexp.MustCompile("(?ms)^```.*?^```$")
	codeSpan    = regexp.MustCompile("`[^`\n]*`")
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
)

func pages(t *testing.T) []string {
	top, _ := filepath.Glob("../../docs/*.md")
	below, _ := filepath.Glob("../../docs/*/*.md")
	if len(top) == 0 {
		t.Fatal("docs has no pages")
	}
	return slices.Concat(top, below)
}

// prose returns a page without its blocks of code.
func prose(t *testing.T, page string) string {
	text, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	return codeBlock.ReplaceAllString(string(text), "")
}

type target struct{ path, anchor string }

// targets returns where a page's links lead, except those to other sites.
func targets(t *testing.T, page string) (all []target) {
	for _, match := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(prose(t, page), ""), -1) {
		switch path, anchor, _ := strings.Cut(match[1], "#"); {
		case path == "":
			all = append(all, target{page, anchor})
		case !strings.Contains(path, "://"):
			all = append(all, target{filepath.Join(filepath.Dir(page), path), anchor})
		}
	}
	return all
}

// anchors returns the names that GitHub gives a page's headings.
func anchors(t *testing.T, page string) (all []string) {
	for _, match := range heading.FindAllStringSubmatch(prose(t, page), -1) {
		all = append(all, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return all
}

func TestEveryLinkLeadsToAFileAndItsHeading(t *testing.T) {
	for _, page := range append(pages(t), "../../README.md") {
		for _, to := range targets(t, page) {
			if _, err := os.Stat(to.path); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if to.anchor != "" && !slices.Contains(anchors(t, to.path), to.anchor) {
				t.Errorf("%s: %s has no heading #%s", page, to.path, to.anchor)
			}
		}
	}
}

func TestTheContentsListEveryPage(t *testing.T) {
	const contents = "../../docs/README.md"
	listed := targets(t, contents)
	for _, page := range pages(t) {
		if page != contents && !slices.Contains(listed, target{path: page}) {
			t.Errorf("%s does not list %s", contents, page)
		}
	}
}
