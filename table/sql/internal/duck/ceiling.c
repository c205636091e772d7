//go:build cgo && linux && amd64 && !duckdb_use_lib && !duckdb_use_static_lib

// DuckDB's memory limit counts the state of its operators, and not the values that expressions make: one call of range or
// repeat can ask for more than the machine has. So this file counts both of its sources of memory, C++'s operator new and its
// own jemalloc, and refuses them above a ceiling. DuckDB reports that as the query's error.
//
// Only a strict thread is refused. A thread is strict while it is in a call of a confined database that catches exceptions.

#include <malloc.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

// These are in DuckDB's library, or in C++'s.
int duckdb_je_mallctl(const char *name, void *old, size_t *old_size, void *new, size_t new_size);
_Noreturn void throw_bad_alloc(void) __asm__("_ZSt17__throw_bad_allocv");

static _Atomic int64_t budget; // of all open databases
static __thread bool strict;

void tarnAddBudget(int64_t bytes) { budget += bytes; }

// Operator new. The definitions are weak, so a program's own take their place.

enum { batch_bytes = 256 << 10, large_bytes = 64 << 10 };

static _Atomic int64_t objects;    // the bytes in use, but for each thread's batch
static __thread int64_t batch;

static void count(int64_t bytes) {
	batch += bytes;
	if (batch > batch_bytes || batch < -batch_bytes) {
		objects += batch;
		batch = 0;
	}
}

// Clean-up code takes small objects and cannot fail, so those are refused later, and only where they end a batch.
static bool refuses_object(size_t size) {
	if (size >= large_bytes) {
		return size > (size_t)budget || objects + (int64_t)size > budget;
	}
	if (batch + (int64_t)size <= batch_bytes || objects <= budget + budget / 2) {
		return false;
	}
	objects += batch;
	batch = 0;
	return true;
}

__attribute__((weak)) void *operator_new(size_t size) __asm__("_Znwm");
__attribute__((weak)) void operator_delete(void *object) __asm__("_ZdlPv");
__attribute__((weak)) void operator_delete_sized(void *object, size_t size) __asm__("_ZdlPvm");

void *operator_new(size_t size) {
	void *object = strict && refuses_object(size) ? NULL : malloc(size ? size : 1);
	if (!object) {
		throw_bad_alloc();
	}
	count(malloc_usable_size(object));
	return object;
}

void operator_delete(void *object) {
	count(-(int64_t)malloc_usable_size(object));
	free(object);
}

void operator_delete_sized(void *object, size_t size) { operator_delete(object); }

// A jemalloc arena, which every thread that was once strict allocates from. Its hooks count the pages that it has committed.
// None unmaps: jemalloc would merge what another arena then mapped in the hole with its neighbour here.

static _Atomic int64_t committed;

static bool refuses_pages(size_t size) { return strict && (size > 2 * (size_t)budget || committed + (int64_t)size > 2 * budget); }

static void *map_pages(void *hooks, void *wanted, size_t size, size_t alignment, bool *zero, bool *commit, unsigned arena) {
	if (wanted || refuses_pages(size)) {
		return NULL;
	}
	char *start = mmap(NULL, size + alignment, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (start == MAP_FAILED) {
		return NULL;
	}
	committed += *commit ? size : 0;
	*zero = true;
	return start + (-(uintptr_t)start & (alignment - 1));
}

static bool commit_pages(void *hooks, char *start, size_t size, size_t offset, size_t length, unsigned arena) {
	if (refuses_pages(length)) {
		return true;
	}
	committed += length;
	return false;
}

static bool decommit_pages(void *hooks, char *start, size_t size, size_t offset, size_t length, unsigned arena) {
	if (madvise(start + offset, length, MADV_DONTNEED) != 0) {
		return true;
	}
	committed -= length;
	return false;
}

static bool allow_split(void *hooks, void *start, size_t size, size_t first, size_t second, bool commit, unsigned arena) { return false; }

static bool allow_merge(void *hooks, void *first, size_t first_size, void *second, size_t second_size, bool commit, unsigned arena) {
	return false;
}

// This is jemalloc's extent_hooks_t, whose hooks return true when they fail.
static struct {
	void *alloc, *dalloc, *destroy, *commit, *decommit, *purge_lazy, *purge_forced, *split, *merge;
} hooks = {.alloc = map_pages, .commit = commit_pages, .decommit = decommit_pages, .split = allow_split, .merge = allow_merge};

static unsigned arena;

static int control_arena(const char *control, void *value, size_t size) {
	char name[64];
	snprintf(name, sizeof name, "arena.%u.%s", arena, control);
	return duckdb_je_mallctl(name, NULL, NULL, value, size);
}

// tarnMakeArena returns 0, or an errno. It is called once, before any thread is strict.
int tarnMakeArena(void) {
	void *with = &hooks;
	size_t size = sizeof arena, step = 32 << 20; // jemalloc would map ever larger ranges ahead of need, until map_pages refused them
	int failure = duckdb_je_mallctl("arenas.create", &arena, &size, &with, sizeof with);
	return failure ? failure : control_arena("retain_grow_limit", &step, sizeof step);
}

// tarnPurge gives the arena's free pages back now.
void tarnPurge(void) { control_arena("purge", NULL, 0); }

// tarnSetStrict returns what the thread was before.
bool tarnSetStrict(bool on) {
	static __thread bool in_arena;
	if (on && !in_arena) {
		in_arena = duckdb_je_mallctl("thread.arena", NULL, NULL, &arena, sizeof arena) == 0;
	}
	bool before = strict;
	strict = on;
	return before;
}
