package testserver

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"time"
)

const minioKey, minioSecret = "testing", "testing-secret"

// MinIO starts an S3 store that has the empty bucket "lakes".
func MinIO() (*Server, error) {
	s, err := newServer(os.Kill)
	if err != nil {
		return nil, err
	}
	s.start = []string{"minio", "server", "data", "--address", fmt.Sprintf("127.0.0.1:%d", s.Port)}
	s.env = []string{"MINIO_ROOT_USER=" + minioKey, "MINIO_ROOT_PASSWORD=" + minioSecret, "MINIO_UPDATE=off", "MINIO_BROWSER=off", "HOME=" + s.Dir}
	s.ready = func() bool {
		client := http.Client{Timeout: time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
		answer, err := client.Get(s.MinIOURL() + "/minio/health/cluster")
		return err == nil && answer.Body.Close() == nil && answer.StatusCode == http.StatusOK
	}
	bucket := filepath.Join(s.Dir, "data", "lakes")
	if err = errors.Join(os.MkdirAll(bucket, 0o777), os.Chmod(filepath.Dir(bucket), 0o777), os.Chmod(bucket, 0o777)); err == nil {
		err = s.Start()
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// MinIOURL returns the store's endpoint.
func (s *Server) MinIOURL() string { return fmt.Sprintf("http://127.0.0.1:%d", s.Port) }

// MinIOEnv returns the variables that lead a client to the store, and keep it from asking anywhere else.
func (s *Server) MinIOEnv() map[string]string { return S3Env(s.MinIOURL()) }

// S3Env is MinIOEnv for another endpoint on loopback, such as a proxy of the store.
func S3Env(endpoint string) map[string]string {
	return map[string]string{
		"AWS_ENDPOINT_URL": endpoint, "AWS_ENDPOINT_URL_S3": "", "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS": "false",
		"AWS_REGION": "us-east-1", "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_ACCESS_KEY_ID": minioKey, "AWS_SECRET_ACCESS_KEY": minioSecret, "AWS_SESSION_TOKEN": "",
		"AWS_PROFILE": "", "AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
	}
}
