package main

import (
	"encoding/xml"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestMain(m *testing.M) {
	if os.Getenv(childVariable) != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

func bench(t *testing.T, args ...string) (string, error) {
	var out strings.Builder
	err := run(t.Context(), append([]string{"-rows", "4000", "-duration", "50ms", "-dir", t.TempDir()}, args...), &out, io.Discard)
	return out.String(), err
}

func TestEverySuiteGetsRightAnswersAtASmallSize(t *testing.T) {
	data := t.TempDir()
	if _, err := bench(t, "-suites", "threads", "-data", data); err != nil {
		t.Fatal(err)
	}
	for _, suite := range suites {
		t.Run(suite.name, func(t *testing.T) {
			t.Parallel()
			if out, err := bench(t, "-suites", suite.name, "-data", data); err != nil || strings.Contains(out, "NaN") || strings.Contains(out, "Inf") {
				t.Fatalf("%v\n%s", err, out)
			}
		})
	}
}

func TestAWorkloadIsReusedAndAWrongAnswerIsAnError(t *testing.T) {
	dir := t.TempDir()
	data, svg := filepath.Join(dir, "videos"), filepath.Join(dir, "plot.svg")
	out, err := bench(t, "-suites", "threads", "-data", data, "-markdown", "-plot", svg, "-cpuprofile", dir)
	if err != nil || !strings.Contains(out, "| ≥ 1.6× |") {
		t.Fatalf("%v\n%s", err, out)
	}
	var drawn struct {
		Bars []struct{} `xml:"rect"`
	}
	if err := xml.Unmarshal(must(os.ReadFile(svg)), &drawn); err != nil || len(drawn.Bars) != 2 {
		t.Errorf("the plot has %d rectangles, not a background and a bar: %v", len(drawn.Bars), err)
	}
	if _, err := os.Stat(filepath.Join(dir, "threads.pprof")); err != nil {
		t.Error(err)
	}

	check(os.Remove(filepath.Join(data, "big-07.parquet")))
	if _, err := bench(t, "-suites", "threads", "-data", data); err == nil || !strings.Contains(err.Error(), "wrong answer") {
		t.Fatalf("a lost commit gave %v", err)
	}
}

func TestBadFlagsAreRefusedBeforeAnythingRuns(t *testing.T) {
	for args, want := range map[string]string{
		"-suites nope":  `no suite "nope"`,
		"-engines nope": `no engine "nope"`,
		"-peers .":      "no environment",
		"-rows 10":      "at least",
		"videos":        "-suites",
	} {
		if out, err := bench(t, strings.Fields(args)...); err == nil || !strings.Contains(err.Error(), want) || out != "" {
			t.Errorf("%s gave %v and printed %q", args, err, out)
		}
	}
}

func TestAFigureIsJudgedInTheDirectionOfItsTarget(t *testing.T) {
	floor := baseline{"floor", took(time.Second)}
	for want, f := range map[string]figure{
		"a|500 ms|floor|1 s|0.5×|≤ 0.8×|met":      {"a", took(time.Second / 2), floor, atMost(0.8)},
		"b|1.5 s|floor|1 s|1.5×|≤ 1×|MISSED":      {"b", took(1500 * time.Millisecond), floor, atMost(1)},
		"c|3k/s|peer|200/s|15×|≥ 20×|MISSED":      {"c", rate(3000, time.Second), baseline{"peer", rate(200, time.Second)}, atLeast(20)},
		"d|1.5 KiB|peer that did not run|||≤ 1×|": {"d", size(1536), baseline{name: "peer that did not run"}, atMost(1)},
	} {
		if got := strings.Join(f.cells(), "|"); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
