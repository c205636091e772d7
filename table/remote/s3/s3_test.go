package s3_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/store/storetest"
	"github.com/tarnlake/tarn/internal/testserver"
	"github.com/tarnlake/tarn/table/remote"
	"github.com/tarnlake/tarn/table/remote/s3"
)

func use(t *testing.T, endpoint string) {
	for name, value := range testserver.S3Env(endpoint) {
		t.Setenv(name, value)
	}
}

func open(t *testing.T, url string) remote.Store {
	s, err := s3.Open(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func want(t *testing.T, err, class error, text string) {
	t.Helper()
	if !errors.Is(err, class) || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %q of class %q", err, text, class)
	}
}

func TestOnARealStore(t *testing.T) {
	server, err := testserver.MinIO()
	if errors.Is(err, testserver.ErrNoPrograms) {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	use(t, server.MinIOURL())
	ctx := t.Context()

	if err := open(t, "s3://lakes").Create(ctx, "one/lake2/neighbour", nil); err != nil {
		t.Fatal(err)
	}
	lake := open(t, "s3://lakes/one/lake/")
	storetest.Check(t, lake, 33<<20)

	_, err = open(t, "s3://ponds/a").Get(ctx, "b")
	want(t, err, fault.ErrInvalid, `there is no bucket "ponds"`)
	t.Setenv("AWS_SECRET_ACCESS_KEY", "mistyped")
	_, err = open(t, "s3://lakes/a").Get(ctx, "b")
	want(t, err, fault.ErrInvalid, "check the credentials")
	server.Stop()
	_, err = lake.Get(ctx, "b")
	want(t, err, remote.ErrUnavailable, "s3://lakes/one/lake/b: the store does not answer")
}

func TestAnswersAreClassedByWhetherTheyMayPass(t *testing.T) {
	for _, c := range []struct {
		status int
		code   string
		class  error
	}{
		{503, "SlowDown", remote.ErrUnavailable},
		{429, "TooManyRequests", remote.ErrUnavailable},
		{409, "ConditionalRequestConflict", remote.ErrUnavailable},
		{501, "NotImplemented", fault.ErrInvalid},
		{403, "AccessDenied", fault.ErrInvalid},
		{400, "AuthorizationHeaderMalformed", fault.ErrInvalid},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(c.status)
			fmt.Fprintf(w, "<Error><Code>%s</Code><Message>no</Message></Error>", c.code)
		}))
		use(t, server.URL)
		want(t, open(t, "s3://lakes/a").Create(t.Context(), "b", nil), c.class, "s3://lakes/a/b: the store says "+c.code)
		server.Close()
	}
}

func TestABodyThatIsCutIsAnOutageAndNoDamage(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "10")
		fmt.Fprint(w, "half")
	}))
	defer server.Close()
	use(t, server.URL)
	s := open(t, "s3://lakes/a")
	_, err := s.Get(t.Context(), "b")
	want(t, err, remote.ErrUnavailable, "s3://lakes/a/b")
	want(t, s.ReadAt(t.Context(), "b", make([]byte, 10), 0), remote.ErrUnavailable, "s3://lakes/a/b")
}

func TestAURLIsABucketAndAPrefix(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	use(t, server.URL)
	for _, url := range []string{"s3://", "s3:/lakes", "s3://lakes//a", "s3://lakes/../a", "s3://localhost:9000/lakes", "s3://key:hunter2@lakes/a", "s3://lakes/a?secret=hunter2"} {
		_, err := s3.Open(t.Context(), url)
		if want(t, err, fault.ErrInvalid, "s3://BUCKET/PREFIX"); err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%v shows the secret", err)
		}
	}
}
