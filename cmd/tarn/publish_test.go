package main

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestTheServiceServesWhatAnotherProcessPublishes(t *testing.T) {
	s, token := newSession(t), filepath.Join(t.TempDir(), "token")
	s.must(os.WriteFile(token, []byte("secret\r\n"), 0o600))
	service := s.start("service", "--iceberg", "127.0.0.1:0", "--iceberg-token-file", token)
	line, err := service.stderr.ReadString('\n')
	s.must(err)
	s.matches(line, `^serving iceberg at http://127\.0\.0\.1:\d+\n`)
	load := func(token string) string {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, strings.Fields(line)[3]+"/v1/namespaces/tarn/tables/t", nil)
		s.must(err)
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := http.DefaultClient.Do(request)
		s.must(err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		s.must(err)
		return string(body)
	}
	s.matches(load("secret"), "NoSuchTableException")
	s.run("", "alter", "t", "--set", "auto-publish=true")
	s.run("id,n\n1,1\n", "write", "t", "-")
	s.matches(load("secret"), `"tarn.commit":"1"`)
	s.matches(load("guess"), "NotAuthorizedException")
	s.must(service.cmd.Process.Signal(syscall.SIGTERM))
	service.ends(0, "stopped")
}
