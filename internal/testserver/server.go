// Package testserver runs real databases and an S3 store for tests and benchmarks, each on a loopback port and in a temporary folder.
package testserver

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

// Variable names the folder that has the servers' programs.
const Variable = "TARN_SERVERS"

// ErrNoPrograms is the reason for which a test that needs a server is skipped.
var ErrNoPrograms = errors.New("set " + Variable + " to the bin folder of an environment that has the database servers")

// Server is one running server.
type Server struct {
	Port int
	Dir  string // removed by Close

	programs string
	start    []string    // the server's command
	env      []string    // its variables, or nil for this process's
	ready    func() bool // whether it takes connections
	stop     os.Signal
	process  *exec.Cmd
	exited   chan struct{}
}

func newServer(stop os.Signal) (*Server, error) {
	s := &Server{programs: os.Getenv(Variable), stop: stop}
	if s.programs == "" {
		return nil, ErrNoPrograms
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s.Port = listener.Addr().(*net.TCPAddr).Port
	if err := listener.Close(); err != nil {
		return nil, err
	}
	if s.Dir, err = os.MkdirTemp("", "tarn-server-"); err != nil {
		return nil, err
	}
	return s, os.Chmod(s.Dir, 0o777)
}

// Command returns a run of one of the server's programs. Servers refuse to run as root, so root's run as nobody.
func (s *Server) Command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(s.programs, program), args...)
	cmd.Dir, cmd.SysProcAttr = s.Dir, &syscall.SysProcAttr{}
	if os.Geteuid() == 0 {
		const nobody = 65534
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	return cmd
}

// Run runs one of the server's programs, and returns its output.
func (s *Server) Run(program string, args ...string) (string, error) {
	out, err := s.Command(program, args...).CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", program, err, out)
	}
	return string(out), err
}

// succeeds returns a check that runs one of the server's programs.
func (s *Server) succeeds(program string, args ...string) func() bool {
	return func() bool { return s.Command(program, args...).Run() == nil }
}

// Start starts the server, and waits until it takes connections.
func (s *Server) Start() error {
	log, err := os.Create(filepath.Join(s.Dir, "log"))
	if err != nil {
		return err
	}
	defer log.Close()
	process, exited := s.Command(s.start[0], s.start[1:]...), make(chan struct{})
	process.Env, process.Stdout, process.Stderr = s.env, log, log
	if err := process.Start(); err != nil {
		return err
	}
	s.process, s.exited = process, exited
	go func() {
		defer close(exited)
		_ = process.Wait() // its log says why
	}()
	for {
		if s.ready() {
			return nil
		}
		select {
		case <-exited:
			text, _ := os.ReadFile(log.Name())
			return fmt.Errorf("%s has exited:\n%s", s.start[0], text)
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// Stop shuts the server down, and keeps its data.
func (s *Server) Stop() {
	if s.process != nil {
		_ = s.process.Process.Signal(s.stop) // it may have exited
		<-s.exited
		s.process = nil
	}
}

// Close stops the server, and removes its data.
func (s *Server) Close() error {
	s.Stop()
	return os.RemoveAll(s.Dir)
}
