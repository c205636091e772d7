package typed_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/typed"
)

func TestATagPartitionsByAPeriod(t *testing.T) {
	type daily struct {
		At    time.Time `tarn:",partition=day"`
		State string    `tarn:",partition"`
	}
	type hourly struct {
		At time.Time `tarn:",partition=hour"`
	}
	type weekly struct {
		At time.Time `tarn:",partition=week"`
	}
	lake, err := table.Open(t.TempDir(), table.Options{NoMaintenance: true})
	if err != nil {
		t.Fatal(err)
	}
	defer lake.Close()
	if spec, err := typed.SpecOf[daily](); err != nil || fmt.Sprint(spec.PartitionBy) != "[day(at) state]" {
		t.Errorf("got %v and %v", spec.PartitionBy, err)
	}
	if _, err := typed.Open[daily](t.Context(), lake, "events"); err != nil {
		t.Fatal(err)
	}
	if _, err := typed.Open[hourly](t.Context(), lake, "events"); !errors.Is(err, table.ErrInvalid) {
		t.Errorf("another period gives %v", err)
	}
	if _, err := typed.SpecOf[weekly](); !errors.Is(err, table.ErrInvalid) {
		t.Errorf("an unknown period gives %v", err)
	}
}
