package main

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// urls reads where a service says that it serves, by name.
func (p process) urls() map[string]string {
	urls := map[string]string{}
	for {
		line, err := p.stderr.ReadString('\n')
		p.must(err, line)
		words := strings.Fields(line)
		if words[0] == "serving" {
			urls[words[1]] = words[3]
		} else if strings.Contains(line, "until stopped") {
			return urls
		}
	}
}

// ask returns the status and the body of a reply to the user bob. A body makes the request a POST.
func (s session) ask(client *http.Client, url, body string) string {
	method := http.MethodGet
	if body != "" {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(s.Context(), method, url, strings.NewReader(body))
	s.must(err)
	request.SetBasicAuth("bob", "secret")
	reply, err := client.Do(request)
	s.must(err)
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	s.must(err)
	return fmt.Sprint(reply.StatusCode, " ", string(text))
}

func TestTheServiceServesItsUsersOverTLS(t *testing.T) {
	s, trusted := newSession(t), httptest.NewTLSServer(nil) // for its certificate, and a client that trusts that
	defer trusted.Close()
	key, err := x509.MarshalPKCS8PrivateKey(trusted.TLS.Certificates[0].PrivateKey)
	s.must(err)
	file := filepath.Join(t.TempDir(), "both.pem")
	s.must(os.WriteFile(file, append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: trusted.Certificate().Raw}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...), 0o600))
	s.run("secret\n", "user", "add", "bob", "--write")

	const free = "127.0.0.1:0"
	service := s.start("service", "--http", free, "--iceberg", free, "--metrics", free, "--tls-cert", file, "--tls-key", file, "--max-body", "20B")
	urls, client := service.urls(), trusted.Client()
	s.matches(urls["http"]+" "+urls["iceberg"], "^https:.* https:")
	s.matches(s.ask(client, urls["iceberg"]+"/v1/namespaces", ""), `^200 .*"tarn"`)
	s.matches(s.ask(client, urls["http"]+"/v1/tables/t/rows", "id,n\n1,7\n"), `^200 \{"commit":1,`)
	s.matches(s.ask(client, urls["http"]+"/v1/tables/t/rows", manyRows(10)), `^413 `)
	s.matches(s.run("", "get", "t", "1"), "1,7")
	s.matches(s.ask(client, urls["metrics"], ""), `(?m)^tarn_requests_total\{protocol="http",request="write",outcome="200"\} 1$`)

	s.run("", "user", "drop", "bob")
	client.CloseIdleConnections()
	s.matches(s.ask(client, urls["http"]+"/v1/tables/t/rows/1", ""), `^401 `)
	s.must(service.cmd.Process.Signal(syscall.SIGTERM))
	service.ends(0, "stopped")
}

func TestAReplicaServesTheWritersUsersAndOnlyReads(t *testing.T) {
	s, remote := newSession(t), "file://"+t.TempDir()
	s.run("secret\n", "user", "add", "bob", "--write")
	s.run("id,n\n1,7\n", "write", "t", "-")
	s.run("", "backup", remote)

	service := session{t, remote}.start("service", "--http", "127.0.0.1:0", "--cache", t.TempDir())
	rows, client := service.urls()["http"]+"/v1/tables/t/rows", new(http.Client)
	s.matches(s.ask(client, rows+"/1", ""), `^200 \{"id":1,"n":7\}`)
	s.matches(s.ask(client, rows, "id\n2\n"), `^403 .*read-only`)

	s.run("", "user", "drop", "bob")
	s.run("", "backup", remote)
	for strings.HasPrefix(s.ask(client, rows+"/1", ""), "200") { // the service ends after a minute, and fails this
		time.Sleep(20 * time.Millisecond)
	}
	s.matches(s.ask(client, rows+"/1", ""), `^401 `)
	s.must(service.cmd.Process.Signal(syscall.SIGTERM))
	service.ends(0, "stopped")
}
