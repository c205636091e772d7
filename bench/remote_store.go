package main

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tarnlake/tarn/internal/testserver"
	"github.com/tarnlake/tarn/table/remote"
	"github.com/tarnlake/tarn/table/remote/s3"
)

// storeDelay is added to every request.
const storeDelay = 50 * time.Millisecond

// farStore is MinIO behind a proxy that delays and counts its requests.
type farStore struct {
	remote.Store
	requests, writes, fetched atomic.Int64
}

// startFarStore starts one until the next cleanUp.
func (s *session) startFarStore() *farStore {
	server := must(testserver.MinIO())
	s.cleanups = append(s.cleanups, server.Close)
	far, forward := new(farStore), httputil.NewSingleHostReverseProxy(must(url.Parse(server.MinIOURL())))
	forward.Transport, forward.ErrorLog = &http.Transport{MaxIdleConnsPerHost: 128}, log.New(io.Discard, "", 0)
	forward.ModifyResponse = func(answer *http.Response) error {
		far.fetched.Add(max(answer.ContentLength, 0))
		return nil
	}
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if far.requests.Add(1); r.Method != http.MethodGet && r.Method != http.MethodHead {
			far.writes.Add(1)
		}
		time.Sleep(storeDelay)
		forward.ServeHTTP(w, r)
	}))
	s.cleanups = append(s.cleanups, func() error {
		proxy.Close()
		return nil
	})
	environment.Lock()
	defer environment.Unlock()
	for name, value := range testserver.S3Env(proxy.URL) {
		check(os.Setenv(name, value))
	}
	far.Store = must(s3.Open(s.ctx, "s3://lakes/videos"))
	return far
}

// environment is held from setting the variables until a client has read them, since tests run suites side by side.
var environment sync.Mutex
