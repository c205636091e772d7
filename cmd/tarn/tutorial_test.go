//go:build cgo

package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/tarnlake/tarn/internal/testserver"
)

// tutorialStep is a block of commands in the tutorial, and the block of output that follows it, if one does.
type tutorialStep struct{ commands, output string }

var (
	tutorialBlock = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")
	// varying matches what differs between runs: times, log positions and commit numbers. Empty lines and trailing blanks go too.
	varying = regexp.MustCompile(`(?m)in [\d.]+m?s$|as of \S+Z$|at \w+/\w+$|(as commit \d+|in \d+ commits, \d+ to \d+)$| +$|^\n`)
	// loneQuery matches a step that only reads. It is repeated until it sees what the running processes are about to write.
	loneQuery = regexp.MustCompile(`^.*'SELECT [^']*'\n$`)
)

func readTutorial(t *testing.T) (steps []tutorialStep) {
	page, err := os.ReadFile("../../docs/tutorial.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, block := range tutorialBlock.FindAllStringSubmatch(string(page), -1) {
		switch last := len(steps) - 1; {
		case block[1] == "sh":
			steps = append(steps, tutorialStep{commands: block[2]})
		case block[1] == "text" && last >= 0 && steps[last].output == "":
			steps[last].output = block[2]
		default:
			t.Fatalf("this block is neither commands nor their output:\n%s", block[0])
		}
	}
	return steps
}

// TestTutorial types docs/tutorial.md into one shell, with its own servers in place of those that the first block names.
func TestTutorial(t *testing.T) {
	t.Parallel()
	t.Run("folder", func(t *testing.T) {
		t.Parallel()
		runTutorial(t, "file://"+t.TempDir(), nil)
	})
	t.Run("s3", func(t *testing.T) {
		t.Parallel()
		runTutorial(t, "s3://lakes/shop", startServer(t, testserver.MinIO).MinIOEnv())
	})
}

func startServer(t *testing.T, start func() (*testserver.Server, error)) *testserver.Server {
	server, err := start()
	if errors.Is(err, testserver.ErrNoPrograms) {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Close() })
	return server
}

func runTutorial(t *testing.T, remote string, env map[string]string) {
	s := session{T: t}
	shop := startServer(t, func() (*testserver.Server, error) { return testserver.Postgres("fsync=off") })
	if _, err := exec.LookPath(filepath.Join(os.Getenv(testserver.Variable), "kcat")); err != nil {
		t.Skipf("the folder %s lacks kcat", testserver.Variable)
	}
	kafka, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(3, "deliveries"))
	s.must(err)
	t.Cleanup(kafka.Close)
	free, err := net.Listen("tcp", "127.0.0.1:0")
	s.must(err)
	address := free.Addr().String()
	s.must(free.Close())

	steps := readTutorial(t)
	settings := strings.NewReplacer(
		"postgres://postgres@localhost:5432/shop", shop.PostgresURL("postgres"),
		"postgres://localhost:5432/shop", fmt.Sprintf("postgres://127.0.0.1:%d/postgres", shop.Port),
		"localhost:9092", kafka.ListenAddrs()[0],
		"file://$PWD/remote", remote, "file:///home/you/tutorial/remote", remote,
		"127.0.0.1:6543", address,
	)
	first := settings.Replace(steps[0].commands)
	if own := fmt.Sprintf("SHOP=%s\nBROKER=%s\nREMOTE=%s\nADDRESS=%s\n", shop.PostgresURL("postgres"), kafka.ListenAddrs()[0], remote, address); first != own {
		t.Fatalf("the page's settings became\n%s\nand not\n%s", first, own)
	}
	sh := startShell(s, env)
	sh.run(tutorialStep{commands: first})
	for _, step := range steps[1:] {
		sh.run(tutorialStep{step.commands, settings.Replace(step.output)})
	}
}

// shell is a reader's terminal.
type shell struct {
	session
	keys   io.Writer
	screen string // the file that takes all output
	done   string // the file that says that the last commands have ended
	read   int    // bytes of the screen
}

func startShell(s session, env map[string]string) *shell {
	home := s.TempDir()
	sh := &shell{session: s, screen: filepath.Join(home, "screen"), done: filepath.Join(home, "done")}
	screen, err := os.OpenFile(sh.screen, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	s.must(err)
	defer screen.Close()
	// librdkafka would report each id that the broker gives it for telemetry.
	s.must(os.Mkdir(filepath.Join(home, ".config"), 0o700))
	s.must(os.WriteFile(filepath.Join(home, ".config", "kcat.conf"), []byte("log_level=4\n"), 0o600))

	cmd := exec.Command("bash")
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = s.TempDir(), screen, screen, &syscall.SysProcAttr{Setpgid: true}
	cmd.Env = []string{"HOME=" + home, "TMPDIR=" + home, "PATH=" + os.Getenv("PATH") + ":" + os.Getenv(testserver.Variable)}
	for name, value := range env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	sh.keys, err = cmd.StdinPipe()
	s.must(err)
	s.must(cmd.Start())
	s.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // with whatever a failed run has left
		_ = cmd.Wait()
	})
	return sh
}

// run types a step's commands, and waits until they have ended and the screen has their output, which may come from the background.
func (sh *shell) run(step tutorialStep) {
	want, got := varying.ReplaceAllString(step.output, ""), ""
	sh.enter(step.commands)
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		_, running := os.Stat(sh.done)
		screen, err := os.ReadFile(sh.screen)
		sh.must(err)
		if len(screen) > sh.read {
			got = string(screen[sh.read:])
		}
		switch lines := varying.ReplaceAllString(string(screen[sh.read:bytes.LastIndexByte(screen, '\n')+1]), ""); {
		case running != nil:
		case lines == want:
			sh.read = len(screen)
			return
		case loneQuery.MatchString(step.commands):
			sh.read = len(screen)
			sh.enter(step.commands)
		case !strings.HasPrefix(want, lines):
			deadline = time.Time{}
		}
	}
	sh.Fatalf("the commands\n%s\nprinted\n%s\nand the page says\n%s", step.commands, got, step.output)
}

func (sh *shell) enter(commands string) {
	sh.must(os.RemoveAll(sh.done))
	_, err := fmt.Fprintf(sh.keys, "%s: >'%s'\n", commands, sh.done)
	sh.must(err)
}
