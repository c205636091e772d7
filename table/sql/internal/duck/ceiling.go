//go:build cgo && linux && amd64 && !duckdb_use_lib && !duckdb_use_static_lib

package duck

/*
#include <stdbool.h>
#include <stdint.h>

void tarnAddBudget(int64_t);
int tarnMakeArena(void);
void tarnPurge(void);
bool tarnSetStrict(bool);

void *duckdb_create_task_state(void *);
void duckdb_execute_tasks_state(void *);
void duckdb_finish_execution(void *);
void duckdb_destroy_task_state(void *);
*/
import "C"

import (
	"fmt"
	"runtime"
	"sync"
	"syscall"

	api "github.com/duckdb/duckdb-go-bindings"
)

// hasCeiling says that ceiling.c holds a confined database to its memory, and that tarn runs that one's threads.
const hasCeiling = true

func addBudget(bytes int64) { C.tarnAddBudget(C.int64_t(bytes)) }

func purge() { C.tarnPurge() }

var makeArena = sync.OnceValue(func() error {
	if errno := C.tarnMakeArena(); errno != 0 {
		return fmt.Errorf("making an arena for its memory: %w", syscall.Errno(errno))
	}
	return nil
})

// strictly runs a call of DuckDB's, which must be one that turns exceptions into errors, under the ceiling.
func strictly(call func()) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer C.tarnSetStrict(C.tarnSetStrict(true))
	call()
}

// leniently lifts the ceiling for a callback, through which no exception may pass.
func leniently() (restore func()) {
	if C.tarnSetStrict(false) {
		return func() { C.tarnSetStrict(true) }
	}
	return func() {}
}

// startWorkers gives a database threads that are under the ceiling.
func startWorkers(db api.Database, n int) (stop func(), _ error) {
	if err := makeArena(); err != nil {
		return func() {}, err
	}
	var workers sync.WaitGroup
	state := C.duckdb_create_task_state(db.Ptr)
	for range n {
		workers.Go(func() { strictly(func() { C.duckdb_execute_tasks_state(state) }) })
	}
	return func() {
		C.duckdb_finish_execution(state)
		workers.Wait()
		C.duckdb_destroy_task_state(state)
	}, nil
}
